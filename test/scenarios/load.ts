import { describe, expect } from 'vitest';
import { first, hang } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { addPods, EVICT, hangEvictions, stopwatch, TERMINATE } from '../support/faults.js';
import { scenario } from './scenario.js';

const timed = true as const;
const DRAIN = 'node-medic/bad=drain:NoSchedule';
const quick = (removal = {}) => ({ timed, config: { removal: { quietPeriod: '1s', ...removal } } });

describe('a sweep under load', () => {
  const hangs = {
    evictions: (world) => hangEvictions(world, 'stuck'),
    patches: (world) =>
      world.wire.intercept(({ action, name }) => action === 'patch nodes' && name === 'web-1', hang, 99),
  };
  for (const [what, befall] of Object.entries(hangs)) {
    scenario(`a node whose ${what} hang holds up no other`, quick({ maxInFlight: 2 }), async (context) => {
      const { world, medic, terminated } = context;
      await addPods(world, 'web-1', 60, 'stuck');
      await addPods(world, 'web-2', 1);
      for (const name of ['web-1', 'web-2']) await world.taint(name, DRAIN);
      befall(world);
      const [timesOf, startedAt] = [stopwatch(world), world.clock.now()];
      await medic.reap().catch(() => {});
      expect([terminated(), timesOf(TERMINATE)[0] < 5 * SECOND]).toEqual([['web-2'], true]);
      expect(world.clock.now() - startedAt).toBeLessThan(MINUTE);
      expect((await medic.ledger()).lock).toBeUndefined();
    });
  }

  scenario('an eviction that gets no answer is a refusal, sent once', quick(), async ({ world, medic }) => {
    await addPods(world, 'web-1', 1, 'stuck');
    await world.taint('web-1', DRAIN);
    hangEvictions(world, 'stuck');
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(/^EvictionRefused.*no answer/);
    expect(world.wire.callsTo(EVICT)).toHaveLength(1);
  });

  for (const field of ['annotations', 'labels']) {
    const setting = { ...quick(), timed: { pageOfNodes: 3000 } };
    scenario(`a node whose ${field} change faster than nodes are listed is drained`, setting, async (context) => {
      const { world, medic, terminated } = context;
      await addPods(world, 'web-1', 1);
      await world.taint('web-1', DRAIN);
      const meddle = () => {
        world.after(2 * SECOND, meddle);
        return world.patchNode('web-1', { metadata: { [field]: { beat: String(world.clock.now()) } } });
      };
      await meddle();
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    });
  }

  scenario('an empty node costs one pass to close it, and one to end it', quick(), async (context) => {
    const { world, medic, terminated } = context;
    await world.taint('web-1');
    await medic.reap();
    const actions = world.wire.calls.map(({ action }) => action);
    const passes = actions.slice(0, actions.indexOf(TERMINATE)).filter((action) => action === 'list nodes');
    expect([terminated(), passes.length]).toEqual([['web-1'], 2]);
  });

  scenario('when a remedy falls due, the groups are read beside the pods', quick(), async ({ world, medic }) => {
    await world.taint('web-1');
    const timesOf = stopwatch(world);
    await medic.reap();
    const [, podsReadAt] = timesOf('list pods');
    expect(podsReadAt).toBeGreaterThan(0);
    expect(timesOf('autoscaling:DescribeAutoScalingGroups')[1]).toBe(podsReadAt);
  });

  scenario(
    'a report whose mark cannot be written costs no Describe in each pass',
    quick(),
    async ({ world, medic }) => {
      await medic.deliver(world.report('web-1'));
      world.wire.intercept('patch nodes', hang);
      await medic.reap();
      expect(world.wire.callsTo('autoscaling:DescribeAutoScalingGroups').length).toBeLessThan(8);
    },
  );

  scenario('a conflict rereads the node, not the list', quick(), async ({ world, medic }) => {
    await addPods(world, 'web-1', 1);
    await world.taint('web-1');
    world.wire.intercept(
      'patch nodes',
      first(() => world.patchNode('web-1', { metadata: { labels: { a: 'b' } } })),
    );
    await medic.reap();
    expect([await world.statusOf('web-1'), world.wire.callsTo('list nodes').length]).toEqual([
      expect.stringMatching(/^PodsRunning/),
      1,
    ]);
  });

  scenario(
    'runs that cannot read all waiting nodes go on where the last stopped',
    { timed: { kube: 6000 }, groups: [{ name: 'web', size: 400 }] },
    async ({ world, medic }) => {
      const names = await world.nodeNames();
      for (const name of names) await addPods(world, name, 1).then(() => world.taint(name));
      const listed = () => new Set(world.wire.callsTo('list pods').map(({ query }) => query.get('fieldSelector'))).size;
      await medic.reap();
      expect(listed()).toBeLessThan(names.length);
      expect([medic.metric('SweepSucceeded'), world.bus.published.at(-1)['detail-type']]).toEqual([1, 'Wake']);

      medic.latency.kube = 20;
      await medic.reap();
      for (const name of names) expect(await world.statusOf(name)).toMatch(/^PodsRunning/);

      Object.assign(medic.latency, { kube: 6000 });
      world.wire.calls.length = 0;
      for (let runs = 0; runs < 3; runs++) await medic.reap();
      expect(listed()).toBe(names.length);
    },
  );

  scenario('an accepted eviction that leaves the pod running keeps no run up', quick(), async ({ world, medic }) => {
    await addPods(world, 'web-1', 1);
    await world.taint('web-1', DRAIN);
    world.wire.intercept(EVICT, () => ({ status: 201, body: {} }), 999);
    await medic.reap();
    expect(world.wire.callsTo(EVICT)).toHaveLength(1);
  });

  scenario('a node that gets no emptier is given a rest', quick(), async ({ world, medic }) => {
    await addPods(world, 'web-1', 1);
    await world.taint('web-1', DRAIN);
    const comeBack = async ({ name }, perform) => {
      await addPods(world, 'web-1', 1, name);
      return perform();
    };
    world.wire.intercept(EVICT, comeBack, 999);
    await medic.reap();
    expect(world.wire.callsTo(EVICT).length).toBeLessThanOrEqual(4);
  });

  scenario(
    'nodes that queue for a moment in a brisk drain cost no patch and no Event for it',
    {
      timed,
      config: { removal: { quietPeriod: 0, settleTime: 0 } },
      groups: [{ name: 'web', size: 3, bootTime: 0, shutdownTime: 0 }],
    },
    async ({ world, medic, terminated }) => {
      for (const name of ['web-1', 'web-2', 'web-3']) await world.taint(name, 'node-medic/bad=drain:PreferNoSchedule');
      await medic.reap();
      expect(terminated()).toHaveLength(3);
      expect(await world.eventsOn('web-3')).toEqual([expect.stringMatching(/^Terminated/)]);
    },
  );

  scenario('a pod that takes 30 s to exit costs at most 5 Auto Scaling calls', { timed }, async (context) => {
    const { world, medic, terminated } = context;
    await world.addPod({ name: 'slow', node: 'web-1', exitTakes: 30 * SECOND });
    await world.taint('web-1', DRAIN);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
    expect(world.wire.calls.filter(({ action }) => action.startsWith('autoscaling:')).length).toBeLessThanOrEqual(5);
  });
});

describe('with watch', () => {
  for (const size of [1, 60]) {
    const setting = { ...quick({ watch: true }), groups: [{ name: 'web', size }] };
    scenario(`a job's end on one of ${size} marked nodes is seen at once`, setting, async ({ world, medic }) => {
      for (const name of await world.nodeNames()) await addPods(world, name, 1).then(() => world.taint(name));
      void medic.reap();
      await world.advance(20 * SECOND);
      const timesOf = stopwatch(world);
      await world.finishPod('web-1-0');
      await world.advance(3 * SECOND);
      expect(timesOf(TERMINATE)).toHaveLength(1);
    });
  }

  scenario('a replacement turning Ready is seen at once', quick({ watch: true, settleTime: 0 }), async (context) => {
    const { world, medic, terminated } = context;
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    void medic.reap();
    const isReady = async () =>
      (await world.node('web-4'))?.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    await world.advance(65 * SECOND);
    expect(terminated()).toEqual(['web-1']);
    while (!(await isReady())) await world.advance(SECOND);
    await world.advance(3 * SECOND);
    expect(terminated()).toEqual(['web-1', 'web-2']);
  });
});
