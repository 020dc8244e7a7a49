import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { aNode, anEvent, aPod } from '../../sandbox/cluster/objects.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { first, loseReply, loseRequest } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { stopwatch } from '../support/faults.js';
import { scenario } from './scenario.js';

const TERMINATE = 'autoscaling:TerminateInstanceInAutoScalingGroup';
const shrinking = { config: { removal: { shrink: true } } };
const refuse = (code, status?) => () => Promise.reject(new AwsError(code, 'refused', status));

describe('removal', () => {
  scenario('jobs-finish-first', {}, async ({ world, medic, terminated, disrupted }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    for (let index = 0; index < 50; index++)
      await world.create('pods', aPod({ name: `queued-${index}`, requests: { cpu: '64' } }));
    await world.taint('web-1');
    await medic.sweepFor(3);
    expect(await world.eventsOn('web-1')).toEqual([expect.stringMatching(/^PodsRunning: .*default\/job/)]);
    expect((await world.node('web-1')).spec.unschedulable).toBe(true);
    expect(terminated()).toEqual([]);

    await world.finishPod('job');
    await medic.sweepFor(3);
    expect(await world.nodeNames()).toEqual(['web-2', 'web-3', 'web-4']);
    expect(disrupted()).toEqual([]);
    expect(world.bus.published.flatMap(({ detail }) => detail.reason ?? [])).toEqual([
      'PodsRunning',
      'Empty',
      'Terminated',
    ]);
    expect(new Set(world.wire.callsTo('list pods').map(({ query }) => query.get('fieldSelector')))).toEqual(
      new Set(['spec.nodeName=web-1']),
    );
  });

  scenario('broken-storage', {}, async ({ world, medic, terminated }) => {
    await world.addPod({ name: 'stuck', node: 'web-1', failsWith: 'FailedMount' });
    await world.taint('web-1');
    await world.advance(4 * MINUTE);
    await medic.reap();
    expect(terminated()).toEqual([]);
    await world.advance(2 * MINUTE);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('late-pod', {}, async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    world.after(2 * SECOND, () => world.create('pods', aPod({ name: 'late', node: 'web-1' })));
    await medic.reap();
    expect(terminated()).toEqual([]);
    expect(await world.statusOf('web-1')).toMatch(/^PodsRunning: .*default\/late/);
    expect((await medic.ledger()).groups).toEqual({});
  });

  for (const slowCall of ['list nodes', 'patch nodes']) {
    scenario(`a slow ${slowCall} does not shorten the quiet period`, {}, async ({ world, medic, terminated }) => {
      await world.taint('web-1');
      world.wire.intercept(
        slowCall,
        first(() => world.advance(9 * SECOND)),
      );
      world.after(11 * SECOND, () => world.create('pods', aPod({ name: 'late', node: 'web-1' })));
      await medic.reap();
      expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^PodsRunning/)]);
    });
  }

  scenario(
    'a pod that arrives after the last plan is seen by the last look',
    { config: { removal: { quietPeriod: 0 } } },
    async ({ world, medic, terminated }) => {
      await world.taint('web-1');
      world.wire.intercept(
        'patch nodes',
        first(() => world.addPod({ name: 'late', node: 'web-1' })),
      );
      await medic.reap();
      expect(terminated()).toEqual([]);
    },
  );

  scenario('one-decrement', shrinking, async ({ world, medic, group, terminations }) => {
    group.shutdownTime = 10 * MINUTE;
    await world.taint('web-1');
    world.autoScaling.freezeDescribe(2 * MINUTE);
    await medic.sweepFor(4);
    expect(terminations()).toHaveLength(1);
    expect(group.desired).toBe(2);
  });

  scenario('lost-reply', shrinking, async ({ world, medic, group, terminations }) => {
    group.shutdownTime = 10 * MINUTE;
    await world.taint('web-1');
    world.autoScaling.freezeDescribe(3 * MINUTE);
    world.wire.intercept(TERMINATE, loseReply);
    await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
    await medic.sweepFor(4);
    expect(terminations().filter((input) => input.ShouldDecrementDesiredCapacity)).toHaveLength(1);
    expect(group.desired).toBe(2);
  });

  scenario(
    'a lost request is not decremented either: the node is replaced',
    shrinking,
    async ({ world, medic, group, terminated }) => {
      await world.taint('web-1');
      world.wire.intercept(TERMINATE, loseRequest);
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      await medic.reap();
      expect([terminated(), group.desired]).toEqual([['web-1'], 3]);
      expect(await world.statusOf('web-1')).toMatch(/not shrunk again/);
    },
  );

  scenario('a refused call keeps its decrement', shrinking, async ({ world, medic, group }) => {
    await world.taint('web-1');
    world.wire.intercept(TERMINATE, refuse('Throttling'));
    world.wire.intercept(TERMINATE, refuse('ScalingActivityInProgress'));
    await medic.reap();
    expect(group.desired).toBe(2);
  });

  scenario('at minimum size it replaces and says so', shrinking, async ({ world, medic, group, terminated }) => {
    await world.taint('web-1');
    world.autoScaling.freezeDescribe(MINUTE);
    group.min = 3;
    await medic.reap();
    expect([terminated(), group.desired]).toEqual([['web-1'], 3]);
    expect(await world.statusOf('web-1')).toMatch(/minimum size/);
  });

  scenario('name-reused', {}, async ({ world, medic, group, terminations }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    const events = [
      world.report('web-1'),
      anEvent('other.check', 'Node Unhealthy', { node: 'web-1' }, world.clock.now()),
    ];
    await medic.deliver(...events);
    await medic.reap();
    const { annotations } = (await world.node('web-1')).metadata;
    group.nextNodeName = 'web-1';
    world.autoScaling.beginTermination(world.instanceOf('web-1'), 'crash');
    await world.advance(2 * MINUTE);
    await world.patchNode('web-1', { metadata: { annotations } });
    await medic.deliver(...events);
    await medic.sweepFor(2);
    const { spec } = await world.node('web-1');
    expect([spec.taints ?? [], spec.unschedulable, terminations()]).toEqual([[], undefined, []]);
  });

  scenario('unauthorized-is-not-empty', {}, async ({ world, medic, terminations }) => {
    await world.taint('web-1');
    const heal = world.wire.intercept('list pods', () => failure(401, 'Unauthorized'), 99);
    await expect(medic.reap()).rejects.toThrow(/401/);
    expect(await world.statusOf('web-1')).toMatch(/^ReadFailed/);
    heal();

    const firstPageOnly = ({ query }) =>
      query.has('continue')
        ? failure(500, 'etcd is down')
        : { status: 200, body: { metadata: { continue: 'more' }, items: [] } };
    world.wire.intercept('list pods', firstPageOnly, 99);
    await world.advance(MINUTE);
    await expect(medic.reap()).rejects.toThrow(/etcd is down/);
    expect(terminations()).toEqual([]);
    expect(medic.metric('SweepSucceeded')).toBe(0);
  });

  scenario(
    "one node's failure does not stop the others",
    { config: { removal: { maxInFlight: 2 } } },
    async ({ world, medic, terminated }) => {
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      world.wire.intercept(
        ({ input }) => input?.InstanceId === world.instanceOf('web-1').id,
        refuse('AccessDenied', 403),
        99,
      );
      for (let run = 0; run < 2; run++) {
        await expect(medic.reap()).rejects.toThrow(/web-1/);
        await world.advance(MINUTE);
      }
      expect(terminated()).toEqual(['web-2']);
      expect((await world.eventsOn('web-1')).filter((event) => event.startsWith('CallFailed'))).toHaveLength(1);
    },
  );

  scenario(
    'an expired page, throttling and a broken connection are retried',
    {},
    async ({ world, medic, terminated }) => {
      await world.taint('web-1');
      world.wire.intercept('list nodes', () => failure(410, 'too old'));
      world.wire.intercept('list pods', () => ({ status: 429, body: 'Too many requests', retryAfterSeconds: 1 }));
      world.wire.intercept('create configmaps', loseReply);
      world.wire.intercept('patch nodes', loseReply);
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario('concurrent-taint', {}, async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await medic.deliver(world.report('web-1'));
    world.wire.intercept(
      'patch nodes',
      first(() => world.taint('web-1', 'team=theirs:NoSchedule')),
    );
    await medic.reap();
    expect((await world.node('web-1')).spec.taints.map(({ key }) => key)).toEqual(['team', 'node-medic/bad']);
  });

  scenario('race-for-one-slot', { config: { removal: { maxInFlight: 1 } } }, async ({ world, medic, terminated }) => {
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    await Promise.all([medic.reap(), medic.reap()]);
    expect(terminated()).toEqual(['web-1']);
    expect(await world.statusOf('web-2')).toMatch(/^MaxInFlight/);
  });

  scenario(
    'slot-outlives-the-run',
    { config: { removal: { maxInFlight: 1 } } },
    async ({ world, medic, group, terminated }) => {
      group.bootTime = 8 * MINUTE;
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.sweepFor(3);
      await world.deleteLedger();
      await medic.sweepFor(3);
      expect(terminated()).toEqual(['web-1']);
      await medic.sweepUntil('the second node goes', () => terminated().length === 2);
      expect(await world.node('web-4')).toBeDefined();
    },
  );

  scenario('a wake that finds the lock held is not lost', {}, async ({ world, medic, terminated }) => {
    await medic.reap();
    const releasesLock = ({ action, input }) =>
      action === 'update configmaps' && !input.data['ledger.json'].includes('holder');
    world.wire.intercept(
      releasesLock,
      first(() => world.taint('web-1').then(medic.reap)),
    );
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario(
    'other-cluster',
    {
      groups: [
        { name: 'web', size: 1 },
        { name: 'theirs', size: 1, cluster: 'other' },
      ],
    },
    async ({ world, medic, terminations }) => {
      await world.taint('theirs-1');
      await medic.deliver(
        world.report('theirs-1'),
        anEvent('acme.check', 'Node Unhealthy', { instanceId: 'i-0fffffffffffffff0' }, world.clock.now()),
      );
      await medic.sweepFor(3);
      expect(await world.eventsOn('theirs-1')).toEqual([expect.stringMatching(/^NotInCluster/)]);
      expect(medic.logs.filter(({ ignored }) => /no node of this cluster/.test(ignored))).toHaveLength(1);
      expect([terminations(), medic.deadLetters, (await world.node('theirs-1')).spec.unschedulable]).toEqual([
        [],
        [],
        undefined,
      ]);
    },
  );

  scenario('a node that claims the instance of another stops both', {}, async ({ world, medic, terminations }) => {
    await world.create(
      'nodes',
      aNode({ name: 'impostor', instanceId: world.instanceOf('web-1').id, taints: ['node-medic/bad:NoSchedule'] }),
    );
    await medic.reap();
    expect([terminations(), await world.statusOf('impostor')]).toEqual([
      [],
      expect.stringMatching(/^DuplicateInstance/),
    ]);
  });

  scenario('the taint can come off up to the last write before the call', {}, async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    world.wire.intercept(
      ({ input }) => JSON.stringify(input ?? '').includes('terminateAskedAt'),
      first(() => world.untaint('web-1')),
    );
    await medic.reap();
    expect([terminated(), (await world.node('web-1')).spec.unschedulable]).toEqual([[], undefined]);
  });

  scenario('with nothing marked it lists no pod and calls no Auto Scaling', {}, async ({ world, medic }) => {
    await medic.reap();
    expect(
      new Set(world.wire.calls.map(({ action }) => action).filter((action) => !action.includes('configmaps'))),
    ).toEqual(new Set(['eks:DescribeCluster', 'list nodes']));
  });

  scenario(
    'dry run says it once and changes nothing',
    { config: { dryRun: true, pools: [{ name: 'web', match: { name: 'web' }, labels: { a: 'b' } }] } },
    async ({ world, medic, writesDuring }) => {
      await world.taint('web-1');
      expect(await writesDuring(() => medic.deliver(world.report('web-2')).then(() => medic.sweepFor(3)))).toEqual([]);
      expect(await world.eventsOn('web-1')).toEqual([expect.stringMatching(/^Empty: Dry run, would terminate/)]);
      expect(await world.eventsOn('web-2')).toEqual([expect.stringMatching(/Dry run: would record MountFailing/)]);
      expect(world.bus.published.map(({ detail }) => [detail.reason, detail.dryRun])).toEqual([
        ['Updated', true],
        ['Empty', true],
      ]);
    },
  );

  scenario(
    'a ledger or a record of a newer release is refused, not overwritten',
    {},
    async ({ world, medic, terminations, writesDuring }) => {
      await world.taint('web-1');
      await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': '{"version":3}' } } });
      expect(await writesDuring(() => medic.sweepFor(2))).toEqual([]);
      expect(await world.eventsOn('web-1')).toEqual([expect.stringMatching(/^UnreadableRecord: .*format 3/)]);
      await world.patch('/api/v1/namespaces/node-medic/configmaps/ledger', {
        data: { 'ledger.json': '{"version":3}' },
      });
      await expect(medic.reap()).rejects.toThrow(/format 3.*upgrade/);
      expect(terminations()).toEqual([]);
    },
  );

  scenario(
    'with watch it reacts to a taint between sweeps, and hands over to the next run',
    { config: { removal: { watch: true } } },
    async ({ world, medic, terminated }) => {
      const taintedAt = world.clock.now() + 20 * SECOND;
      let terminatedAt;
      world.after(20 * SECOND, () => world.taint('web-1'));
      world.wire.intercept(
        TERMINATE,
        first(() => (terminatedAt = world.clock.now())),
      );
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
      // On the world's clock: the next periodic pass would have been 40 s after the taint.
      expect(terminatedAt - taintedAt).toBeLessThan(30 * SECOND);
      expect(world.bus.published.at(-1)['detail-type']).toBe('Wake');
    },
  );

  scenario(
    'a cordon that lands late, with its reply lost, gets its whole quiet period',
    { timed: true },
    async (stage) => {
      const { world, medic } = stage;
      await world.taint('web-1');
      const timesOf = stopwatch(world);
      world.wire.intercept('patch nodes', async (call, perform) => {
        await world.clock.sleep(4 * SECOND);
        return loseReply(call, perform);
      });
      await medic.reap();
      expect(timesOf(TERMINATE)[0]).toBeGreaterThan(4 * SECOND + world.config.removal.quietPeriod);
    },
  );

  scenario(
    'a pod that lands while the terminate call is being recorded keeps the node',
    { timed: true },
    async ({ world, medic, terminated }) => {
      const recordsTheCall = ({ action, input }) =>
        action === 'patch nodes' && /terminateAskedAt/.test(JSON.stringify(input));
      world.wire.intercept(recordsTheCall, async (_call, perform) => {
        await world.addPod({ name: 'job', node: 'web-1', toleratesAll: true });
        await world.clock.sleep(6000);
        return perform();
      });
      await world.taint('web-1');
      await medic.sweepFor(2);
      expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^PodsRunning/)]);
    },
  );

  for (const stalls of [1, 2])
    scenario(
      `a pod that lands while the ledger is slow to answer keeps the node, with ${stalls} slow reads`,
      { timed: true },
      async ({ world, medic, terminated }) => {
        const followsLastLook = ({ action, name }) => {
          const listed = world.wire.calls.at(-2)?.action === 'list pods';
          const record = world.cluster.get('nodes', 'web-1')?.metadata.annotations?.['node-medic/removal'];
          return action === 'get configmaps' && name === 'ledger' && listed && /emptiedAt/.test(record);
        };
        let seen = 0;
        const stall = async (_call, perform) => {
          await world.clock.sleep(3000);
          if (++seen === stalls) await world.addPod({ name: 'job', node: 'web-1', toleratesAll: true });
          await world.clock.sleep(3000);
          return perform();
        };
        world.wire.intercept(followsLastLook, stall, stalls);
        await world.taint('web-1');
        await medic.sweepFor(2);
        expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^PodsRunning/)]);
      },
    );
});
