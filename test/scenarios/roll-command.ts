import { describe, expect } from 'vitest';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { DAY, HOUR, MINUTE } from '../../shared/basics/time.js';
import { deployedConfigData } from '../../shared/install/deployed-config.js';
import { historyStore } from '../../shared/state/history.js';
import { removal, traces } from '../support/marks.js';
import { addJobs, cordoned, reasonOf, rollTimes, web } from '../support/rolls.js';
import { onNode } from '../support/services.js';
import { isReal, scenario } from './scenario.js';

const twoGroups = (keys = {}) =>
  removal(keys, {
    groups: [
      { name: 'web', size: 3 },
      { name: 'ci', size: 2 },
    ],
  });
const rolled = async (world) => Object.keys(await rollTimes(world)).sort();
const timesOf = async (world) => [...new Set(Object.values(await rollTimes(world)))];

describe('the command roll', () => {
  scenario(
    'needs only Kubernetes, asks first, and is one thread in chat',
    { ...twoGroups(), config: { notices: true, removal: { soak: '1m' } } },
    async ({ world, medic, kubeCommand, terminated }) => {
      expect((await kubeCommand('roll web ci', { input: 'n\n' })).code).toBe(1);
      const dry = await kubeCommand('roll web --dry-run -o json');
      expect([dry.json, await rolled(world)]).toEqual([
        { nodes: ['web-1', 'web-2', 'web-3'], mode: 'rotate', dryRun: true, woken: false },
        [],
      ]);
      const { code, stderr } = await kubeCommand('roll web ci --reason January', { input: 'y\n' });
      expect([code, stderr]).toEqual([
        0,
        expect.stringMatching(/This rolls 5 of 5 nodes .* in mode rotate:\n.*2 in group ci/),
      ]);
      expect(stderr).not.toContain('warning');
      await medic.sweepUntil('all are replaced', () => terminated().length === 5, 40);
      await medic.sweepFor(1);
      const told = world.sns.published.map(({ Message }) => JSON.parse(Message));
      expect([told.length, new Set(told.map(({ metadata }) => metadata.threadId)).size]).toEqual([5, 1]);
      expect(told[0].content.description).toMatch(/`Roll` from `node-medic\/roll`: `January`/);
    },
  );

  scenario(
    'marks nothing after bad input, and takes choosing no node for a success',
    twoGroups(),
    async ({ world, kubeCommand }) => {
      for (const [text, words] of [
        ['roll web wbe', 'no node is in a group named "wbe"; the known groups are: ci, web'],
        ['roll web --older-than 30', 'a time with a unit'],
        ['roll web --mode force', 'never overrides budgets'],
        ['roll web -l a=b', 'either groups or --selector'],
        ['roll', 'say which nodes'],
        ['roll --cancel --outdated', '--cancel takes only'],
      ])
        expect(await kubeCommand(`${text} --yes`), text).toMatchObject({
          code: 2,
          stderr: expect.stringContaining(words),
        });
      for (const text of ['roll -l a=b', 'roll web --older-than 300d'])
        expect(await kubeCommand(`${text} -o json`), text).toMatchObject({ code: 0, json: { nodes: [] } });
      expect(await rolled(world)).toEqual([]);
    },
  );

  scenario('says that a selector does not parse', {}, async ({ world, kubeCommand }) => {
    // The embedded cluster does not check selectors.
    if (!isReal)
      world.wire.intercept(
        ({ query }) => query?.has('labelSelector'),
        () => failure(400, 'unable to parse requirement'),
      );
    expect(await kubeCommand('roll -l a=(b --yes')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/--selector: .*unable to parse/),
    });
  });

  scenario('chooses by age, alone or within a group', twoGroups(), async ({ world, group, kubeCommand }) => {
    await world.advance(2 * DAY);
    group.desired++;
    await world.advance(HOUR);
    const chosen = async (text) => (await kubeCommand(`roll ${text} --dry-run -o json`)).json.nodes;
    expect(await chosen('--older-than 1d')).toEqual(['ci-1', 'ci-2', 'web-1', 'web-2', 'web-3']);
    expect(await chosen('web --older-than 1d')).toEqual(['web-1', 'web-2', 'web-3']);
    expect(await chosen('web')).toContain('web-4');
  });

  scenario(
    'asks AWS for the nodes of a group that has no label',
    web({}, 2),
    async ({ world, command, kubeCommand }) => {
      expect(await kubeCommand('roll web --yes')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('pass --cluster'),
      });
      expect((await command('roll web --yes -o json')).json).toMatchObject({ nodes: ['web-1', 'web-2'], woken: true });
      expect((await command('wait --group web --timeout 1ms -o json')).json).toMatchObject({ result: 'timedOut' });
      expect((await command('roll --cancel web')).code).toBe(0);
      expect(await rolled(world)).toEqual([]);
    },
  );

  scenario(
    'that was cut off is finished by running it again, which rolls no new node',
    twoGroups({ soak: '1m' }),
    async ({ world, medic, kubeCommand, terminated }) => {
      const mend = world.wire.intercept(
        ({ who, action, name }) => who !== 'reaper' && action === 'patch nodes' && !['web-1', 'web-2'].includes(name),
        () => failure(400, 'cut off'),
        Number.POSITIVE_INFINITY,
      );
      expect(await kubeCommand('roll web ci --yes')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('Run the same command again'),
      });
      mend();
      const [time] = await timesOf(world);
      await addJobs(world, 'web-2');
      await medic.sweepUntil('the first node has gone', async () => !(await world.node('web-1')));
      const again = await kubeCommand('roll web ci --yes -o json');
      expect([again.json.nodes, await timesOf(world)]).toEqual([['ci-1', 'ci-2', 'web-2', 'web-3'], [time]]);
      expect(again.stderr).toMatch(/joined during the roll that is under way: web-4/);

      await medic.sweepUntil(
        'group ci is done',
        async () => terminated().length === 3 && !(await world.node('ci-2')),
        40,
      );
      expect((await kubeCommand('roll web ci --yes -o json')).json.nodes).toEqual(['web-2', 'web-3']);
    },
  );

  scenario(
    'says what will move, be waited for, be down and block',
    removal({ moveServices: true }),
    async ({ world, kubeCommand }) => {
      await world.addDeployment({ name: 'blog', replicas: 1, minAvailable: 1 });
      await world.addStatefulSet({ name: 'cache', replicas: 1 });
      await world.addStatefulSet({ name: 'db', replicas: 1, minAvailable: 1 });
      // The embedded cluster gives budgets no status.
      for (const name of ['blog', 'db'])
        await world.patch(`${pathOf('poddisruptionbudgets', 'default', name)}/status`, {
          status: { disruptionsAllowed: 0 },
        });
      await addJobs(world, 'web-1');
      expect((await kubeCommand('roll web --dry-run')).stderr).toMatch(
        /Will move: Deployment default\/blog.\nWill be waited for: default\/on-web-1.\nWill be down .*default\/cache .*\nWill block.*: default\/db-0 \(budget db\).\n/,
      );
    },
  );

  scenario(
    'names the services that are pinned to the rolled nodes',
    twoGroups({ moveServices: true }),
    async ({ world, kubeCommand }) => {
      const hostname = 'kubernetes.io/hostname';
      const requiring = (operator, ...values) => {
        const nodeSelectorTerms = [{ matchExpressions: [{ key: hostname, operator, values }] }];
        return {
          affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
        };
      };
      const specs = {
        selected: { nodeSelector: { [hostname]: 'web-1' } },
        required: requiring('In', 'web-1', 'web-2'),
        named: { nodeName: 'web-1' },
        spare: requiring('In', 'web-1', 'ci-1'),
        choosy: requiring('NotIn', 'web-2', 'ci-1', 'ci-2'),
        grouped: { nodeSelector: { 'eks.amazonaws.com/nodegroup': 'web' } },
      };
      await onNode(world, 'web-1', async () => {
        for (const [name, spec] of Object.entries(specs)) await world.addDeployment({ name, replicas: 1, spec });
      });
      const { stderr } = await kubeCommand('roll web --dry-run');
      expect(stderr.split('\n').filter((line) => line.startsWith('Will '))).toEqual([
        'Will move: Deployment default/choosy, Deployment default/grouped, Deployment default/spare.',
        'Will have nowhere to move, because their pods are pinned to nodes by name: Deployment default/named, Deployment default/required, Deployment default/selected.',
      ]);
    },
  );

  scenario('refuses to wait for services without end', {}, async ({ world, kubeCommand }) => {
    await world.addDeployment({ name: 'shop', replicas: 2 });
    for (const mode of ['rotate', 'wait'])
      expect(await kubeCommand(`roll web --mode ${mode} --yes`)).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/without end for 2 service pods: default\/shop.*moveServices.*--mode surge/),
      });
    expect(await rolled(world)).toEqual([]);
    expect((await kubeCommand('roll web --mode surge --dry-run')).code).toBe(0);
    for (const keys of [{ moveServices: true }, { evictLast: [{ matchLabels: { app: 'shop' } }] }]) {
      await world.reconfigure({ removal: keys });
      expect((await kubeCommand('roll web --dry-run')).code).toBe(0);
    }
  });

  scenario('does not take a muted report for a way to move services', {}, async ({ world, medic, kubeCommand }) => {
    await world.addPod({ name: 'shop', node: 'web-1', owner: 'ReplicaSet' });
    await medic.reap();
    expect((await kubeCommand('mute acme.check --for 1h')).code).toBe(0);
    await medic.deliver(world.report('web-1', { mode: 'drain' }));
    expect(await kubeCommand('roll web --yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('without end for 1 service pod'),
    });
  });

  scenario(
    'says what will block, and which nodes are not ours',
    {
      nodePools: [{ name: 'kp', size: 1 }],
      config: { removal: { freezes: [{ from: '2020-01-01', to: '2099-01-01' }] } },
    },
    async ({ world, kubeCommand }) => {
      await world.patchNode('web-2', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
      const { stderr } = await kubeCommand('roll --older-than 1ms --dry-run');
      expect(stderr).toMatch(/Left out, because Karpenter manages the machine: kp-1/);
      expect(stderr).toMatch(/Will be held by NodeProtected: web-2/);
      expect(stderr).toMatch(/Will be held by OutsideWindow: web-1, web-3/);
    },
  );

  scenario(
    'warns of a stack that is a dry run, or too old',
    { config: { dryRun: true } },
    async ({ world, kubeCommand }) => {
      expect((await kubeCommand('roll web --dry-run')).stderr).toContain('warning: the deployed stack is a dry run');
      const data = deployedConfigData({
        ...world.config,
        dryRun: false,
        removal: { ...world.config.removal, soak: undefined },
      });
      await world.patch(pathOf('configmaps', 'node-medic', 'node-medic-config'), { data });
      expect((await kubeCommand('roll web --dry-run')).stderr).toContain('too old to act');
    },
  );

  scenario('--cancel takes back one group, and nothing else', twoGroups(), async ({ world, medic, kubeCommand }) => {
    await addJobs(world, 'web-1', 'web-2', 'web-3', 'ci-1');
    await kubeCommand('roll web ci --mode wait --yes');
    await medic.sweepFor(1);
    await medic.deliver(world.report('web-2'));
    await kubeCommand('mark web-3');
    await medic.sweepFor(1);
    expect((await kubeCommand('roll --cancel web -o json')).json.nodes).toEqual(['web-1', 'web-2', 'web-3']);
    await medic.sweepFor(2);
    expect([await rolled(world), await traces(world, 'web-1'), await cordoned(world)]).toEqual([
      ['ci-1', 'ci-2'],
      [],
      ['ci-1', 'web-2', 'web-3'],
    ]);
  });
});

describe('roll --outdated', () => {
  const outdated = async (command) => command('roll --outdated --dry-run -o json');
  async function grow(world, group) {
    group.desired++;
    await world.advance(5 * MINUTE);
  }

  for (const [kind, options] of Object.entries({
    'a numbered version': {},
    $Latest: { followsLatest: true },
    $Default: { followsDefault: true },
    "an override's template": { overridesTemplate: true },
    "a managed group's image": { managed: true },
  }))
    scenario(`goes by ${kind}`, web({}, 2, options), async ({ world, group, command }) => {
      expect((await outdated(command)).json.nodes).toEqual([]);
      world.autoScaling.newTemplateVersion(group, { image: 'ami-new' });
      await grow(world, group);
      expect((await outdated(command)).json.nodes).toEqual(['web-1', 'web-2']);
    });

  scenario(
    'goes by the launch configuration',
    web({}, 2, { launchConfiguration: 'old' }),
    async ({ world, group, command }) => {
      group.launchConfiguration = 'new';
      await grow(world, group);
      expect((await outdated(command)).json.nodes).toEqual(['web-1', 'web-2']);
    },
  );

  scenario("ignores a managed group's new version with the same image", {}, async ({ world, group, command }) => {
    world.autoScaling.newTemplateVersion(group, { image: group.image });
    expect((await outdated(command)).json.nodes).toEqual([]);
  });

  scenario("takes the cluster's name from the deployment", {}, async ({ world, group, kubeCommand, awsUrl }) => {
    world.autoScaling.newTemplateVersion(group, { image: 'ami-new' });
    const { json } = await kubeCommand('roll --outdated --dry-run -o json', { env: { AWS_ENDPOINT_URL: awsUrl } });
    expect(json.nodes).toHaveLength(3);
  });

  scenario('says where it cannot tell', web({}, 2, { imageParameter: '/images/web' }), async ({ command }) => {
    expect(await outdated(command)).toMatchObject({
      json: { nodes: [] },
      stderr: expect.stringMatching(/cannot tell .*SSM parameter.*: web-1, web-2/),
    });
  });

  scenario(
    'goes by Drifted, with no AWS access',
    removal(
      { karpenter: true },
      {
        groups: [],
        nodePools: [
          { name: 'kp', size: 2 },
          { name: 'other', size: 1 },
        ],
      },
    ),
    async ({ world, kubeCommand }) => {
      world.karpenter.pools[0].image = 'ami-new';
      await world.advance(MINUTE);
      expect((await outdated(kubeCommand)).json.nodes).toEqual(['kp-1', 'kp-2']);
    },
  );

  scenario(
    'takes the new node of a roll once that is outdated too',
    web({}, 2),
    async ({ world, medic, group, command, terminated }) => {
      world.autoScaling.newTemplateVersion(group, { image: 'ami-bad' });
      await command('roll --outdated --yes');
      await medic.sweepFor(8);
      world.autoScaling.newTemplateVersion(group, { image: 'ami-good' });
      expect((await command('roll --outdated --yes -o json')).json.nodes).toEqual(['web-2', 'web-3']);
      await medic.sweepUntil('all are replaced', () => terminated().length === 3, 50);
    },
  );
});

describe('a node in a roll', () => {
  const queued = async ({ world, medic, kubeCommand }) => {
    await addJobs(world, 'web-1', 'web-2');
    await kubeCommand('roll web --mode wait --yes');
    await medic.sweepFor(1);
  };

  scenario('is taken out by unmark, which says what it dismisses, and can be rolled again', {}, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await queued(stage);
    await medic.deliver(world.report('web-2'));
    await medic.sweepFor(1);
    const { json, stderr } = await kubeCommand('unmark web-2 -o json');
    expect(json.dismissed.map(({ source }) => source)).toEqual(['acme.check', 'node-medic/roll']);
    expect(stderr).toMatch(/Dismissed MountFailing from acme.check: web-2.\nTaken out of the roll: web-2/);
    expect(await kubeCommand('roll web --mode wait --yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('yet to release web-2'),
    });
    await medic.sweepFor(2);
    expect([await traces(world, 'web-2'), await rolled(world)]).toEqual([[], ['web-1', 'web-3']]);
    await kubeCommand('roll web --mode wait --yes');
    await medic.sweepFor(1);
    expect([await reasonOf(world, 'web-2'), (await timesOf(world)).length]).toEqual(['Soaking', 1]);
  });

  scenario('can be marked, and then goes at once', {}, async (stage) => {
    await queued(stage);
    await stage.kubeCommand('mark web-2 --mode drain');
    await stage.medic.sweepFor(2);
    expect([stage.terminated(), stage.disrupted()]).toEqual([['web-2'], ['on-web-2']]);
  });

  scenario('is left clean by uninstall', {}, async (stage) => {
    await queued(stage);
    expect((await stage.command('uninstall --yes')).code).toBe(0);
    expect([await rolled(stage.world), await traces(stage.world, 'web-1'), await traces(stage.world, 'web-3')]).toEqual(
      [[], [], []],
    );
  });
});

describe("a roll's progress", () => {
  scenario('does not count a repair in the same group', {}, async ({ world, medic, kubeCommand, terminated }) => {
    await addJobs(world, 'web-1');
    await kubeCommand('roll web --yes');
    await medic.sweepFor(5);
    await world.taint('web-4');
    await medic.sweepFor(5);
    const { roll } = (await kubeCommand('status -o json')).json.groups[0];
    expect([terminated(), roll]).toMatchObject([['web-4'], { total: 3, done: 0 }]);
  });

  scenario(
    'adds up from start to end, and says when the soak ends',
    removal({ soak: '5m' }),
    async ({ world, medic, kubeCommand, terminated }) => {
      await kubeCommand('roll web --yes');
      const seen = [];
      while (terminated().length < 3) {
        const { roll } = (await kubeCommand('status -o json')).json.groups[0];
        expect([roll.total, roll.done + roll.underWay + roll.queued]).toEqual([3, 3]);
        if (roll.soakEndsAt) {
          expect(await world.statusOf('web-2')).toContain(`soaking until ${roll.soakEndsAt}`);
          seen.push((await kubeCommand('status')).stdout.replace(/\s+/g, ' '));
        }
        await medic.sweepFor(3);
      }
      expect(seen.at(-1)).toMatch(
        /1 of 3 nodes done, 0 under way, 2 queued. Waiting for: 2 Soaking. The soak ends at 20/,
      );
    },
  );
});

describe('the command wait', () => {
  scenario(
    'prints a line for each change, and ends when the last replacement is Ready',
    twoGroups({ soak: '0', maxInFlight: 2 }),
    async ({ world, medic, kubeCommand, terminated }) => {
      await addJobs(world, 'web-1');
      await kubeCommand('roll web ci --mode wait --yes');
      await medic.reap();
      expect(terminated()).toEqual(expect.arrayContaining(['ci-1', 'ci-2']));
      const early = await kubeCommand('wait --group ci --timeout 2500ms');
      expect([early.code, early.stdout]).toEqual([1, expect.stringMatching(/2 of 2 nodes done.*Timed out/s)]);
      const lines = early.stdout.split('\n').filter((line) => /^20\S+Z /.test(line));
      expect([new Set(lines.map((line) => line.slice(21))).size, early.stdout]).toEqual([
        lines.length,
        expect.not.stringContaining('web'),
      ]);

      await medic.sweepFor(8);
      expect(await kubeCommand('wait --group ci -o json')).toMatchObject({
        code: 0,
        json: { result: 'done', remaining: [] },
      });
      expect(await kubeCommand('wait --timeout 1ms -o json')).toMatchObject({
        code: 1,
        json: { result: 'timedOut', remaining: ['web-1'] },
      });
      expect((await kubeCommand('wait --group wbe')).code).toBe(2);
    },
  );

  scenario('outlasts a failed read, and sees the end', {}, async ({ world, kubeCommand }) => {
    await kubeCommand('roll web --yes');
    let reads = 0;
    world.wire.intercept(
      ({ action }) => action === 'list nodes' && ++reads === 2,
      async () => {
        for (const name of await world.nodeNames())
          await world.patchNode(name, { metadata: { annotations: { 'node-medic/roll': null } } });
        return failure(400, 'away');
      },
    );
    expect(await kubeCommand('wait')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('warning'),
      stdout: expect.stringMatching(/0 of 3 nodes done.*Done/s),
    });
  });

  const needs = async (kubeCommand, flags = '') => {
    const { code, json } = await kubeCommand(`wait${flags} --timeout 1ms -o json`);
    return [code, json.result, ...json.needs.map(({ reason }) => reason)];
  };

  scenario(
    'gives up when a person is needed, and not for what passes by itself',
    twoGroups({ waitTimeout: '10m' }),
    async ({ world, medic, kubeCommand }) => {
      await addJobs(world, 'web-1', 'ci-1');
      await kubeCommand('roll web ci --mode wait --yes');
      await kubeCommand('pause ci --for 1m');
      await medic.sweepFor(1);
      expect(await needs(kubeCommand)).toEqual([1, 'timedOut']);
      await kubeCommand('pause ci');
      expect([await needs(kubeCommand), await needs(kubeCommand, ' --group web')]).toEqual([
        [1, 'personNeeded', 'Paused'],
        [1, 'timedOut'],
      ]);
      await medic.sweepFor(12);
      expect(await needs(kubeCommand, ' --group web')).toEqual([1, 'personNeeded', 'WaitTimeout']);
      expect((await kubeCommand('wait --group web')).stdout).toMatch(
        /\n *node-medic mark web-1 --mode drain --kubeconfig kubeconfig\n/,
      );
      await world.advance(HOUR);
      expect(await needs(kubeCommand, ' --group web')).toContain('NoSweep');
    },
  );

  scenario('gives up when replacements fail', {}, async ({ medic, group, kubeCommand }) => {
    group.joins = false;
    await kubeCommand('roll web --yes');
    await medic.sweepFor(35);
    expect(await needs(kubeCommand)).toEqual([1, 'personNeeded', 'ReplacementsFailing', 'NodeMissing']);
  });

  scenario('gives up on a dry run', { config: { dryRun: true } }, async ({ medic, kubeCommand }) => {
    await kubeCommand('roll web --yes');
    await medic.sweepFor(1);
    expect(await needs(kubeCommand)).toEqual([1, 'personNeeded', 'DryRun']);
  });
});

describe('what a person reads during a roll', () => {
  scenario('gives the pause of a group once', {}, async (stage) => {
    const { medic, group, kubeCommand } = stage;
    group.turnsReady = false;
    await kubeCommand('roll web --yes');
    await medic.sweepFor(35);
    const { stdout } = await kubeCommand('status');
    expect([stdout.match(/resume web/g).length, /web-2 .*ReplacementsFailing/.test(stdout)]).toEqual([1, true]);
  });

  scenario("gives a roll's reason once in the history", {}, async ({ medic, kubeCommand, terminated }) => {
    await kubeCommand('roll web --yes --reason January');
    await medic.sweepUntil('the first node goes', () => terminated().length > 0);
    expect((await kubeCommand('history')).stdout.match(/January/g)).toHaveLength(1);
  });

  scenario('counts a node once if the history is newer than the list of nodes', {}, async (stage) => {
    const { world, medic, kubeCommand, terminated } = stage;
    await kubeCommand('roll web --yes');
    await medic.sweepUntil('the first node goes', () => terminated().length > 0);
    await historyStore(medic.runtime('admin').kube).update(({ entries: [entry] }) => ({
      entries: [entry, { ...entry, id: 'later', instanceId: world.instanceOf('web-2').id }],
    }));
    const { json } = await kubeCommand('status -o json');
    expect(json.groups[0].roll).toMatchObject({ total: 3, done: 2 });
  });

  scenario(
    'has no warning against marking the new node of a paused group',
    removal({ joinTimeout: '4m' }),
    async (stage) => {
      const { medic, group, kubeCommand } = stage;
      group.turnsReady = false;
      await kubeCommand('roll web --yes');
      await medic.sweepUntil('the pause', async () => (await medic.ledger()).groups[group.id]?.failures?.retryAt);
      expect(await kubeCommand('mark web-4 --mode drain')).toMatchObject({
        code: 0,
        stderr: expect.not.stringContaining('just replaced'),
      });
    },
  );
});
