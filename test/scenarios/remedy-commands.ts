import { describe, expect } from 'vitest';
import { aWorkload } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { DAY } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const valueOn = async (world, name) => (await world.taintOn(name)).value;
const findings = async (command) => (await command('doctor -o json')).json.findings;

describe('remedies on the command line', () => {
  scenario('mark rotates several nodes without closing them, and says what becomes of each', {}, async (stage) => {
    const { world, kubeCommand } = stage;
    await world.taint('web-3', 'node-medic/bad=quarantine:NoSchedule');
    const { stderr } = await kubeCommand('mark web-1 web-2 web-3 --mode rotate --yes');
    expect(stderr).toContain('To be emptied and terminated: web-1, web-2.');
    expect(stderr).toMatch(/kept in Standby.*: web-3\./);
    expect([await world.taintOn('web-1'), await valueOn(world, 'web-3')]).toMatchObject([
      { value: 'rotate', effect: 'PreferNoSchedule' },
      'rotate-quarantine',
    ]);
  });

  scenario('a second mark keeps the half that it does not name, and status shows both', {}, async (stage) => {
    const { world, kubeCommand } = stage;
    expect((await kubeCommand('mark web-1 --remedy Reboot')).stdout).toContain('Reboots are off');
    await kubeCommand('mark web-1 --mode drain');
    expect(await valueOn(world, 'web-1')).toBe('drain-reboot');
    await kubeCommand('mark web-1 --remedy quarantine');
    expect((await kubeCommand('status')).stdout).toMatch(/web-1 +drain-quarantine/);
    expect((await kubeCommand('status -o json')).json.nodes).toMatchObject([{ mode: 'drain', remedy: 'quarantine' }]);
  });

  const karpenter = { config: { removal: { karpenter: true } } };
  scenario('a NodePool can be paused by its name', karpenter, async ({ world, medic, kubeCommand }) => {
    await world.addNodePool({ name: 'general', size: 1 });
    await world.taint('general-1');
    expect(await kubeCommand('pause general')).toMatchObject({ code: 0, stderr: '' });
    await medic.reap();
    expect(await world.statusOf('general-1')).toMatch(/^Paused/);
  });

  const quarantining = { config: { removal: { karpenter: true, remedy: 'quarantine' } } };
  scenario('doctor names what can override us on Karpenter nodes', quarantining, async ({ world, medic, command }) => {
    await world.addNodePool({ name: 'general', size: 1, expireAfter: 30 * DAY });
    await world.addNodePool({ name: 'auto', size: 1, autoMode: true });
    const env = [{ name: 'FEATURE_GATES', value: 'SpotToSpotConsolidation=false,NodeRepair=true' }];
    const containers = [{ name: 'controller', image: 'example.com/karpenter/controller:1.14', env }];
    await world.create('deployments', aWorkload({ name: 'karpenter', replicas: 1, spec: { containers } }));
    await medic.reap();
    expect((await findings(command)).map(({ check, message }) => `${check}: ${message}`)).toEqual([
      expect.stringMatching(/^Quarantine: .*no Standby/),
      expect.stringMatching(/^Quarantine: .*no Standby/),
      expect.stringMatching(/^KarpenterExpiry: .*NodePool general/),
      expect.stringMatching(/^KarpenterRepair: Karpenter \(default\/karpenter\)/),
      expect.stringMatching(/^KarpenterRepair: EKS Auto Mode .*NodePool auto/),
    ]);
  });

  const untagged = {
    config: { removal: { reboot: { enabled: true } } },
    groups: [{ name: 'web', size: 1, managed: false, propagated: [] }],
  };
  scenario('doctor finds instances that we may not reboot', untagged, async ({ medic, command }) => {
    await medic.reap();
    expect(await findings(command)).toMatchObject([
      { check: 'Reboot', fix: expect.stringContaining('PropagateAtLaunch=true') },
    ]);
  });

  scenario('doctor takes no quarantined machine for a stray, even when its Node is deleted', {}, async (stage) => {
    const { world, medic, command } = stage;
    await world.taint('web-1', 'node-medic/bad=quarantine:NoSchedule');
    await medic.sweepFor(4);
    expect([world.instanceOf('web-1').state, await findings(command)]).toEqual(['Standby', []]);
    await world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
    expect(await findings(command)).toEqual([]);
  });

  scenario('plan and explain name the remedy, and plan reads Events', {}, async ({ world, command }) => {
    await world.taint('web-1', 'node-medic/bad=quarantine:NoSchedule');
    const pod = await world.addPod({ name: 'job', node: 'web-1', startsAfter: DAY });
    const event = {
      kind: 'Event',
      involvedObject: { uid: pod.metadata.uid },
      reason: 'FailedMount',
      lastTimestamp: null,
    };
    const items = [await world.node('web-1'), await world.pod('job')];
    const files = {
      pulling: { kind: 'List', items },
      failing: { kind: 'List', items: [...items, event] },
      event: world.report('web-1', { remedy: 'reboot' }),
    };
    const at = new Date(world.clock.now() + 600_000).toISOString();
    const planned = async (file) => (await command(`plan --at ${at} --from ${file} -o json`, { files })).json.nodes;
    expect(await planned('pulling')).toMatchObject([{ reason: 'PodsRunning', remedy: 'quarantine' }]);
    expect(await planned('failing')).toMatchObject([{ reason: 'EmptyForQuarantine' }]);
    expect((await command('explain event', { files })).stdout).toContain('mode wait, remedy reboot');
  });
});
