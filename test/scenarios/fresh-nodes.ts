import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { DAY, HOUR } from '../../shared/basics/time.js';
import { parseConfig } from '../../shared/config/parse.js';
import { historyStore } from '../../shared/state/history.js';
import { ROOT } from '../support/cli.js';
import { removal, traces } from '../support/marks.js';
import { addJobs, cordoned, reasonOf, roll, web } from '../support/rolls.js';
import { scenario } from './scenario.js';

const aging = (keys = {}, size = 3) => web({ maxAge: '2d', ...keys }, size);

describe('removal.maxAge', () => {
  scenario(
    'rotates old nodes, one first, whatever the configured mode is',
    aging({ mode: 'drain', maxInFlight: 3 }),
    async ({ world, medic, terminated, disrupted }) => {
      await addJobs(world, 'web-1');
      const createdAt = Date.parse((await world.node('web-1')).metadata.creationTimestamp);
      await world.advance(createdAt + 2 * DAY - HOUR - world.clock.now());
      await medic.sweepFor(1);
      expect(await traces(world, 'web-1')).toEqual([]);
      await world.advance(HOUR);
      await medic.sweepFor(10);
      expect([await cordoned(world), await world.readyNodes()]).toEqual([['web-1'], expect.arrayContaining(['web-4'])]);
      await world.finishPod('on-web-1');
      await medic.sweepUntil('all are replaced', () => terminated().length === 3);
      const { entries } = await historyStore(medic.runtime('admin').kube).read();
      expect([disrupted(), entries[0]]).toMatchObject([
        [],
        { mode: 'rotate', causes: [{ source: 'node-medic/max-age' }] },
      ]);
    },
  );

  scenario(
    "replaces Karpenter's nodes, and lets their jobs finish",
    removal({ maxAge: '2d', karpenter: true }, { groups: [], nodePools: [{ name: 'kp', size: 3 }] }),
    async ({ world, medic, terminated, disrupted, endedByOthers }) => {
      await addJobs(world, 'kp-1', 'kp-2', 'kp-3');
      await world.advance(2 * DAY);
      await medic.sweepFor(10);
      expect([await cordoned(world), terminated()]).toEqual([['kp-1'], []]);
      for (const node of ['kp-1', 'kp-2', 'kp-3']) {
        await world.finishPod(`on-${node}`);
        await medic.sweepUntil(`${node} goes`, () => terminated().includes(node), 8);
      }
      expect([disrupted(), endedByOthers()]).toEqual([[], []]);
    },
  );

  scenario(
    'holds a node with service pods before Standby, and goes on with the others',
    aging({ soak: '0' }),
    async ({ world, medic, terminated }) => {
      await world.addPod({ name: 'shop', node: 'web-1', owner: 'ReplicaSet' });
      await world.advance(2 * DAY);
      await medic.sweepUntil('the others are replaced', () => terminated().length === 2);
      expect([await world.statusOf('web-1'), world.instanceOf('web-1').state, await cordoned(world)]).toEqual([
        expect.stringMatching(/^ServicesWouldStay: .*default\/shop.*moveServices/),
        'InService',
        expect.not.arrayContaining(['web-1']),
      ]);
    },
  );

  for (const isQueued of [true, false])
    scenario(
      `is put off for a day by unmark, ${isQueued ? 'after' : 'before'} the reaper has seen the node`,
      aging({ freezes: [{ from: '2020-01-01', to: '2099-01-01' }] }),
      async ({ world, medic, kubeCommand }) => {
        await world.advance(2 * DAY);
        if (isQueued) await medic.sweepFor(1);
        expect((await kubeCommand('unmark web-2')).stdout).toContain('removal.maxAge is put off for a day: web-2');
        await medic.sweepFor(1);
        await world.advance(DAY - HOUR);
        await medic.sweepFor(1);
        expect(await traces(world, 'web-2')).toEqual([]);
        await world.advance(HOUR);
        await medic.sweepFor(1);
        expect(await reasonOf(world, 'web-2')).toBe('OutsideWindow');
      },
    );

  const callsOfSweep = async ({ world, medic }) => {
    await medic.reap();
    const before = world.wire.calls.length;
    await medic.reap();
    return world.wire.calls
      .slice(before)
      .map(({ action }) => action)
      .sort();
  };

  scenario('costs a sweep no call while nothing is due', web({}, 50), async (stage) => {
    await stage.world.advance(DAY);
    const without = await callsOfSweep(stage);
    await stage.world.reconfigure({ removal: { maxAge: '2d' } });
    expect(await callsOfSweep(stage)).toEqual(without);
    expect(without.filter((action) => /:|pods/.test(action))).toEqual([]);
  });

  scenario(
    'is off in a pool that says false',
    {
      config: {
        removal: { maxAge: '2d' },
        pools: [{ name: 'web', match: { name: 'web' }, removal: { maxAge: false } }],
      },
    },
    async ({ world, medic }) => {
      await world.advance(3 * DAY);
      await medic.sweepFor(2);
      expect(await traces(world, 'web-1')).toEqual([]);
    },
  );

  scenario(
    'outlasts a failed read of the tags that choose its pool',
    {
      config: { pools: [{ name: 'web', match: { tags: { team: 'web' } }, removal: { maxAge: '2d' } }] },
    },
    async ({ world, medic, group }) => {
      group.nodegroup.tags.team = 'web';
      await addJobs(world, 'web-1');
      await world.advance(2 * DAY);
      await medic.sweepFor(5);
      const mend = world.wire.intercept(
        'eks:DescribeNodegroup',
        () => Promise.reject(new AwsError('AccessDeniedException', 'not today')),
        Number.POSITIVE_INFINITY,
      );
      await expect(medic.reap()).rejects.toThrow(/not today/);
      mend();
      expect([await cordoned(world), world.wire.callsTo('autoscaling:ExitStandby')]).toEqual([['web-1'], []]);
    },
  );

  it('is at least a day', () => {
    expect(() => parseConfig({ removal: { maxAge: '23h' } }, () => 'file')).toThrow(/removal.maxAge.*at least 1d/);
  });
});

describe('a roll that shrinks', () => {
  const section = readFileSync(`${ROOT}docs/rolls.md`, 'utf8').split('## A new image for a managed group')[1];
  const block = (language) => new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(section)[1];
  const [rollLine, waitLine] = block('sh')
    .trim()
    .split('\n')
    .map((line) =>
      line
        .match(/"[^"]*"|\S+/g)
        .slice(1)
        .map((word) => word.replaceAll('"', '')),
    );
  const config: any = load(block('yaml'));

  scenario(
    'moves a managed group to a new image, as the manual prints it',
    { config: { ...config, removal: { moveServices: true } }, groups: [{ name: 'web-old', size: 6 }] },
    async ({ world, medic, group, command, terminated, disrupted, endedByOthers }) => {
      await world.addDeployment({ name: 'shop', replicas: 4 });
      await addJobs(world, 'web-old-1', 'web-old-5');
      world.autoScaling.addGroup({ name: 'web-new', size: 3, image: 'ami-new' });
      await world.advance(HOUR);
      expect((await command(rollLine)).code).toBe(0);
      await medic.sweepFor(5);
      await world.finishPod('on-web-old-1');
      await medic.sweepFor(15);
      await world.finishPod('on-web-old-5');
      await medic.sweepUntil('the old group is empty', () => terminated().length === 6, 14);
      await medic.sweepFor(5);
      expect([(await command(waitLine)).code, group.desired, group.launched, endedByOthers()]).toEqual([0, 0, 6, []]);
      expect([(await world.readyPodsOf('shop')).length, disrupted().filter((name) => name.startsWith('on-'))]).toEqual([
        4,
        [],
      ]);
    },
  );

  scenario(
    'is held at the minimum, and never replaced on the old image',
    web({ shrink: true, maxInFlight: 3 }, 4, { min: 2 }),
    async (stage) => {
      const { world, medic, group, terminated } = stage;
      await roll(stage);
      await medic.sweepFor(20);
      const left = await world.nodeNames();
      expect([terminated().length, group.launched, await reasonOf(world, left[0]), await cordoned(world)]).toEqual([
        2,
        4,
        'GroupAtMinimum',
        [],
      ]);
    },
  );

  scenario(
    'empties a group of three zones, and AWS ends no node to balance them',
    web({ shrink: true }, 9),
    async (stage) => {
      const { medic, group, terminated, endedByOthers } = stage;
      await roll(stage);
      await medic.sweepUntil('the group is empty', () => terminated().length === 9, 40);
      expect([group.launched, endedByOthers()]).toEqual([9, []]);
    },
  );

  scenario('gives back the slot of an empty node that the zones hold', web({ shrink: true }, 6), async (stage) => {
    const { world, medic, terminated, endedByOthers } = stage;
    const [, sibling] = world.autoScaling.instances().filter(({ zone }) => zone === world.instanceOf('web-1').zone);
    await addJobs(world, 'web-1');
    await roll(stage);
    await medic.sweepFor(2);
    // While the first node waits for its job, its zone loses its other machine.
    await world.taint(sibling.nodeName);
    await medic.sweepFor(8);
    await world.finishPod('on-web-1');
    await medic.sweepUntil('the group is empty', () => terminated().length === 6, 40);
    expect(endedByOthers()).toEqual([]);
  });
});
