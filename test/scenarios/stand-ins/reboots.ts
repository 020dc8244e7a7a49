import { describe, expect } from 'vitest';
import { HOUR, MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';
import { changesOf } from './watching.js';

const GPU = { cpu: '8', memory: '32Gi', pods: '110', 'nvidia.com/gpu': '1' };
const setting = { groups: [{ name: 'gpu', size: 1, allocatable: GPU }] };

const reboot = (world) => world.ec2.RebootInstances({ InstanceIds: [world.instanceOf('gpu-1').id] });
const allocatable = async (world) => (await world.node('gpu-1')).status.allocatable;
const conditionOf = async (world, wanted = 'AcceleratedHardwareReady') =>
  (await world.node('gpu-1')).status.conditions.find(({ type }) => type === wanted);

async function pluginReturns(world) {
  await world.until('the plugin runs', async () => (await world.readyPodsOf('nvidia-device-plugin')).length === 1);
  await world.advance(2 * MINUTE);
  expect((await allocatable(world))['nvidia.com/gpu']).toBe('1');
}

describe('a reboot, as the stand-ins play it', () => {
  scenario("ends the GPU plugin's pod, whose successor a taint keeps off", setting, async ({ world, group }) => {
    await world.addGpuOperator([group]);
    expect(await allocatable(world)).toEqual(GPU);
    await world.taint('gpu-1');
    await world.patchNode('gpu-1', { spec: { unschedulable: true } });
    reboot(world);
    await world.advance(20 * MINUTE);
    expect([await world.readyNodes(), (await allocatable(world))['nvidia.com/gpu']]).toEqual([['gpu-1'], '0']);
    await world.untaint('gpu-1');
    await pluginReturns(world);
    expect((await world.node('gpu-1')).spec.unschedulable).toBe(true);
  });

  scenario('lets the driver manager uncordon the node', setting, async ({ world, group }) => {
    await world.addGpuOperator([group], { managesDriver: true });
    await world.patchNode('gpu-1', { spec: { unschedulable: true } });
    reboot(world);
    const seen = await changesOf(world, async () => {
      const { metadata, spec } = await world.node('gpu-1');
      return `${metadata.labels['nvidia.com/gpu.deploy.device-plugin']} ${spec.unschedulable ? 'cordoned' : 'open'}`;
    });
    expect(seen).toEqual(['true cordoned', 'paused-for-driver-upgrade cordoned', 'true open']);
    await pluginReturns(world);
  });

  scenario('shows zero for a resource that no plugin offers any more', setting, async ({ world }) => {
    await world.addStaleResource('gpu-1', { 'nvidia.com/mig-7g.40gb': '8' });
    reboot(world);
    expect(await changesOf(world, async () => (await allocatable(world))['nvidia.com/mig-7g.40gb'])).toEqual([
      '8',
      '0',
    ]);
    expect((await allocatable(world))['nvidia.com/gpu']).toBe('1');
  });
});

describe('the stand-in for the node monitoring agent', () => {
  scenario('overwrites the reason, keeps the time and adds to the message', setting, async ({ world }) => {
    await world.monitoringAgent.detectXid('gpu-1', 79);
    const first = await conditionOf(world);
    expect(first).toMatchObject({ status: 'False', reason: 'NvidiaXID79Error' });
    await world.advance(5 * MINUTE);
    const message = 'detected XID-79 on the instance; DCGM detected issues';
    expect(await conditionOf(world)).toEqual({ ...first, reason: 'DCGMHealthCode120', message });
  });

  scenario('clears a condition only when it restarts, and finds a lasting fault again', setting, async ({ world }) => {
    await world.monitoringAgent.detect('gpu-1', { type: 'NetworkingReady', reason: 'IPAMDNotReady' });
    await world.monitoringAgent.detectXid('gpu-1', 63, { recursAfter: MINUTE });
    await world.advance(HOUR);
    reboot(world);
    const statuses = async () =>
      `${(await conditionOf(world, 'NetworkingReady')).status} ${(await conditionOf(world)).status}`;
    expect(await changesOf(world, statuses)).toEqual(['False False', 'True True', 'True False']);
  });

  scenario("stamps conditions and pods with the node's own clock", setting, async ({ world }) => {
    world.skewClock('gpu-1', -2 * HOUR);
    await world.monitoringAgent.detectXid('gpu-1', 63);
    await world.addPod({ name: 'job', node: 'gpu-1' });
    const stamps = [(await conditionOf(world)).lastTransitionTime, (await world.pod('job')).status.startTime];
    expect(stamps.map((stamp) => Math.round((world.clock.now() - Date.parse(stamp)) / MINUTE))).toEqual([120, 120]);
  });
});
