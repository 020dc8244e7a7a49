import { describe, expect } from 'vitest';
import { MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';

const groupOf = (size, options = {}) => ({ groups: [{ name: 'web', size, zones: ['a'], ...options }] });

describe('the stand-in for Cluster Autoscaler', () => {
  scenario('evicts a job from a little-used node, cordoned or not, unless shielded', groupOf(4), async (stage) => {
    const { world, group, endedByOthers } = stage;
    const annotations = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' };
    await world.addPod({ name: 'job', node: 'web-1', requests: { cpu: '1' } });
    await world.addPod({ name: 'busy', node: 'web-2', requests: { cpu: '2' } });
    await world.addPod({ name: 'bare', node: 'web-3', owner: null });
    await world.patchNode('web-1', { spec: { unschedulable: true } });
    await world.patchNode('web-4', { metadata: { annotations } });
    world.addClusterAutoscaler();
    await world.advance(9 * MINUTE);
    expect(await world.pod('job')).toBeDefined();
    await world.advance(20 * MINUTE);
    expect([endedByOthers(), group.desired, await world.pod('job')]).toEqual([['web-1 autoscaler'], 3, undefined]);
  });

  scenario('leaves a job that fits nowhere else', groupOf(2), async ({ world, endedByOthers }) => {
    await world.addPod({ name: 'job', node: 'web-1', requests: { cpu: '1500m' } });
    await world.addPod({ name: 'busy', node: 'web-2', requests: { cpu: '3' } });
    world.addClusterAutoscaler();
    await world.advance(30 * MINUTE);
    expect(endedByOthers()).toEqual([]);
  });

  scenario('removes the empty replacement of a node in Standby', groupOf(1), async ({ world, endedByOthers }) => {
    await world.addPod({ name: 'job', node: 'web-1', requests: { cpu: '3' } });
    world.addClusterAutoscaler();
    world.autoScaling.EnterStandby({ InstanceIds: [world.instanceOf('web-1').id] });
    await world.advance(15 * MINUTE);
    expect(endedByOthers()).toEqual(['web-2 autoscaler']);
  });

  scenario(
    'grows for a pending pod, and ends an instance that never joins',
    groupOf(0, { joins: false }),
    async (stage) => {
      const { world, group, endedByOthers } = stage;
      await world.addPod({ name: 'job', requests: { cpu: '3' } });
      world.addClusterAutoscaler();
      await world.advance(14 * MINUTE);
      expect([group.desired, endedByOthers()]).toEqual([1, []]);
      group.joins = true;
      await world.advance(2 * MINUTE);
      expect([group.desired, endedByOthers()]).toEqual([0, ['web-1 autoscaler']]);
      await world.advance(10 * MINUTE);
      await world.until('the job runs', async () => (await world.pod('job')).spec.nodeName === 'web-2');
    },
  );
});
