import { describe, expect } from 'vitest';
import { aPod } from '../../sandbox/cluster/objects.js';
import { failure, ok, pathOf } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { addPods } from '../support/faults.js';
import { addGuardedPod, PROTECTED } from '../support/pods.js';
import { roll } from '../support/rolls.js';
import { scenario } from './scenario.js';

const EVICT = 'create pods/eviction';
const DRAIN = 'node-medic/bad=drain:NoSchedule';
const SURGE = 'node-medic/bad=surge:NoSchedule';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';

describe('draining', () => {
  scenario('evicted-is-not-gone', {}, async ({ world, medic, terminated }) => {
    const { metadata } = await world.addPod({
      name: 'slow',
      node: 'web-1',
      exitTakes: 60 * SECOND,
      spec: { terminationGracePeriodSeconds: 300 },
    });
    await world.addPod({ name: 'agent', node: 'web-1', owner: 'DaemonSet' });
    await world.taint('web-1', DRAIN);
    await medic.reap();
    await world.advance(30 * SECOND);
    await medic.reap();
    expect(terminated()).toEqual([]);
    expect((await world.node('web-1')).metadata.labels).toHaveProperty([EXCLUDED]);
    expect(world.wire.callsTo(EVICT).map(({ input }) => input.deleteOptions.preconditions.uid)).toEqual([metadata.uid]);
    await world.advance(30 * SECOND);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('a quick drain ends within one run', {}, async ({ world, medic, terminated }) => {
    await world.addPod({ name: 'quick', node: 'web-1', exitTakes: 15 * SECOND });
    await world.taint('web-1', 'node-medic/bad=DRAIN:NoSchedule');
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('budget-blocks-forever', {}, async ({ world, medic, terminated }) => {
    const guarded = await addGuardedPod(world, 'db', 'web-1');
    await world.addPod({ name: 'free', node: 'web-1' });
    await world.taint('web-1', DRAIN);
    await medic.sweepFor(3);
    expect([await world.pod('free'), medic.metric('OverdueNodes')]).toEqual([undefined, 0]);

    const before = world.clock.now();
    await medic.reap();
    expect(world.clock.now()).toBe(before);

    await world.advance(13 * MINUTE);
    await medic.sweepFor(2);
    expect(medic.metric('OverdueNodes')).toBe(1);
    const events = await world.eventsOn('web-1');
    expect(events.map((event) => event.split(':')[0])).toEqual(['Draining', 'EvictionRefused', 'DrainTimeout']);
    expect(events[2]).toContain(`default/${guarded} (disruption budget db)`);
    expect(terminated()).toEqual([]);
  });

  scenario(
    'empty nodes pass a stuck drain, one at a time',
    { groups: [{ name: 'web', size: 4 }] },
    async ({ world, medic, terminated, disrupted }) => {
      const guarded = await addGuardedPod(world, 'db', 'web-1');
      await world.addPod({ name: 'busy', node: 'web-4' });
      await world.taint('web-1', DRAIN);
      await medic.reap();
      for (const name of ['web-2', 'web-3', 'web-4']) await world.taint(name, DRAIN);
      await medic.reap();
      expect(terminated()).toEqual(['web-2']);
      await medic.sweepFor(6);
      expect([terminated(), disrupted()]).toEqual([['web-2', 'web-3'], [guarded]]);
    },
  );

  scenario(
    'a node keeps the extra slot when the drain that it overtakes comes unstuck',
    { groups: [{ name: 'web', size: 4 }] },
    async ({ world, medic, terminated }) => {
      const guarded = await addGuardedPod(world, 'db', 'web-1');
      await world.taint('web-1', DRAIN);
      await medic.reap();
      for (const name of ['web-2', 'web-3']) await world.taint(name, DRAIN);
      world.after(2 * SECOND, () => world.finishPod(guarded));
      await medic.reap();
      expect([terminated().toSorted(), await world.statusOf('web-3')]).toEqual([
        ['web-1', 'web-2'],
        expect.stringMatching(/^MaxInFlight/),
      ]);
    },
  );

  scenario(
    'a node keeps the extra slot when a pod arrives late, and drains that pod',
    {},
    async ({ world, medic, disrupted }) => {
      const guarded = await addGuardedPod(world, 'db', 'web-1');
      await world.taint('web-1', DRAIN);
      await medic.reap();
      await world.taint('web-2', DRAIN);
      world.after(2 * SECOND, () => world.create('pods', aPod({ name: 'late', node: 'web-2' })));
      await medic.reap();
      expect(disrupted()).toEqual([guarded, 'late']);
    },
  );

  scenario('each answer to an eviction is handled', {}, async ({ world, medic }) => {
    await addGuardedPod(world, 'db', 'web-1');
    await world.addBudget('db-again', 'db', 0);
    const answers = {
      gone: failure(404, 'not found'),
      reborn: failure(409, 'UID in precondition'),
      ending: failure(403, 'namespace is being terminated', { causes: [{ reason: 'NamespaceTerminating' }] }),
    };
    for (const name of Object.keys(answers)) await world.addPod({ name, node: 'web-1' });
    const isScripted = ({ action, name }) => action === EVICT && answers[name];
    world.wire.intercept(
      isScripted,
      async ({ name }) =>
        (name === 'ending' || (await world.kubelet.removePod(await world.pod(name)))) && answers[name],
      99,
    );
    await world.taint('web-1', DRAIN);
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(
      /more than one disruption budget.*ending \(its namespace is being deleted\)/,
    );

    answers.ending = failure(403, 'RBAC says no');
    await world.advance(MINUTE);
    await expect(medic.reap()).rejects.toThrow(/RBAC says no/);
  });

  for (const [what, ask, takeBack] of [
    [
      'a report is withdrawn',
      ({ world, medic }) => medic.deliver(world.report('web-1', { mode: 'drain' })),
      ({ world, medic }) => medic.deliver(world.report('web-1', {}, 'Node Healthy')),
    ],
    ['a roll is cancelled', (stage) => roll(stage, 'drain', ['web-1']), (stage) => roll(stage, null)],
  ] as const)
    scenario(`evictions stop within one batch when ${what}`, {}, async (stage) => {
      await addPods(stage.world, 'web-1', 25);
      await ask(stage);
      stage.world.wire.intercept(
        EVICT,
        first(() => takeBack(stage)),
      );
      await stage.medic.sweepFor(2);
      expect([stage.disrupted().length, stage.terminated()]).toEqual([10, []]);
    });

  scenario('a sibling that is bound just after the cordon is not taken for a pod that came back', {}, async (stage) => {
    const { world, medic, disrupted, terminated } = stage;
    const addSibling = (name, more = {}) => world.create('pods', aPod({ name, node: 'web-1', ...more }));
    await addSibling('first', { toleratesAll: true });
    world.after(SECOND, () => addSibling('second', { toleratesAll: true }));
    world.after(5 * SECOND, () => addSibling('late'));
    await world.taint('web-1', DRAIN);
    await medic.sweepUntil('the node goes', () => terminated().length === 1);
    expect(disrupted()).toEqual(['first', 'late', 'second']);
  });

  scenario(
    "no eviction rests on the API server's cache, which a queued node's pods are read from",
    {},
    async (stage) => {
      const { world, medic, disrupted } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      const items = [await world.pod('job')];
      await world.patch(pathOf('pods', 'default', 'job'), { metadata: { annotations: PROTECTED } });
      const isFromCache = ({ action, query }) => action === 'list pods' && query.has('resourceVersionMatch');
      world.wire.intercept(isFromCache, () => ok({ metadata: {}, items }), Number.POSITIVE_INFINITY);
      await world.taint('web-1', 'node-medic/bad=drain:PreferNoSchedule');
      await medic.sweepFor(2);
      expect([disrupted(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^PodProtected/)]);
    },
  );

  scenario(
    'untaint-mid-drain',
    { config: { removal: { maxInFlight: 2 } } },
    async ({ world, medic, terminated, disrupted }) => {
      for (let index = 0; index < 25; index++)
        await world.create('pods', aPod({ name: `pod-${index}`, node: 'web-1' }));
      world.wire.intercept(
        EVICT,
        first(() => world.untaint('web-1')),
      );
      await world.taint('web-1', DRAIN);
      await medic.sweepFor(2);
      expect(disrupted()).toHaveLength(10);

      await addGuardedPod(world, 'db', 'web-2');
      await world.patchNode('web-2', { spec: { unschedulable: true } });
      await world.taint('web-2', DRAIN);
      await medic.reap();
      await world.untaint('web-2');
      await medic.reap();
      const nodes = [await world.node('web-1'), await world.node('web-2')];
      expect(nodes.map(({ spec, metadata }) => [spec.unschedulable, metadata.labels[EXCLUDED]])).toEqual([
        [undefined, undefined],
        [true, undefined],
      ]);
      expect([terminated(), (await medic.ledger()).groups]).toEqual([[], {}]);
    },
  );

  scenario('dead-node', {}, async ({ world, medic, terminated }) => {
    await world.addPod({ name: 'stranded', node: 'web-1' });
    await world.killKubelet('web-1');
    await world.taint('web-1', DRAIN);
    await medic.reap();
    const deadline = Date.parse((await world.pod('stranded')).metadata.deletionTimestamp);
    await world.advance(deadline + 40 * SECOND - world.clock.now());
    await medic.reap();
    expect(terminated()).toEqual([]);
    await world.advance(21 * SECOND);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario(
    'force deletes past budgets and protection, with two minutes of grace',
    {},
    async ({ world, medic, terminated }) => {
      await addGuardedPod(world, 'db', 'web-1');
      await world.addPod({
        name: 'precious',
        node: 'web-1',
        annotations: PROTECTED,
        exitTakes: 1e9,
        spec: { terminationGracePeriodSeconds: 3600 },
      });
      await world.taint('web-1', 'node-medic/bad=force:NoSchedule');
      await medic.sweepUntil('it is terminated', () => terminated().length > 0, 4);
      expect(
        world.wire
          .callsTo('delete pods')
          .map(({ input }) => Number(input.gracePeriodSeconds))
          .sort(),
      ).toEqual([120, 30]);
    },
  );

  scenario(
    'timeouts escalate, but never kill a protected pod',
    { config: { removal: { onTimeout: 'escalate', waitTimeout: '5m', drainTimeout: '5m' } } },
    async ({ world, medic, terminated, disrupted }) => {
      const guarded = await addGuardedPod(world, 'db', 'web-1');
      await world.addPod({ name: 'precious', node: 'web-1', annotations: PROTECTED });
      await world.taint('web-1');
      await medic.sweepFor(5);
      expect(disrupted()).toEqual([]);
      await medic.sweepFor(4);
      expect([disrupted(), world.wire.callsTo('delete pods')]).toEqual([[guarded], []]);
      await medic.sweepFor(5);
      expect([await world.pod(guarded), disrupted(), terminated()]).toEqual([undefined, [guarded], []]);
      expect(await world.statusOf('web-1')).toMatch(/^WaitTimeout: .*precious \(cluster-autoscaler/);
    },
  );

  scenario(
    'evictLast pods go once only they remain',
    { config: { removal: { evictLast: [{ matchLabels: { app: 'storage' } }] } } },
    async ({ world, medic, terminated, disrupted }) => {
      await world.addPod({ name: 'storage', node: 'web-1', labels: { app: 'storage' } });
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(2);
      expect(disrupted()).toEqual([]);
      await world.finishPod('job');
      await medic.reap();
      expect([disrupted(), terminated()]).toEqual([['storage'], ['web-1']]);
    },
  );

  scenario('a cancelled surge leaves Standby and says that the group grew', {}, async ({ world, medic, group }) => {
    await world.taint('web-1', SURGE);
    await medic.reap();
    await world.advance(group.standbyTime);
    expect(world.instanceOf('web-1').state).toBe('Standby');
    await world.untaint('web-1');
    await medic.sweepFor(1);
    expect([world.instanceOf('web-1').state, group.desired, await world.statusOf('web-1')]).toEqual([
      'InService',
      4,
      undefined,
    ]);
    expect((await world.eventsOn('web-1')).at(-1)).toMatch(/^Unmarked: .*one node larger/);
  });

  for (const reason of [undefined, 'Forbidden'])
    scenario(`an admission policy that denies an eviction as ${reason ?? 'Invalid'} is quoted`, {}, async (stage) => {
      const { world, medic, terminated } = stage;
      await world.addPod({ name: 'ledger-0', node: 'web-1' });
      const allow = await world.denyEvictions('audit', { pods: 'ledger-', message: 'ask finance first', reason });
      await world.taint('web-1', DRAIN);
      await medic.sweepFor(2);
      expect(await world.statusOf('web-1')).toMatch(/^EvictionRefused: .*ask finance first/);
      await allow();
      await medic.sweepUntil('the node goes', () => terminated().includes('web-1'));
    });

  scenario(
    "a budget that never allows an eviction gets the Deployment's own restart as its first advice",
    {},
    async ({ world, medic }) => {
      await world.addDeployment({ name: 'shop', replicas: 1, maxUnavailable: 0 });
      const [{ spec }] = await world.podsOf('shop');
      await world.taint(spec.nodeName, DRAIN);
      await medic.reap();
      expect(await world.statusOf(spec.nodeName)).toMatch(
        /^EvictionRefused: .*: kubectl rollout restart deployment\/shop --namespace default\. .*--mode force/,
      );
      await world.restart('shop');
      await medic.sweepUntil(
        'the node goes',
        async () => /^Terminat/.test((await world.statusOf(spec.nodeName)) ?? 'Terminated'),
        5,
      );
    },
  );
});
