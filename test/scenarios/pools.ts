import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { aWorkload } from '../../sandbox/cluster/objects.js';
import { first, Lost } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import {
  addGpuPod,
  GPU,
  gpuPool,
  nodeOf,
  onDemand as onDemandPool,
  runUntilPlaced,
  setting,
} from '../support/pools.js';
import { scenario } from './scenario.js';

const TEMPLATE = 'k8s.io/cluster-autoscaler/node-template';
const onDemand = onDemandPool();
const exclusive = { ...onDemand, exclusiveBy: 'team' };
const taintsOn = async (world, name) => ((await world.node(name)).spec.taints ?? []).map(({ key }) => key).sort();

describe('pools', () => {
  scenario('pool-recreated', setting({ dedicated: true }), async ({ world, medic, group }) => {
    await addGpuPod(world, 'patient');
    await medic.sweepFor(1);
    world.autoScaling.groups = world.autoScaling.groups.filter((each) => each !== group);
    await medic.sweepFor(1);
    world.autoScaling.addGroup({ name: 'gpu-a', size: 1, allocatable: GPU });
    await runUntilPlaced({ world, medic }, 'patient');
    await world.addPod({ name: 'stranger', spec: { nodeSelector: { 'eks.amazonaws.com/nodegroup': 'gpu-a' } } });
    expect([await nodeOf(world, 'patient'), await nodeOf(world, 'stranger')]).toEqual(['gpu-a-1', undefined]);
  });

  scenario(
    'tags-reach-the-group',
    setting({
      dedicated: true,
      taints: ['nvidia.com/gpu:NoSchedule'],
      labels: { accelerator: 'a10g' },
      tags: { team: 'ml' },
    }),
    async ({ medic, group, groups, writesDuring }) => {
      const propagated = [...group.propagated];
      await medic.sweepFor(1);
      expect(group.tags).toMatchObject({
        team: 'ml',
        [`${TEMPLATE}/taint/node-medic/pool`]: 'gpu:NoSchedule',
        [`${TEMPLATE}/taint/nvidia.com/gpu`]: ':NoSchedule',
        [`${TEMPLATE}/label/accelerator`]: 'a10g',
      });
      expect(group.nodegroup.taints.map(({ effect }) => effect)).toEqual(['NO_SCHEDULE', 'NO_SCHEDULE']);
      expect([group.propagated, groups[1].nodegroup.taints]).toEqual([propagated, []]);
      expect(await writesDuring(() => medic.sweep())).toEqual([]);
    },
  );

  scenario('group-is-busy', setting({ dedicated: true }), async ({ world, medic, group }) => {
    world.wire.intercept('eks:UpdateNodegroupConfig', () =>
      Promise.reject(new AwsError('ResourceInUseException', 'currently not in Active State', 409)),
    );
    await medic.sweep();
    expect([group.nodegroup.taints, medic.metric('PoolSweepSucceeded')]).toEqual([[], 1]);
    await medic.sweepFor(1);
    expect(group.nodegroup.taints).toHaveLength(1);
  });

  scenario(
    'taint-only-change',
    setting(
      { taints: ['old=1:NoSchedule'], labels: { kept: 'yes' } },
      { size: 1, taints: [{ key: 'theirs', effect: 'NO_SCHEDULE' }] },
    ),
    async ({ world, medic, group, writesDuring }) => {
      await medic.sweep();
      group.desired = 2;
      await medic.sweepFor(2);
      await world.reconfigure(gpuPool({ taints: ['new=1:NoSchedule'], labels: { kept: 'yes' } }));
      await medic.sweepFor(1);
      for (const name of ['gpu-a-1', 'gpu-a-2']) expect(await taintsOn(world, name)).toEqual(['new', 'theirs']);
      expect(group.nodegroup.taints.map(({ key }) => key)).toEqual(['theirs', 'new']);
      expect(Object.keys(group.tags).filter((key) => key.includes('/taint/'))).toEqual([`${TEMPLATE}/taint/new`]);
      expect(world.wire.callsTo('eks:UpdateNodegroupConfig').at(-1).input.labels).toBeUndefined();
      expect(await writesDuring(() => medic.sweepFor(2))).toEqual([]);
    },
  );

  scenario(
    'what a pool applied is taken back when it no longer matches, even with the ledger lost',
    setting({ dedicated: true }, { size: 1 }),
    async ({ world, medic, group }) => {
      await medic.sweepFor(1);
      await world.deleteLedger('pools');
      await world.reconfigure(gpuPool({ dedicated: true, match: { name: 'other' } }));
      await medic.sweepFor(1);
      expect([await taintsOn(world, 'gpu-a-1'), group.nodegroup.taints, group.nodegroup.labels]).toEqual([[], [], {}]);
      expect(Object.keys(group.tags).filter((key) => key.startsWith(TEMPLATE))).toEqual([]);
    },
  );

  scenario(
    "a self-managed group's new node is tainted on sight",
    setting({ dedicated: true }, { managed: false }),
    async ({ world, medic, group }) => {
      group.desired = 1;
      await medic.tendPools();
      expect(await taintsOn(world, 'gpu-a-1')).toEqual(['node-medic/pool', 'node.kubernetes.io/not-ready']);
    },
  );

  scenario(
    'the last untainted group is not tainted',
    setting({ dedicated: true, match: { name: '*' } }, { size: 1 }),
    async ({ world, medic }) => {
      await medic.sweepFor(3);
      expect([await taintsOn(world, 'gpu-a-1'), await taintsOn(world, 'web-1')]).toEqual([['node-medic/pool'], []]);
      expect(world.bus.published.filter(({ detail }) => detail.reason === 'LastUntaintedGroup')).toHaveLength(1);
    },
  );

  scenario(
    'NoExecute waits for an occupied node, and a DaemonSet that is kept off is named',
    setting({ taints: ['only=gpu:NoExecute'] }, { size: 2 }),
    async ({ world, medic, group }) => {
      await world.create('daemonsets', aWorkload({ name: 'device-plugin', namespace: 'kube-system' }));
      await world.addPod({ name: 'job', node: 'gpu-a-1' });
      await medic.sweepFor(1);
      expect([await taintsOn(world, 'gpu-a-1'), await taintsOn(world, 'gpu-a-2'), group.nodegroup.taints]).toEqual([
        [],
        ['only'],
        [],
      ]);
      expect(world.bus.published[0].detail.message).toContain('kube-system/device-plugin');
      await world.finishPod('job');
      await medic.sweepFor(1);
      expect([await taintsOn(world, 'gpu-a-1'), group.nodegroup.taints.length]).toEqual([['only'], 1]);
    },
  );

  scenario(
    'NoExecute is put back on a node whose pods all tolerate it for good',
    setting({ taints: ['only=gpu:NoExecute'] }, { size: 2 }),
    async ({ world, medic }) => {
      const tolerating = (more?) => ({
        tolerations: [{ key: 'only', operator: 'Exists', effect: 'NoExecute', ...more }],
      });
      await world.addPod({ name: 'stays', node: 'gpu-a-1', spec: tolerating() });
      await world.addPod({ name: 'would-go', node: 'gpu-a-2', spec: tolerating({ tolerationSeconds: 60 }) });
      await medic.sweepFor(1);
      expect([await taintsOn(world, 'gpu-a-1'), await taintsOn(world, 'gpu-a-2')]).toEqual([['only'], []]);
    },
  );

  scenario(
    'a pool in dry run reports drift once and changes nothing',
    setting({ ...onDemand, dryRun: true }, { size: 1 }),
    async ({ world, medic, writesDuring }) => {
      await addGpuPod(world, 'wants');
      expect(await writesDuring(() => medic.sweepFor(12))).toEqual([]);
      expect(world.bus.published.map(({ detail }) => detail.reason)).toEqual(['Drift']);
    },
  );

  scenario(
    'with only dry-run pools left, what a removed pool put on is drift',
    setting({ tags: { a: 'b' } }),
    async (stage) => {
      const { world, medic, writesDuring } = stage;
      await medic.sweep();
      await world.reconfigure({ pools: [{ name: 'other', match: { name: 'web' }, dryRun: true }] });
      expect(await writesDuring(() => medic.sweep())).toEqual([]);
      expect(world.bus.published.at(-1).detail).toMatchObject({
        reason: 'Drift',
        message: expect.stringContaining('remove tag a'),
      });
    },
  );

  scenario('redeploy-keeps-size', setting(onDemand), async ({ world, medic, group }) => {
    const pods = ['a', 'b', 'c', 'd'];
    for (const name of [...pods, 'one-too-many']) await addGpuPod(world, name);
    await medic.sweep();
    expect(group.desired).toBe(1);
    await medic.sweepUntil('the pool is full', () => group.instances.length === 4, 5);
    await medic.sweepFor(2);
    await world.reconfigure(gpuPool({ ...onDemand, labels: { version: 'two' } }));
    await medic.sweepFor(2);
    expect([group.desired, group.launched]).toEqual([4, 4]);
    expect((await Promise.all([...pods, 'one-too-many'].map(world.eventsOn, world))).flat()).toContainEqual(
      expect.stringMatching(/^AtMaximum/),
    );
  });

  scenario(
    'bad-taint-is-no-template',
    setting({ ...onDemand, removal: { shrink: true } }, { size: 1 }),
    async ({ world, medic, group }) => {
      await world.taint('gpu-a-1');
      await medic.sweepFor(2);
      expect(group.instances).toEqual([]);
      await addGpuPod(world, 'next');
      await runUntilPlaced({ world, medic }, 'next');
      expect(JSON.stringify([group.tags, group.nodegroup])).not.toContain('bad');
    },
  );

  scenario('slow-image-pull', setting(onDemand), async ({ world, medic, group, terminations }) => {
    await addGpuPod(world, 'puller', { startsAfter: 20 * MINUTE });
    await runUntilPlaced({ world, medic }, 'puller');
    await medic.sweepFor(19);
    expect([await taintsOn(world, 'gpu-a-1'), terminations()]).toEqual([['node-medic/pool'], []]);
    await world.finishPod('puller');
    await medic.sweepUntil('the pool is back at zero', () => group.instances.length === 0, 14);
    expect([group.desired, group.launched]).toEqual([0, 1]);
  });

  scenario(
    'an idle node is released when a pod waits, and the pool stays at its minimum',
    setting({ dedicated: true, onDemand: { min: 1, max: 4, idleTimeout: '1m' } }, { size: 3 }),
    async ({ world, medic, group, terminated }) => {
      await medic.tendPools();
      await world.advance(2 * MINUTE);
      await medic.tendPools();
      for (const name of ['a', 'b']) await addGpuPod(world, name);
      await runUntilPlaced({ world, medic }, 'a', 'b');
      expect([terminated().length, group.launched]).toEqual([1, 3]);
      for (const name of ['a', 'b']) await world.finishPod(name);
      await medic.sweepFor(8);
      expect([group.desired, group.instances.length, group.launched]).toEqual([1, 1, 3]);
    },
  );

  scenario(
    'a pod that could never run there scales nothing and is told why',
    setting({ ...onDemand, namespaces: ['default'] }, { size: 1 }),
    async ({ world, medic, group }) => {
      await world.addNamespace('outsiders');
      await world.addPod({ name: 'agent', node: 'gpu-a-1', owner: 'DaemonSet', requests: { cpu: '1' } });
      await medic.sweep();
      await world.addPod({ name: 'huge', pool: 'gpu', requests: { cpu: '4' } });
      await addGpuPod(world, 'picky', { spec: { nodeSelector: { 'node-medic/pool': 'gpu', disk: 'nvme' } } });
      await addGpuPod(world, 'outsider', { namespace: 'outsiders' });
      await medic.sweepFor(3);
      expect(group.desired).toBe(1);
      expect(await Promise.all(['huge', 'picky', 'outsider'].map(world.eventsOn, world))).toEqual([
        [expect.stringMatching(/^NeverFits: .*more cpu/)],
        [expect.stringMatching(/^NeverFits: .*selector/)],
        [expect.stringMatching(/^NamespaceNotAllowed/)],
      ]);
    },
  );

  scenario(
    "a group that can't launch is not asked for more, and its pods are told why",
    setting(onDemand, { size: 1 }),
    async ({ world, medic, group }) => {
      await medic.sweep();
      group.launchError = 'We currently do not have sufficient g5.xlarge capacity';
      await addGpuPod(world, 'a');
      await runUntilPlaced({ world, medic }, 'a');
      await addGpuPod(world, 'b');
      await medic.sweepFor(1);
      await addGpuPod(world, 'c');
      await medic.sweepFor(3);
      expect([group.desired, await world.eventsOn('c')]).toEqual([
        2,
        [expect.stringMatching(/^CannotLaunch: .*sufficient g5.xlarge/)],
      ]);
      group.launchError = undefined;
      await runUntilPlaced({ world, medic }, 'b', 'c');
    },
  );

  scenario('two-workloads', setting(exclusive), async ({ world, medic, group }) => {
    const addFor = (name, team) => world.addPod({ name, pool: 'gpu', labels: { team }, requests: { cpu: '1' } });
    for (const [name, team] of [
      ['a1', 'a'],
      ['a2', 'a'],
      ['b1', 'b'],
    ])
      await addFor(name, team);
    await world.addPod({ name: 'nameless', pool: 'gpu' });
    await runUntilPlaced({ world, medic }, 'a1', 'a2', 'b1');
    const [nodeOfA, nodeOfB] = [await nodeOf(world, 'a1'), await nodeOf(world, 'b1')];
    expect([await nodeOf(world, 'a2'), nodeOfB === nodeOfA, await nodeOf(world, 'nameless')]).toEqual([
      nodeOfA,
      false,
      undefined,
    ]);
    expect(await world.eventsOn('nameless')).toEqual([expect.stringMatching(/^NoWorkloadLabel/)]);

    for (const name of ['a1', 'a2']) await world.finishPod(name);
    await addFor('c1', 'c');
    await medic.tendPools();
    await world.until('c1 runs', () => nodeOf(world, 'c1'));
    expect([await nodeOf(world, 'c1'), group.launched]).toEqual([nodeOfA, 2]);
  });

  for (const slowCall of ['list nodes', 'patch nodes']) {
    scenario(`a slow ${slowCall} does not shorten the time between claims`, setting(exclusive), async (stage) => {
      const { world, medic } = stage;
      await world.addPod({ name: 'a', pool: 'gpu', labels: { team: 'a' } });
      await runUntilPlaced(stage, 'a');
      const node = await nodeOf(world, 'a');
      await world.finishPod('a');
      await world.addPod({ name: 'b', pool: 'gpu', labels: { team: 'b' } });
      world.wire.intercept(
        slowCall,
        first(() => world.advance(9 * SECOND)),
      );
      let claimSoonAfter;
      world.after(11 * SECOND, async () => {
        claimSoonAfter = (await world.taintOn(node, 'node-medic/workload')).value;
      });
      await medic.tendPools();
      await world.until('b runs', () => nodeOf(world, 'b'));
      expect([claimSoonAfter, await nodeOf(world, 'b')]).toEqual(['unclaimed', node]);
    });
  }

  scenario('a stalled write whose reply is lost leaves a whole quiet period', setting(exclusive), async (stage) => {
    const { world, medic } = stage;
    await world.addPod({ name: 'a', pool: 'gpu', labels: { team: 'a' } });
    await runUntilPlaced(stage, 'a');
    await world.finishPod('a');
    await world.addPod({ name: 'b', pool: 'gpu', labels: { team: 'b' } });
    const landedAt = [];
    const noteLanding = async (_call, perform) => {
      const isFirst = landedAt.length === 0;
      if (isFirst) await world.advance(8 * SECOND);
      const reply = await perform();
      landedAt.push(world.clock.now());
      if (isFirst) throw new Lost();
      return reply;
    };
    world.wire.intercept(({ action, input }) => action === 'patch nodes' && input.spec?.taints, noteLanding, 2);
    await medic.tendPools();
    await runUntilPlaced(stage, 'b');
    expect(landedAt[1] - landedAt[0]).toBeGreaterThanOrEqual(10 * SECOND);
  });
});
