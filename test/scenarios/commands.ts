import { spawn } from 'node:child_process';
import { describe, expect, onTestFinished } from 'vitest';
import { ADMIN_TOKEN } from '../../sandbox/cluster/authenticator.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { eventually } from '../../sandbox/net.js';
import { isWrite } from '../../sandbox/wire.js';
import { CLI, folderWith } from '../support/cli.js';
import { scenario } from './scenario.js';

const live = (removal = {}, more = {}) => ({
  realTime: true,
  config: { removal: { quietPeriod: 0, ...removal }, ...more },
});
const wakes = (world) => world.bus.published.filter((event) => event['detail-type'] === 'Wake').length;
const awsCalls = (world) => world.wire.calls.filter(({ action }) => action.includes(':'));

describe('the command line', () => {
  scenario('sweep previews, then acts', live(), async ({ world, command, terminated }) => {
    await world.taint('web-1');
    expect((await command('sweep --dry-run -o json')).json).toEqual({
      nodes: [{ name: 'web-1', action: 'terminate', reason: 'Empty', message: expect.any(String) }],
      pools: [],
    });
    expect(world.wire.calls.filter(isWrite)).toEqual([]);
    expect((await command('sweep -o json')).json.nodes).toMatchObject([{ action: 'terminate', reason: 'Terminated' }]);
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('sweep does not act for a stack that is a dry run', live({}, { dryRun: true }), async (stage) => {
    const { world, medic, command, terminated } = stage;
    await world.taint('web-1');
    await medic.reap();
    const refused = await command('sweep --cluster sandbox', { files: {} });
    expect([refused.code, refused.stderr, terminated()]).toEqual([2, expect.stringContaining('is a dry run'), []]);
    await command('sweep --cluster sandbox', {
      files: { 'node-medic.yaml': { dryRun: false, removal: { quietPeriod: 0 } } },
    });
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('status counts the pods under a held report, and unmark dismisses it', live(), async (stage) => {
    const { world, medic, kubeCommand, terminated } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await medic.deliver(...['web-1', 'web-2', 'web-3'].map((name) => world.report(name)));
    await medic.reap();
    const [first] = (await kubeCommand('status -o json')).json.nodes;
    expect(first).toMatchObject({ reason: 'Outage', blockingPods: ['default/job'] });
    expect((await kubeCommand('unmark web-1 web-2 -o json')).json.unmarked).toEqual(['web-1', 'web-2']);
    await medic.reap();
    expect((await kubeCommand('status -o json')).json.nodes).toMatchObject([{ name: 'web-3', reason: 'Outage' }]);
    expect([terminated(), await world.taintOn('web-1')]).toEqual([[], undefined]);
  });

  scenario("uninstall refuses a name that is not the kubeconfig's cluster", live(), async (stage) => {
    const { world, medic, kubeCommand, awsUrl, writesDuring } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();
    const writes = await writesDuring(async () => {
      const { code, stderr } = await kubeCommand('uninstall --cluster sandbx', { env: { AWS_ENDPOINT_URL: awsUrl } });
      expect([code, stderr]).toEqual([2, expect.stringContaining('check --cluster')]);
    });
    expect(writes).toEqual([]);
  });

  scenario(
    "a pool's group can be paused while it has no node, and resume names it",
    {
      ...live({}, { pools: [{ name: 'gpu', match: { name: 'gpu' } }] }),
      groups: [{ name: 'web', size: 1 }, { name: 'gpu' }],
    },
    async ({ medic, kubeCommand }) => {
      await medic.sweep();
      expect((await kubeCommand('pause gpu')).code).toBe(0);
      expect((await kubeCommand('resume')).stdout).toContain('also ends the pause of gpu');
    },
  );

  scenario('mark and unmark need only Kubernetes', live(), async ({ world, kubeCommand }) => {
    const { json } = await kubeCommand('mark web-1 --mode drain --reason disk -o json');
    expect(json).toEqual({ marked: ['web-1'], taint: 'node-medic/bad=drain:NoSchedule', woken: false });
    expect(await world.taintOn('web-1')).toMatchObject({ value: 'drain', effect: 'NoSchedule' });
    expect((await kubeCommand('status')).stdout).toContain('Note: disk');
    await world.taint('web-1', 'theirs=1:NoSchedule');
    await kubeCommand('unmark web-1');
    expect((await world.node('web-1')).spec.taints).toMatchObject([{ key: 'theirs' }]);
    expect(awsCalls(world)).toEqual([]);
  });

  scenario('marking many nodes shows the outlook, asks and wakes the reaper', live(), async ({ world, command }) => {
    const roll = 'mark --selector eks.amazonaws.com/nodegroup=web --mode surge';
    const declined = await command(roll, { input: 'n\n' });
    expect(declined.stderr).toMatch(/1 surge \(AwaitingReplacement\): web-1\n2 hold \(MaxInFlight\)/);
    expect([declined.code, (await command(roll)).code, (await command('mark web-1 web-9 --yes')).code]).toEqual([
      1, 2, 2,
    ]);
    expect(world.wire.calls.filter(isWrite)).toEqual([]);

    expect((await command(roll, { input: 'y\n' })).code).toBe(0);
    for (const name of await world.nodeNames())
      expect(await world.taintOn(name)).toMatchObject({ value: 'surge', effect: 'PreferNoSchedule' });
    expect(wakes(world)).toBe(1);
  });

  scenario('pause holds a group until resume', live(), async ({ world, medic, kubeCommand, terminated }) => {
    expect(await kubeCommand('pause wbe')).toMatchObject({ code: 2, stderr: expect.stringContaining('are: web') });
    await kubeCommand('pause web --reason incident');
    await world.taint('web-1');
    await medic.reap();
    expect((await kubeCommand('status')).stdout).toMatch(/PAUSED for \ds: group web \(incident\)/);
    expect(terminated()).toEqual([]);
    await kubeCommand('resume web');
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario(
    'status names what holds each node, in 80 columns, by reading',
    live(),
    async ({ world, medic, kubeCommand }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      for (const name of ['web-1', 'web-2', 'web-3']) await world.taint(name);
      await medic.reap();
      world.wire.calls = [];
      const { json } = await kubeCommand('status -o json');
      expect(json.groups).toMatchObject([{ name: 'web', slotsUsed: 1, slotLimit: 1 }]);
      expect(json.nodes).toMatchObject([
        { name: 'web-1', mode: 'wait', reason: 'PodsRunning', blockingPods: ['default/job'], recorded: true },
        { name: 'web-2', reason: 'Terminated' },
        { name: 'web-3', reason: 'MaxInFlight' },
      ]);
      const lines = (await kubeCommand('status')).stdout.split('\n');
      expect(lines[0]).toMatch(/^Status of .*sandbox/);
      expect(lines[1]).toMatch(/^Last sweep: \d+s ago, ok/);
      expect(lines.filter((line) => line.length > 80)).toEqual([]);
      expect([...world.wire.calls.filter(isWrite), ...awsCalls(world)]).toEqual([]);
    },
  );

  scenario('status --watch follows a change', live(), async ({ world, kubeUrl }) => {
    const cwd = folderWith({ kubeconfig: kubeconfigFor(kubeUrl) });
    const child = spawn(process.execPath, [CLI, 'status', '--watch', '--kubeconfig', 'kubeconfig'], { cwd });
    onTestFinished(() => void child.kill());
    let output = '';
    child.stdout.on('data', (text) => {
      output += text;
    });
    await eventually('the first report is out', () => output.includes('No node is marked'));
    await world.taint('web-2');
    await eventually('the mark shows', () => output.includes('web-2'));
    expect(output).toContain('Forecast');
  });

  scenario('a kubeconfig may hold an exec plugin or a token file', live(), async ({ kubeUrl, kubeCommand }) => {
    const plugin = (script) => ({
      exec: { command: process.execPath, args: ['-p', script], env: [{ name: 'TOKEN', value: ADMIN_TOKEN }] },
    });
    const status = (user) =>
      kubeCommand('status', { files: { kubeconfig: kubeconfigFor(kubeUrl, user), token: `${ADMIN_TOKEN}\n` } });
    expect((await status(plugin('JSON.stringify({status: {token: process.env.TOKEN}})'))).code).toBe(0);
    expect((await status({ tokenFile: 'token' })).code).toBe(0);
    expect(await status({ token: 'wrong' })).toMatchObject({ code: 1, stderr: expect.stringContaining('401') });
    const { code, stderr } = await status(plugin('process.env.TOKEN'));
    expect([code, stderr]).toEqual([1, expect.stringContaining('printed no ExecCredential')]);
    expect(stderr).not.toContain(ADMIN_TOKEN);
  });
});
