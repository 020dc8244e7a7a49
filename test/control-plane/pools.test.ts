// These need the real scheduler.
import { describe, expect } from 'vitest';
import { aPod } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';
import { scenario } from '../scenarios/scenario.js';
import { addGpuPod, nodeOf, nodesOf, onDemand, runUntilPlaced, setting, standing } from '../support/pools.js';

describe('the scheduler overrules the estimate', () => {
  scenario(
    'a pod that no node will take is told its words, and its nodes idle away',
    setting(onDemand(), { size: 1 }),
    async ({ world, medic, group }) => {
      const term = { labelSelector: { matchLabels: { app: 'absent' } }, topologyKey: 'kubernetes.io/hostname' };
      await world.addPod({
        name: 'lonely',
        pool: 'gpu',
        spec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } },
      });
      await medic.sweepFor(8);
      expect([group.launched, await standing(world)]).toEqual([2, ['Unschedulable']]);
      expect((await world.eventsOn('lonely')).at(-1)).toMatch(/^Unschedulable: .* The scheduler says: 0\/\d nodes/);
      await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 12);
      expect(group.launched).toBe(2);
      await world.advance(15 * MINUTE);
      await medic.sweepFor(1);
      expect(group.desired).toBe(1);
    },
  );

  scenario('pods that must spread over zones get a node in each', setting(onDemand(), { size: 1 }), async (stage) => {
    const spread = {
      maxSkew: 1,
      minDomains: 2,
      topologyKey: 'topology.kubernetes.io/zone',
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app: 'x' } },
    };
    for (const name of ['a', 'b'])
      await stage.world.addPod({
        name,
        pool: 'gpu',
        labels: { app: 'x' },
        spec: { topologySpreadConstraints: [spread] },
      });
    await runUntilPlaced(stage, 'a', 'b');
    expect([new Set(await nodesOf(stage.world, ['a', 'b'])).size, stage.group.launched]).toEqual([2, 2]);
  });

  scenario("a sidecar's host port gets a second node", setting(onDemand(), { size: 1 }), async (stage) => {
    const initContainers = [
      { name: 'proxy', image: 'example', restartPolicy: 'Always', ports: [{ containerPort: 80, hostPort: 80 }] },
    ];
    for (const name of ['a', 'b']) await stage.world.addPod({ name, pool: 'gpu', spec: { initContainers } });
    await runUntilPlaced(stage, 'a', 'b');
    expect(stage.group.launched).toBe(2);
  });

  scenario('a volume in another zone gets a node there', setting(onDemand(), { size: 1 }), async (stage) => {
    await stage.world.addVolume('far', { zone: 'us-east-1b' });
    await stage.world.addPod({ name: 'a', pool: 'gpu', volume: 'far' });
    await runUntilPlaced(stage, 'a');
    expect(stage.world.instanceOf(await nodeOf(stage.world, 'a')).zone).toBe('us-east-1b');
  });

  scenario(
    'a pod whose dynamically allocated GPU is nowhere is told so',
    setting(onDemand(), { size: 1 }),
    async ({ world, medic }) => {
      const api = '/apis/resource.k8s.io/v1';
      await world.call('POST', `${api}/deviceclasses`, { metadata: { name: 'gpu' }, spec: {} });
      const devices = { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] };
      await world.call('POST', `${api}/namespaces/default/resourceclaims`, {
        metadata: { name: 'gpu' },
        spec: { devices },
      });
      await world.addPod({
        name: 'a',
        pool: 'gpu',
        spec: { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] },
      });
      await medic.sweepFor(1);
      await world.advance(10 * MINUTE);
      await medic.sweepFor(3);
      expect((await world.eventsOn('a')).at(-1)).toMatch(/^Unschedulable: .*cannot allocate all claims/);
    },
  );
});

describe('what the scheduler says of a pod', () => {
  scenario('one that has preempted another launches no node', setting(onDemand(), { size: 1 }), async (stage) => {
    const { world, medic, group } = stage;
    await world.addPriorityClass('urgent', 1000);
    await addGpuPod(world, 'victim', { exitTakes: 3 * MINUTE, spec: { terminationGracePeriodSeconds: 600 } });
    await runUntilPlaced(stage, 'victim');
    await addGpuPod(world, 'urgent', { priorityClass: 'urgent', toleratesAll: true });
    await world.until('it is nominated', async () => (await world.pod('urgent')).status.nominatedNodeName);
    await medic.sweepFor(2);
    await runUntilPlaced(stage, 'urgent');
    expect(group.launched).toBe(1);
  });

  for (const reason of ['Schedulable', 'Unschedulable'])
    scenario(
      `a gang gets a node for each pod, and keeps them while they boot, when two pods are called ${reason}`,
      setting(onDemand({ max: 8, idleTimeout: '30s' }), { size: 2, gpuDelay: 3 * MINUTE }),
      async ({ world, medic, group, terminated }) => {
        // No gang scheduler is at hand, so the test writes its verdicts.
        for (const [index, each] of [reason, reason, ...Array(4).fill('Unschedulable')].entries()) {
          const spec = { schedulerName: 'volcano' };
          await world.create(
            'pods',
            aPod({ name: `g${index}`, pool: 'gpu', requests: { 'nvidia.com/gpu': '1' }, spec }),
          );
          const conditions = [{ type: 'PodScheduled', status: 'False', reason: each }];
          await world.patch(`${pathOf('pods', 'default', `g${index}`)}/status`, { status: { conditions } });
        }
        await medic.sweepFor(1);
        expect(group.desired).toBe(6);
        const offersGpu = ({ status }) => status.allocatable['nvidia.com/gpu'] === '1';
        const haveAll = async () => (await world.cluster.list('nodes')).filter(offersGpu).length === 6;
        await medic.sweepUntil('six nodes offer a GPU', haveAll, 8);
        expect([group.launched, terminated()]).toEqual([6, []]);
      },
    );
});
