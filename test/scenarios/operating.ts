import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { isWrite, loseReply } from '../../sandbox/wire.js';
import { DAY, HOUR, MINUTE } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const NO_FILE = { files: {} };
const configMap = (name) => pathOf('configmaps', 'node-medic', name);
/** Text that was wrapped for a terminal, as one line. */
const unwrapped = (text) => text.replace(/\s+/g, ' ');

async function editLedger(world, change, name = 'ledger') {
  const { data } = await world.call('GET', configMap(name));
  const edited = change(JSON.parse(data['ledger.json']));
  await world.patch(configMap(name), {
    data: { 'ledger.json': typeof edited === 'string' ? edited : JSON.stringify(edited) },
  });
}

async function editAnnotation(world, name, key, change) {
  const stored = JSON.parse((await world.node(name)).metadata.annotations[key]);
  await world.patchNode(name, { metadata: { annotations: { [key]: JSON.stringify(change(stored)) } } });
}

describe('the deployed configuration', () => {
  const config = { removal: { mode: 'drain', taints: ['node-medic/bad', 'acme/broken'] } };

  scenario('is what live commands go by, unless a file says otherwise', { config }, async (stage) => {
    const { world, command, kubeCommand } = stage;
    await world.taint('web-1', 'acme/broken=:NoSchedule');
    const seen = { stderr: '', json: { nodes: [{ name: 'web-1', mode: 'drain' }] } };
    expect(await kubeCommand('status -o json')).toMatchObject(seen);
    expect(await command('status -o json', { files: { 'node-medic.yaml': 'cluster: sandbox' } })).toMatchObject(seen);
    expect(await command('status -o json')).toMatchObject(seen);
    expect(
      await command('status --cluster sandbox -o json', { files: { 'node-medic.yaml': 'dryRun: false' } }),
    ).toMatchObject({
      stderr: expect.stringMatching(
        /node-medic.yaml differs from the deployed configuration in removal.taints, removal.mode/,
      ),
      json: { nodes: [] },
    });
  });

  scenario('never authorises a sweep from the command line', { config, realTime: true }, async (stage) => {
    await stage.world.taint('web-1', 'acme/broken=:NoSchedule');
    const { stderr, json } = await stage.command('sweep --cluster sandbox -o json', NO_FILE);
    expect([json.nodes, stage.terminated()]).toEqual([[], []]);
    expect(stderr).toMatch(/the default configuration differs.*\nSweeping cluster sandbox/);
  });

  scenario('is not believed once someone has edited it', { config }, async ({ world, kubeCommand }) => {
    await world.patch(configMap('node-medic-config'), { data: { 'config.json': '{"removal":7}' } });
    expect(await kubeCommand('status')).toMatchObject({ code: 0, stderr: expect.stringContaining('edited by hand') });
  });

  const pools = [{ name: 'web', match: { name: 'web' } }];
  scenario('lets doctor find, with no file, that pools gets a 403', { config: { pools } }, async (stage) => {
    stage.world.wire.intercept(
      ({ who, action }) => who === 'pools' && action === 'list nodes',
      () => failure(403, 'Forbidden'),
    );
    await expect(stage.medic.tendPools()).rejects.toThrow();
    await stage.medic.reap();
    expect(await stage.command('doctor --cluster sandbox -o json', NO_FILE)).toMatchObject({
      code: 1,
      json: { findings: [{ check: 'StaleSweep', message: expect.stringMatching(/pools function failed.*403/) }] },
    });
  });

  const inRealTime = { config: { pools }, realTime: true };
  scenario(
    'lets doctor and status tell a first sweep that still runs from one that never ran',
    inRealTime,
    async (stage) => {
      const { world, medic, command } = stage;
      await medic.sweep();
      const lock = { holder: 'first', until: Date.now() + MINUTE };
      for (const name of ['ledger', 'pools'])
        await editLedger(world, ({ lastSweep, ...rest }) => ({ ...rest, lock }), name);
      const running = { level: 'warning', message: expect.stringContaining('first sweep') };
      expect(await command('doctor -o json')).toMatchObject({ code: 0, json: { findings: [running, running] } });
      expect((await command('status')).stdout).toMatch(/\nLast pool sweep: running for the first time.\n +web: InSync/);
    },
  );

  scenario('is not needed by someone who may only read and patch nodes', {}, async ({ world, kubeCommand }) => {
    world.wire.intercept('get configmaps', () => failure(403, 'Forbidden'), 99);
    expect(await kubeCommand('mark web-1 web-2 --yes')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('warning: the deployed configuration is unknown'),
    });
    expect((await kubeCommand('unmark web-1 web-2 -o json')).json.unmarked).toEqual(['web-1', 'web-2']);
  });

  scenario("stops a command whose --cluster is not its kubeconfig's", {}, async ({ world, kubeCommand }) => {
    const { code, stderr } = await kubeCommand('mark web-1 --cluster prod');
    expect([code, stderr]).toEqual([2, expect.stringContaining('leads to cluster sandbox, not prod')]);
    expect(world.wire.calls.filter(isWrite)).toEqual([]);
  });

  scenario('lets every command that changes something name the cluster', {}, async ({ kubeCommand }) => {
    for (const text of ['mark web-1', 'unmark web-1', 'pause web', 'resume web', 'repair'])
      expect(unwrapped((await kubeCommand(text)).stdout), text).toContain('cluster sandbox');
    expect(unwrapped((await kubeCommand('pause -o json')).stderr)).toContain('cluster sandbox');
  });
});

describe('damaged state', () => {
  scenario('status and doctor name a damaged ledger, and pause works', {}, async (stage) => {
    const { world, medic, command, terminated } = stage;
    await medic.reap();
    await world.taint('web-1');
    await editLedger(world, (ledger) => ({ ...ledger, pauses: 'none' }));
    const problem = {
      message: expect.stringContaining('ledger is damaged at pauses'),
      fix: expect.stringContaining('repair'),
    };
    expect(await command('status -o json')).toMatchObject({
      code: 0,
      json: { problems: [problem], nodes: [{ name: 'web-1' }] },
    });
    expect((await command('doctor -o json')).json.findings).toMatchObject([{ check: 'Ledgers', ...problem }]);

    const { code, stdout } = await command('pause web');
    await medic.sweepFor(2);
    expect([code, terminated(), await world.statusOf('web-1')]).toEqual([0, [], expect.stringMatching(/^Paused/)]);
    const copy = await world.call('GET', configMap(/ledger-damaged-\d+/.exec(stdout)[0]));
    expect(copy.data['ledger.json']).toContain('"pauses":"none"');
  });

  scenario("a newer release's ledger is never replaced", {}, async ({ world, medic, command }) => {
    await medic.reap();
    await editLedger(world, (ledger) => ({ ...ledger, version: 99 }));
    world.wire.calls = [];
    for (const text of ['pause', 'repair'])
      expect(await command(text)).toMatchObject({ code: 1, stderr: expect.stringContaining('upgrade node-medic') });
    expect([(await command('status')).code, world.wire.calls.filter(isWrite)]).toEqual([0, []]);
  });

  scenario(
    'a lock that is dated next year is named, and is no running sweep',
    {},
    async ({ world, medic, command }) => {
      await medic.reap();
      await editLedger(world, (ledger) => ({ ...ledger, lock: { holder: 'x', until: world.clock.now() + 365 * DAY } }));
      const message = expect.stringMatching(/lock .* is dated 36\dd/);
      expect((await command('status -o json')).json).toMatchObject({
        problems: [{ message }],
        lastSweep: { running: false },
      });
      expect((await command('doctor -o json')).json.findings).toMatchObject([{ check: 'Ledgers', message }]);
      expect((await command('pause')).code).toBe(0);
    },
  );

  scenario('an absurd annotation affects one row, and stays text in every format', {}, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    for (const name of ['web-1', 'web-2']) await world.addPod({ name, node: name });
    await medic.deliver(world.report('web-1'), world.report('web-2'));
    await medic.reap();
    const nasty = 'a\u202eb\u001b[2J';
    await editAnnotation(world, 'web-1', 'node-medic/removal', (record) => ({
      ...record,
      markedAt: 1e18,
      group: nasty,
    }));
    await editAnnotation(world, 'web-1', 'node-medic/reports', (log) => ({
      ...log,
      reports: [{ ...log.reports[0], time: 1e300, source: nasty }],
    }));
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/note': nasty } } });
    for (const format of ['text', 'json', 'yaml']) {
      const { code, stdout } = await kubeCommand(`status -o ${format}`);
      expect([code, stdout]).toEqual([0, expect.stringMatching(/^[ -~\n]*$/)]);
      if (format !== 'text')
        expect(parse(stdout).nodes).toMatchObject([
          { name: 'web-1', note: 'a b [2J' },
          { name: 'web-2', reason: 'PodsRunning' },
        ]);
    }
  });
});

describe('repair', () => {
  const config = { webhook: true, pools: [{ name: 'web', match: { name: 'web' } }] };
  const webhook = pathOf('mutatingwebhookconfigurations', undefined, 'node-medic');
  const installerWakes = (world) => world.bus.published.filter(({ detail }) => detail.target === 'installer').length;

  scenario('changes nothing in a sound cluster', { config }, async ({ world, command }) => {
    await world.applyManifests({ url: 'https://127.0.0.1:9/secret' });
    expect((await command('repair -o json')).json).toEqual({ changes: [] });
    expect(world.wire.calls.filter(isWrite)).toEqual([]);
  });

  scenario("asks the installer for the webhook's configuration, whose URL is secret", { config }, async (stage) => {
    const { world, command, kubeCommand } = stage;
    await world.applyManifests({ url: 'https://127.0.0.1:9/secret' });
    await world.call('DELETE', webhook);
    expect(await kubeCommand('repair')).toMatchObject({ code: 1, stderr: expect.stringContaining('Pass --cluster') });
    expect([(await command('repair')).code, installerWakes(world)]).toEqual([0, 1]);
  });

  scenario('never applies roles that it would have to guess', { config: { dryRun: true } }, async (stage) => {
    const { world, command } = stage;
    const role = pathOf('clusterroles', undefined, 'node-medic:reaper');
    for (const path of [role, configMap('node-medic-config')]) await world.call('DELETE', path);
    await command('repair --cluster sandbox', NO_FILE);
    expect([await world.call('GET', role), installerWakes(world)]).toEqual([undefined, 1]);
  });
});

describe('a laptop whose clock is an hour fast', () => {
  const fastClock = `data:text/javascript,const{now}=Date;Date.now=()=>now()+${HOUR}`;
  const env = { NODE_OPTIONS: `--import=${fastClock}` };

  scenario("stores the API server's time, so later reports count", {}, async (stage) => {
    const { world, medic, kubeCommand, disrupted } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await medic.deliver(world.report('web-1'));
    for (const text of ['unmark web-1', 'mark web-2', 'pause']) await kubeCommand(text, { env });
    const stored = [Date.parse((await world.taintOn('web-2')).timeAdded), (await medic.ledger()).pauses[0].at];
    for (const time of stored) expect(Math.abs(time - world.clock.now())).toBeLessThan(MINUTE);
    await medic.resume();
    await world.advance(MINUTE);
    await medic.deliver(world.spotWarning('web-1'));
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });
});

describe('status', () => {
  scenario('says who reported a busy node, and why', {}, async ({ world, medic, kubeCommand }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    const event = world.report('web-1', { message: 'no /data' });
    await medic.deliver(event);
    await medic.sweepFor(3);
    expect((await kubeCommand('status -o json')).json.nodes[0].reports).toEqual([
      { source: 'acme.check', reason: 'MountFailing', message: 'no /data', time: event.time },
    ]);
    expect((await kubeCommand('status')).stdout).toMatch(
      /Reported by acme.check 3m\w* ago: MountFailing \(no \/data\)/,
    );
  });

  scenario(
    "shows a roll's progress, what holds the slot, and how to let empty nodes go together",
    {},
    async (stage) => {
      const { world, medic, kubeCommand, terminated } = stage;
      const second = world.instanceOf('web-2').id;
      await kubeCommand('mark -l eks.amazonaws.com/nodegroup=web --yes');
      await medic.reap();
      const first = unwrapped((await kubeCommand('status')).stdout);
      expect(first).toContain('Roll: 0 new nodes Ready, 2 to go');
      expect(first).toContain('A slot is held by web-1');
      expect(first).toMatch(/waiting only for a slot: 2 nodes.*maxInFlight: 100%/);

      await medic.sweepUntil('the second node goes', () => terminated().length === 2);
      expect((await kubeCommand('status -o json')).json.groups).toMatchObject([
        { roll: { joined: 1, remaining: 1 }, slots: [{ instanceId: second, awaitsReplacement: true }] },
      ]);
    },
  );
});

describe('changing your mind', () => {
  scenario('unmark after the terminate call is too late', {}, async ({ world, medic, kubeCommand }) => {
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    await medic.reap();
    expect(await kubeCommand('unmark web-1 web-2 -o json')).toMatchObject({
      code: 1,
      json: { unmarked: ['web-2'], tooLate: ['web-1'] },
      stderr: expect.stringContaining('Too late for web-1'),
    });
  });

  scenario(
    'unmark after a terminate call with no reply promises nothing',
    {},
    async ({ world, medic, kubeCommand }) => {
      await world.taint('web-1');
      world.wire.intercept('autoscaling:TerminateInstanceInAutoScalingGroup', loseReply);
      await expect(medic.reap()).rejects.toThrow();
      const { stdout } = await kubeCommand('unmark web-1');
      expect([stdout.startsWith('Too late'), stdout.includes('undoes')]).toEqual([true, false]);
    },
  );

  scenario('mark warns that a group was just rolled, until its nodes have settled', {}, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await world.taint('web-1');
    await medic.sweepFor(5);
    expect((await kubeCommand('mark web-2 web-4')).stderr).toMatch(/group web was just rolled.*: web-4\./);
    await medic.sweepFor(20);
    expect((await kubeCommand('mark web-2 web-4')).stderr).not.toContain('just rolled');
  });

  scenario('a bare resume asks on a terminal, and names the pauses', {}, async ({ medic, kubeCommand }) => {
    const env = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' };
    await kubeCommand('pause web --reason incident');
    expect(await kubeCommand('resume', { env, input: 'n\n' })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/group web, paused \w+ ago: incident/),
    });
    expect((await medic.ledger()).pauses).toHaveLength(1);
    await kubeCommand('resume', { env, input: 'y\n' });
    expect((await medic.ledger()).pauses).toEqual([]);
  });

  scenario("the advice after pausing everything leaves a group's own pause", {}, async ({ medic, kubeCommand }) => {
    await kubeCommand('pause web');
    expect((await kubeCommand('pause')).stdout).toContain('node-medic resume --keep-groups');
    await kubeCommand('resume --keep-groups');
    expect((await medic.ledger()).pauses).toMatchObject([{ group: 'web' }]);
  });
});
