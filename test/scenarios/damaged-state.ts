import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { isWrite } from '../../sandbox/wire.js';
import { DAY } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const NO_FILE = { files: {} };
const configMap = (name) => pathOf('configmaps', 'node-medic', name);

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
