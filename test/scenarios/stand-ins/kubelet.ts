import { describe, expect } from 'vitest';
import { isReady } from '../../../sandbox/cluster/matching.js';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';
import { changesOf } from './watching.js';

const GPU = { cpu: '8', memory: '32Gi', pods: '110', 'nvidia.com/gpu': '1' };

const healthOf = (world, name) => async () => {
  const node = await world.node(name);
  const { allocatable, nodeInfo } = node?.status ?? {};
  return node && `${isReady(node) ? 'ready' : 'unready'} ${nodeInfo.bootID.at(-1)} ${allocatable['nvidia.com/gpu']}`;
};

describe('the stand-in kubelet', () => {
  const groups = [{ name: 'gpu', allocatable: GPU }];

  scenario('registers unready and shows GPUs late, also after a reboot', { groups }, async ({ world, group }) => {
    group.desired = 1;
    const health = healthOf(world, 'gpu-1');
    expect(await changesOf(world, health)).toEqual(['unready 0 undefined', 'ready 0 undefined', 'ready 0 1']);
    world.ec2.RebootInstances({ InstanceIds: [group.instances[0].id] });
    expect(await changesOf(world, health)).toEqual([
      'ready 0 1',
      'unready 0 1',
      'unready 1 0',
      'ready 1 0',
      'ready 1 1',
    ]);
  });

  scenario("unmounts late, and never a DaemonSet's volume", {}, async ({ world }) => {
    await world.addPod({ name: 'agent', node: 'web-1', owner: 'DaemonSet', volume: 'logs' });
    await world.addPod({ name: 'db', node: 'web-1', volume: 'data' });
    await world.finishPod('db');
    expect(await changesOf(world, async () => (await world.node('web-1')).status.volumesInUse.length)).toEqual([2, 1]);
  });

  scenario('tells a failed mount only in an Event', {}, async ({ world }) => {
    await world.addPod({ name: 'pulling', node: 'web-1', startsAfter: MINUTE });
    await world.addPod({ name: 'stuck', node: 'web-1', failsWith: 'FailedMount' });
    const path = `${pathOf('events')}?fieldSelector=type=Warning,involvedObject.kind=Pod`;
    await world.until('the Event is there', async () => (await world.call('GET', path)).items.length > 0);
    expect((await world.call('GET', path)).items).toMatchObject([{ involvedObject: { name: 'stuck' } }]);
    expect((await world.pod('stuck')).status.containerStatuses[0].state.waiting.reason).toBe('ContainerCreating');
  });
});
