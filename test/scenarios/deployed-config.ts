import { describe, expect } from 'vitest';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { isWrite } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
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
    const files = { 'node-medic.yaml': 'dryRun: false' };
    const { stderr, json } = await stage.command('sweep --cluster sandbox -o json', { files });
    expect([json.nodes, stage.terminated()]).toEqual([[], []]);
    expect(stderr).toMatch(/node-medic.yaml differs.*\nSweeping cluster sandbox/);
  });

  const off = { removal: { enabled: false } };
  const web = { name: 'web', match: { name: 'web' } };
  const quick = { removal: { quietPeriod: 0 } };
  for (const [deployed, file, key] of [
    [off, undefined, 'removal.enabled'],
    [{ removal: { maxMode: 'wait' } }, undefined, 'removal.maxMode'],
    [{ removal: { maxMode: 'wait' } }, { cluster: 'sandbox' }, 'removal.maxMode'],
    [off, quick, 'removal.enabled'],
    [{ pools: [{ ...web, ...off }] }, quick, 'pool web'],
  ] as const)
    scenario(
      `stops a sweep that would overrule ${key} with a default, given ${file ? JSON.stringify(file) : 'no file'}`,
      { config: deployed, realTime: true },
      async ({ world, command, writesDuring }) => {
        await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
        const sweep = (flags) =>
          command(`sweep --cluster sandbox${flags}`, { files: file && { 'node-medic.yaml': file } });
        const writes = await writesDuring(async () => {
          expect(await sweep('')).toMatchObject({ code: 2, stderr: expect.stringMatching(`error: .*${key}`) });
          expect(await sweep(' --dry-run')).toMatchObject({ code: 0 });
        });
        expect(writes).toEqual([]);
      },
    );

  scenario('stops a sweep with no file while it cannot be read', { config: off }, async ({ world, command }) => {
    await world.patch(configMap('node-medic-config'), { data: { sha256: 'edited' } });
    expect(await command('sweep --cluster sandbox', NO_FILE)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/error: the deployed configuration is unknown/),
    });
  });

  for (const [what, deployed, files] of [
    ['the file turns removal on', off, { 'node-medic.yaml': { removal: { enabled: true, quietPeriod: 0 } } }],
    ['only keys of the deployment differ', { notices: true, logRetention: '7d', removal: { watch: true } }, {}],
  ] as const)
    scenario(`lets a sweep go on if ${what}`, { config: deployed, realTime: true }, async ({ command }) => {
      expect(await command('sweep --cluster sandbox', { files })).toMatchObject({ code: 0 });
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
    await expect(stage.medic.tendPools()).rejects.toThrow('403');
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
