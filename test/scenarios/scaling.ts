import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { mark } from '../support/marks.js';
import {
  addGpuPod,
  GPU,
  nodeOf,
  nodesOf,
  onDemand,
  published,
  RESIZE,
  runUntilPlaced,
  setting,
  standing,
  sweepEvery,
} from '../support/pools.js';
import { scenario } from './scenario.js';

const exclusive = (limits?) => ({ ...onDemand(limits), exclusiveBy: 'team' });
const lastEvent = async (world, name) => (await world.eventsOn(name)).at(-1);
const denied = () => Promise.reject(new AwsError('AccessDenied', 'not by this role', 403));
const asksByAffinity = (...values) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: 'node-medic/pool', operator: 'In', values }] }],
      },
    },
  },
});

describe('a pool publishes what happened', () => {
  scenario('a denied launch is a failure everywhere, and is asked for again', setting(onDemand()), async (stage) => {
    const { world, medic } = stage;
    await medic.sweepFor(1);
    await addGpuPod(world, 'a');
    world.wire.intercept(RESIZE, denied, 2);
    for (const _ of [1, 2]) await expect(medic.tendPools()).rejects.toThrow('not by this role');
    expect(published(world)).toEqual(['Updated', 'PodsUpdated', 'CannotLaunch']);
    expect([await standing(world), medic.metric('CannotLaunchPools'), medic.metric('WaitingPods')]).toEqual([
      ['CannotLaunch'],
      1,
      1,
    ]);
    expect(await world.eventsOn('a')).toEqual([expect.stringMatching(/^CannotLaunch: .*not by this role/)]);
    await runUntilPlaced(stage, 'a');
    await medic.tendPools();
    expect([await standing(world), medic.metric('CannotLaunchPools'), medic.metric('PoolNodes')]).toEqual([
      ['InSync'],
      0,
      1,
    ]);
  });

  scenario('a denied tag is no update', setting({ tags: { a: 'b' } }), async ({ world, medic }) => {
    world.wire.intercept('autoscaling:CreateOrUpdateTags', denied);
    await expect(medic.tendPools()).rejects.toThrow('not by this role');
    expect([published(world), await standing(world)]).toEqual([['CallFailed'], ['CallFailed']]);
  });

  scenario('a node that refuses its claim is passed over', setting(exclusive(), { size: 2 }), async (stage) => {
    const { world, medic } = stage;
    await medic.sweepFor(1);
    world.wire.intercept(
      ({ action, name }) => action === 'patch nodes' && name === 'gpu-a-1',
      () => failure(403, 'Forbidden', 'no'),
      Infinity,
    );
    await addGpuPod(world, 'a', { labels: { team: 'a' } });
    await expect(medic.tendPools()).rejects.toThrow('nodes/gpu-a-1 answered 403');
    expect(published(world)).not.toContain('Claimed');
    await runUntilPlaced(stage, 'a');
    expect(await nodeOf(world, 'a')).toBe('gpu-a-2');
  });

  scenario(
    'a rewritten tag keeps reaching new instances',
    setting({ tags: { team: 'new' } }, { tags: { team: 'old' } }),
    async ({ medic, group }) => {
      await medic.tendPools();
      expect([group.tags.team, group.propagated.includes('team')]).toEqual(['new', true]);
    },
  );
});

describe("a pool's memory of a node's size", () => {
  scenario(
    'does not keep it at zero after a node that showed no GPU',
    setting(onDemand(), { gpuDelay: Infinity }),
    async (stage) => {
      const { world, medic, group } = stage;
      await addGpuPod(world, 'a');
      await sweepEvery(stage, 2, 5);
      expect([group.launched, await standing(world)]).toEqual([1, ['AwaitingNode']]);
      await medic.sweepUntil('the node has idled away', () => group.instances.length === 0, 6);
      expect([group.launched, await standing(world)]).toEqual([1, ['NeverFits']]);
      group.gpuDelay = 90 * SECOND;
      await world.advance(10 * MINUTE);
      await runUntilPlaced(stage, 'a');
      expect(group.launched).toBe(2);
    },
  );

  scenario(
    'waits for a slow GPU past a short idle timeout',
    setting(onDemand({ idleTimeout: '1m' }), { gpuDelay: 5 * MINUTE }),
    async (stage) => {
      await addGpuPod(stage.world, 'a');
      await runUntilPlaced(stage, 'a');
      expect(stage.group.launched).toBe(1);
    },
  );

  for (const followsLatest of [false, true]) {
    const template = followsLatest ? '$Latest' : 'a numbered version';
    scenario(
      `gives way when ${template} grows while an old node lives`,
      setting(onDemand(), { size: 1, followsLatest }),
      async (stage) => {
        const { world, medic, group } = stage;
        await addGpuPod(world, 'old');
        await runUntilPlaced(stage, 'old');
        await medic.sweepFor(1);
        world.autoScaling.newTemplateVersion(group, { allocatable: { ...GPU, cpu: '16' } });
        await world.addPod({ name: 'big', pool: 'gpu', requests: { cpu: '12' } });
        await runUntilPlaced(stage, 'big');
        expect(group.launched).toBe(2);
      },
    );
  }

  scenario(
    'is tested less and less often for a pod that never fits',
    setting(onDemand(), { followsLatest: true }),
    async (stage) => {
      await stage.world.addPod({ name: 'huge', pool: 'gpu', requests: { cpu: '64' } });
      await sweepEvery(stage, 5, 18);
      expect(stage.group.launched).toBeGreaterThan(1);
      expect(stage.group.launched).toBeLessThan(5);
    },
  );
});

describe('a waiting pod', () => {
  scenario(
    'whose volume claim is missing keeps no node, and is told',
    setting(exclusive({ max: 1 }), { size: 1 }),
    async (stage) => {
      const { world, medic, group } = stage;
      await addGpuPod(world, 'typo', { volume: 'dta', labels: { team: 'a' } });
      await addGpuPod(world, 'other', { labels: { team: 'b' } });
      await runUntilPlaced(stage, 'other');
      await world.finishPod('other');
      await sweepEvery(stage, 11, 2);
      await medic.sweepFor(2);
      expect([group.desired, group.launched, await standing(world)]).toEqual([0, 1, ['Unschedulable']]);
      expect(await lastEvent(world, 'typo')).toMatch(/^Unschedulable: The volume claim dta does not exist/);
    },
  );

  scenario('may ask by node affinity, and is told of a misspelt pool', setting(onDemand()), async (stage) => {
    const { world } = stage;
    await world.addPod({ name: 'a', spec: asksByAffinity('none', 'gpu') });
    await world.addPod({ name: 'typo', pool: 'gup' });
    await runUntilPlaced(stage, 'a');
    expect(await world.eventsOn('typo')).toEqual(['UnknownPool: There is no pool named gup. The pools are: gpu.']);
  });

  scenario('is told that its pool does not grow', setting({ dedicated: true }), async ({ world, medic }) => {
    await addGpuPod(world, 'a');
    await medic.sweepFor(2);
    expect([await lastEvent(world, 'a'), await standing(world)]).toEqual([
      expect.stringMatching(/^NoRoom/),
      ['NoRoom'],
    ]);
  });

  scenario(
    'is seen at once with onDemand.watch',
    { ...setting(onDemand({ watch: true })), timed: true },
    async ({ world, medic, group }) => {
      let sizeSoonAfter;
      world.after(20 * SECOND, () => addGpuPod(world, 'a'));
      world.after(22 * SECOND, () => {
        sizeSoonAfter = group.desired;
      });
      await medic.tendPools();
      expect(sizeSoonAfter).toBe(1);
    },
  );
});

describe('workloads', () => {
  const addJob = async (world, team, size, more = {}) => {
    const names = Array.from({ length: size }, (_, index) => `${team}${index}`);
    for (const name of names) await addGpuPod(world, name, { labels: { team }, ...more });
    return names;
  };

  scenario('run one after the other when the pool cannot hold both', setting(exclusive()), async (stage) => {
    const { world, medic, group } = stage;
    const [a, b] = [await addJob(world, 'a', 3), await addJob(world, 'b', 3)];
    await runUntilPlaced(stage, ...a);
    const [small] = await addJob(world, 'c', 1);
    await medic.sweepFor(4);
    expect([(await nodesOf(world, [...b, small])).filter(Boolean), group.launched]).toEqual([[], 3]);
    expect([await lastEvent(world, 'b0'), await lastEvent(world, small)]).toEqual([
      expect.stringMatching(/^AtMaximum/),
      expect.stringMatching(/^Queued/),
    ]);
    expect((await world.node('gpu-a-1')).metadata.labels['node-medic/claim']).toBe('a.default');
    for (const name of a) await world.finishPod(name);
    await runUntilPlaced(stage, ...b, small);
    expect(group.launched).toBe(4);
  });

  scenario('that could never be whole take what there is', setting(exclusive({ max: 2 })), async (stage) => {
    const pods = await addJob(stage.world, 'a', 5);
    await stage.medic.sweepUntil(
      'two run',
      async () => (await nodesOf(stage.world, pods)).filter(Boolean).length === 2,
      10,
    );
    expect(stage.group.launched).toBe(2);
  });

  scenario('are served by priority before age', setting(exclusive({ max: 1 })), async (stage) => {
    const { world } = stage;
    await world.addPriorityClass('urgent', 1000);
    await addJob(world, 'a', 1);
    await world.advance(MINUTE);
    await addJob(world, 'b', 1, { priorityClass: 'urgent' });
    await runUntilPlaced(stage, 'b0');
    expect(await nodeOf(world, 'a0')).toBeUndefined();
  });

  scenario(
    "go idle by the first sweep after the timeout, counted from the pod's end",
    setting(exclusive({ idleTimeout: '15s' })),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await addJob(world, 'a', 1);
      await runUntilPlaced(stage, 'a0');
      await medic.sweep();
      await world.advance(10 * SECOND);
      await world.finishPod('a0');
      await world.advance(20 * SECOND);
      const startedAt = world.clock.now();
      await medic.tendPools();
      expect([await world.taintOn('gpu-a-1', 'node-medic/idle'), world.clock.now() - startedAt < 5 * SECOND]).toEqual([
        expect.anything(),
        true,
      ]);
      await medic.reap();
      expect(terminated()).toEqual(['gpu-a-1']);
    },
  );
});

describe('a pool of several groups', () => {
  const preferring = (limits?) => ({ ...onDemand(limits), prefer: ['gpu-b', 'gpu-*'] });
  const sizes = (groups) => groups.slice(0, 2).map(({ desired }) => desired);

  scenario(
    'tells its pods that it needs prefer',
    setting(onDemand(), {}, { name: 'gpu-b' }),
    async ({ world, medic, groups }) => {
      await addGpuPod(world, 'a');
      await medic.sweepFor(1);
      expect([sizes(groups), await lastEvent(world, 'a')]).toEqual([
        [0, 0],
        expect.stringMatching(/^SeveralGroups: .*prefer/),
      ]);
    },
  );

  scenario(
    'fills them in order, within the limits of the whole pool',
    setting(preferring({ min: 1, max: 3 }), {}, { name: 'gpu-b', max: 2 }),
    async (stage) => {
      const { world, medic, groups } = stage;
      const pods = ['a', 'b', 'c', 'd'];
      for (const name of pods) await addGpuPod(world, name);
      await medic.sweepUntil('three run', async () => (await nodesOf(world, pods)).filter(Boolean).length === 3, 12);
      await medic.sweepFor(1);
      expect(sizes(groups)).toEqual([1, 2]);
      for (const name of pods)
        await world.call('DELETE', `/api/v1/namespaces/default/pods/${name}`, { gracePeriodSeconds: 0 });
      await sweepEvery(stage, 11, 2);
      await medic.sweepFor(3);
      expect([sizes(groups), published(world).includes('NodeNeeded')]).toEqual([[0, 1], false]);
    },
  );

  scenario(
    'takes the next when launches fail, and takes back the failed one',
    setting(preferring({ max: 1 }), {}, { name: 'gpu-b', launchError: 'no Spot capacity' }),
    async (stage) => {
      await addGpuPod(stage.world, 'a');
      await runUntilPlaced(stage, 'a');
      expect([sizes(stage.groups), stage.medic.metric('CannotLaunchPools')]).toEqual([[1, 0], 0]);
    },
  );

  scenario(
    'takes the next when one may not be resized',
    setting(preferring(), {}, { name: 'gpu-b' }),
    async (stage) => {
      const { world, medic, groups } = stage;
      await addGpuPod(world, 'a');
      world.wire.intercept(RESIZE, denied);
      await expect(medic.tendPools()).rejects.toThrow('not by this role');
      await runUntilPlaced(stage, 'a');
      expect(sizes(groups)).toEqual([1, 0]);
    },
  );

  const small = { name: 'gpu-b', size: 1, followsLatest: true, allocatable: { cpu: '1', pods: '10' } };
  scenario(
    'takes one that is known to fit before one that may have changed',
    setting(preferring(), { size: 1 }, small),
    async ({ world, medic, groups }) => {
      await medic.sweepFor(1);
      for (const name of ['a', 'b']) await world.addPod({ name, pool: 'gpu', requests: { cpu: '4' } });
      await medic.sweepFor(1);
      expect(sizes(groups)).toEqual([2, 1]);
    },
  );

  const zonal = setting(preferring(), { zones: ['us-east-1a'] }, { name: 'gpu-b', zones: ['us-east-1b'], size: 1 });

  scenario("launches in the zone of the pod's volume", zonal, async (stage) => {
    await stage.world.addVolume('data-a', { zone: 'us-east-1a' });
    await addGpuPod(stage.world, 'a', { volume: 'data-a' });
    await stage.medic.sweepFor(1);
    expect(sizes(stage.groups)).toEqual([1, 1]);
  });

  scenario('grows elsewhere under a zonal shift', zonal, async (stage) => {
    const { world } = stage;
    await world.taint('gpu-b-1', 'eks-arc-zonal-shift/impaired-zone:NoSchedule');
    await world.patchNode('gpu-b-1', { spec: { unschedulable: true } });
    await addGpuPod(world, 'a');
    await runUntilPlaced(stage, 'a');
    expect(sizes(stage.groups)).toEqual([1, 1]);
  });
});

describe('an on-demand node with only a pod of evictLast', () => {
  const removal = { evictLast: [{ matchLabels: { app: 'agent' } }] };
  const idling = setting({ ...onDemand({ idleTimeout: '1m' }), removal }, { size: 1 });
  const agent = { name: 'agent', owner: 'ReplicaSet', labels: { app: 'agent' } };

  scenario('idles away', idling, async ({ world, medic, group, disrupted }) => {
    await world.addPod({ ...agent, node: 'gpu-a-1' });
    await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 5);
    expect([disrupted(), published(world).filter((reason) => reason === 'NodeIdle')]).toEqual([
      ['agent'],
      ['NodeIdle'],
    ]);
  });

  const keepers = {
    'is protected': { node: 'gpu-a-1', annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
    'asks for the pool, and so would only launch another node': { pool: 'gpu' },
  };
  for (const [what, more] of Object.entries(keepers))
    scenario(`stays if the pod ${what}`, idling, async ({ world, medic }) => {
      await world.addPod({ ...agent, ...more });
      await medic.sweepFor(4);
      expect([await nodeOf(world, 'agent'), published(world).includes('NodeIdle')]).toEqual(['gpu-a-1', false]);
    });
});

describe('an on-demand group', () => {
  scenario(
    "learns nothing from a zonal shift's taint",
    setting(onDemand(), { size: 2 }),
    async ({ world, medic, group }) => {
      await world.advance(11 * MINUTE);
      for (const name of ['gpu-a-1', 'gpu-a-2']) {
        await world.taint(name, 'eks-arc-zonal-shift/impaired-zone:NoSchedule');
        await world.patchNode(name, { spec: { unschedulable: true } });
      }
      await addGpuPod(world, 'a');
      await medic.sweepFor(1);
      expect(group.desired).toBe(3);
    },
  );

  scenario(
    'with weights is held with a reason',
    setting(onDemand({ idleTimeout: '1m' }), { size: 1, weight: 8 }),
    async ({ world, medic, group }) => {
      await medic.sweepFor(3);
      for (const name of ['a', 'b']) await addGpuPod(world, name);
      await medic.sweepFor(3);
      expect([group.desired, group.launched, await standing(world)]).toEqual([8, 1, ['WeightedGroup']]);
    },
  );

  for (const annotation of [
    'node-medic/protect',
    'cluster-autoscaler.kubernetes.io/scale-down-disabled',
    'karpenter.sh/do-not-disrupt',
  ]) {
    scenario(
      `never calls a node with ${annotation} idle`,
      setting(onDemand({ idleTimeout: '1m' }), { size: 1 }),
      async ({ world, medic }) => {
        await world.patchNode('gpu-a-1', { metadata: { annotations: { [annotation]: 'true' } } });
        await medic.sweepFor(4);
        expect(published(world)).toEqual(['Updated']);
      },
    );
  }

  const pool = { name: 'gpu', match: { name: 'gpu' }, onDemand: { max: 2, idleTimeout: '10m' } };
  scenario(
    "a job on a marked node restarts the node's idle timeout",
    {
      config: { pools: [pool] },
      groups: [
        { name: 'web', size: 1 },
        { name: 'gpu', size: 1 },
      ],
    },
    async ({ world, medic, terminated }) => {
      await medic.sweep();
      await world.addPod({ name: 'job', node: 'gpu-1' });
      await world.taint('gpu-1', mark('wait', 'PreferNoSchedule'));
      await medic.sweepFor(11);
      await world.untaint('gpu-1');
      await world.kubelet.removePod(await world.pod('job'));
      await medic.sweepFor(9);
      expect(terminated()).toEqual([]);
      await medic.sweepUntil('it idles away', () => terminated().length > 0, 4);
    },
  );
});

describe('an idle node with a report', () => {
  const pools = [{ name: 'web', match: { name: 'web' }, onDemand: { max: 3, idleTimeout: '1m' } }];
  const config = { pools, removal: { gates: [{ name: 'approval', at: 'beforeRemedy' }] } };
  scenario('loses the report when someone takes its mark off', { config }, async ({ world, medic }) => {
    const taints = async () => (await world.node('web-1')).spec.taints.map(({ key }) => key);
    await medic.pause('web');
    await medic.sweepFor(4);
    await medic.deliver(world.report('web-1'));
    await medic.resume('web');
    await medic.sweepFor(1);
    expect(await taints()).toEqual(expect.arrayContaining(['node-medic/idle', 'node-medic/bad']));
    await world.api.editTaints('web-1', (all) => all.filter(({ key }) => key !== 'node-medic/bad'));
    await medic.reap();
    expect(await world.eventsOn('web-1')).toContainEqual(expect.stringMatching(/^Unmarked/));
    expect(await taints()).not.toContain('node-medic/bad');
  });
});
