// What `moveServices` holds to when things go wrong. These are about time, so they need no real controller.
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { Killed, TimedMedic } from '../../sandbox/timed/medic.js';
import { first, loseReply } from '../../sandbox/wire.js';
import { World } from '../../sandbox/world.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { EVICT } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { addShop, moving, onNode, restartCalls, scale, watchReady } from '../support/services.js';
import { scenario } from './scenario.js';

const ALWAYS = Number.POSITIVE_INFINITY;
const SLOW = { readyAfter: 20 * SECOND };

const entryOf = async (medic, group) => (await medic.ledger()).groups[group.id];

describe('a workload', () => {
  for (const [add, replicas, fewest] of [
    ['addDeployment', 3, 2],
    ['addDeployment', 8, 6],
    ['addApp', 8, 6],
    ['addStatefulSet', 8, 7],
  ] as const)
    scenario(`keeps ${fewest} of ${replicas} pods Ready (${add})`, moving(), async ({ world, medic, terminated }) => {
      await onNode(world, 'web-1', () => world[add]({ name: 'shop', replicas, ...SLOW }));
      const fewestReady = watchReady(world, 'shop');
      await world.taint('web-1');
      await medic.sweepUntil('the node goes', () => terminated().length > 0);
      expect(fewestReady()).toBe(fewest);
    });

  scenario(
    'is counted across two nodes that are emptied at once',
    moving({ maxInFlight: 2 }),
    async ({ world, medic, terminated }) => {
      await world.addDeployment({ name: 'shop', replicas: 4, ...SLOW });
      const fewestReady = watchReady(world, 'shop');
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect((await medic.ledger()).groups[world.autoScaling.groups[0].id].slots).toHaveLength(2);
      await medic.sweepUntil('both go', () => terminated().length === 2);
      expect(fewestReady()).toBe(3);
    },
  );

  scenario(
    'is counted with an eviction that is still on its way',
    { ...moving({ maxInFlight: 2 }), timed: true },
    async ({ world, medic, terminated }) => {
      await world.addDeployment({ name: 'shop', replicas: 4, ...SLOW });
      const fewestReady = watchReady(world, 'shop');
      world.wire.intercept(
        EVICT,
        first(() => world.clock.sleep(8 * SECOND)),
      );
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.sweepUntil('both go', () => terminated().length === 2);
      expect(fewestReady()).toBe(3);
    },
  );

  scenario(
    'that is scaled up in mid-move keeps its other pods until it can spare one',
    moving(),
    async ({ world, medic, disrupted }) => {
      await addShop(world, { replicas: 4, readyAfter: 2 * MINUTE });
      await world.taint('web-1');
      await medic.reap();
      world.breakPods({ failsWith: 'NeverReady' });
      await scale(world, 'shop', 8);
      await medic.sweepFor(5);
      expect([disrupted().length, await world.statusOf('web-1')]).toEqual([
        1,
        expect.stringContaining('WorkloadNotReady'),
      ]);
      expect(await world.readyPodsOf('shop')).toHaveLength(4);
    },
  );

  for (const [what, change] of [
    ['is scaled down', (world) => scale(world, 'shop', 3)],
    ['is deleted', (world) => world.removeWorkload('deployments', 'shop')],
  ] as const)
    scenario(`is back when it ${what} in mid-move`, moving(), async ({ world, medic, group }) => {
      await world.addDeployment({ name: 'shop', replicas: 4 });
      world.breakPods({ failsWith: 'NeverReady' });
      await world.taint('web-1');
      await medic.sweepFor(5);
      expect((await entryOf(medic, group)).slots).toMatchObject([{ workloads: [{ name: 'shop', ready: 4 }] }]);
      await change(world);
      await medic.sweepFor(2);
      expect((await entryOf(medic, group))?.slots ?? []).toEqual([]);
    });

  scenario(
    'loses a pod that has been unready for 10 minutes, and no sooner',
    moving(),
    async ({ world, medic, disrupted }) => {
      await addShop(world, { replicas: 1 });
      world.breakPods({ failsWith: 'NeverReady' });
      await onNode(world, 'web-2', async () => {
        await scale(world, 'shop', 3);
        await world.tick();
      });
      await world.taint('web-2');
      await medic.sweepFor(8);
      expect(disrupted()).toEqual([]);
      await medic.sweepFor(4);
      expect(disrupted()).toHaveLength(2);
    },
  );

  scenario('that cannot be read keeps its pods', moving(), async ({ world, medic, disrupted }) => {
    await addShop(world, { replicas: 4 });
    world.wire.intercept('get deployments', () => failure(403, 'forbidden'), ALWAYS);
    await world.taint('web-1');
    await expect(medic.reap()).rejects.toThrow('403');
    expect([disrupted(), await world.statusOf('web-1')]).toEqual([[], expect.stringContaining('is unknown')]);
  });

  for (const [mode, replicas] of [
    ['wait', 1],
    ['rotate', 4],
    ['surge', 1],
    ['surge', 4],
  ] as const)
    scenario(
      `of ${replicas} raises the alarm in ${mode}, and no timeout makes that harsher`,
      moving({ onTimeout: 'escalate', waitTimeout: '5m', drainTimeout: '5m' }),
      async ({ world, medic, terminated }) => {
        await addShop(world, { replicas });
        const fewestReady = watchReady(world, 'shop');
        world.breakPods({ failsWith: 'CrashLoopBackOff' });
        await world.taint('web-1', mark(mode));
        await medic.sweepFor(3);
        expect(medic.metric('OverdueNodes')).toBe(0);
        await medic.sweepFor(35);
        expect([fewestReady(), terminated(), world.wire.callsTo('delete pods')]).toEqual([
          Math.max(1, replicas - 1),
          [],
          [],
        ]);
        expect([await world.statusOf('web-1'), medic.metric('OverdueNodes')]).toEqual([
          expect.stringMatching(/^WorkloadNotReady: .*shop.*CrashLoopBackOff on web-\d/),
          1,
        ]);
      },
    );

  scenario(
    'that is not back pauses its group, until a person resumes it',
    moving(),
    async ({ world, medic, group, terminated }) => {
      await onNode(world, 'web-1', () => world.addStatefulSet({ name: 'db', replicas: 1 }));
      world.breakPods({ failsWith: 'NeverReady', app: 'db' });
      await world.taint('web-1');
      await medic.sweepFor(3);
      const spare = (await world.nodeNames()).findLast(
        (name) => /web-[234]/.test(name) && name !== world.cluster.list('pods')[0].spec.nodeName,
      );
      await world.taint(spare);
      await medic.sweepFor(40);
      expect([terminated(), (await entryOf(medic, group)).failures.causes.join()]).toEqual([
        ['web-1'],
        expect.stringContaining('StatefulSet default/db has 0 of 1 pod Ready'),
      ]);
      await medic.resume('web');
      await medic.sweepUntil('the next node goes', () => terminated().includes(spare), 3);
    },
  );
});

describe('a single replica that cannot run twice', () => {
  const deployment = (options) => (world) => world.addDeployment({ name: 'shop', replicas: 1, ...options });
  const patched = (patch) => async (world) => {
    await deployment({})(world);
    await world.patch(pathOf('deployments', 'default', 'shop'), patch);
  };
  const CASES = {
    'a StatefulSet': (world) => world.addStatefulSet({ name: 'shop', replicas: 1 }),
    'a bare ReplicaSet': (world) => world.addApp({ name: 'shop', replicas: 1 }),
    'a paused Deployment': patched({ spec: { paused: true } }),
    "an operator's Deployment": patched({
      metadata: { ownerReferences: [{ apiVersion: 'example.com/v1', kind: 'Shop', name: 'shop', uid: 'shop' }] },
    }),
    'the strategy Recreate': deployment({ controller: { strategy: { type: 'Recreate' } } }),
    'maxUnavailable: 1': deployment({ controller: { strategy: { rollingUpdate: { maxUnavailable: 1 } } } }),
    'maxSurge: 0': deployment({ controller: { strategy: { rollingUpdate: { maxSurge: 0 } } } }),
    'a PersistentVolumeClaim': deployment({ volume: 'data' }),
    'a toleration of the cordon': deployment({ toleratesAll: true }),
  };
  for (const [what, add] of Object.entries(CASES))
    scenario(`is evicted, and not restarted: ${what}`, moving(), async ({ world, medic, terminated, disrupted }) => {
      await world.addVolume('data');
      await add(world);
      const [{ metadata, spec }] = await world.podsOf('shop');
      await world.taint(spec.nodeName);
      await medic.sweepUntil('the node goes', () => terminated().length > 0, 5);
      expect([disrupted().includes(metadata.name), restartCalls(world)]).toEqual([true, 0]);
    });
});

describe('a restart', () => {
  scenario('waits for the quiet period', moving({ quietPeriod: '30s' }), async ({ world, medic }) => {
    await addShop(world, { replicas: 1 });
    const markedAt = world.clock.now();
    world.wire.intercept(
      'patch deployments',
      first(() => expect(world.clock.now() - markedAt).toBeGreaterThanOrEqual(30 * SECOND)),
    );
    await world.taint('web-1');
    await medic.sweepFor(2);
  });

  scenario(
    'does not land on a Deployment that has changed since it was read',
    moving(),
    async ({ world, medic, terminated }) => {
      await addShop(world, { replicas: 1 });
      world.wire.intercept(
        'patch deployments',
        first(() => scale(world, 'shop', 4)),
      );
      await world.taint('web-1');
      await medic.sweepUntil('the node goes', () => terminated().length > 0, 5);
      expect((await world.deployment('shop')).spec.template.metadata.annotations).toBeUndefined();
    },
  );

  scenario('whose reply is lost is made once', moving(), async ({ world, medic, terminated }) => {
    await addShop(world, { replicas: 1, ...SLOW });
    world.wire.intercept('patch deployments', loseReply);
    await world.taint('web-1');
    await medic.sweepUntil('the node goes', () => terminated().length > 0, 5);
    expect((await world.deployment('shop')).metadata.generation).toBe(2);
  });

  scenario('that was undone is named as such', moving(), async ({ world, medic }) => {
    await addShop(world, { replicas: 1, readyAfter: 3 * MINUTE });
    await world.taint('web-1');
    await medic.sweepFor(1);
    await world.restart('shop', { 'node-medic/moved-from': null });
    await medic.sweepFor(3);
    expect(await world.statusOf('web-1')).toMatch(/restart of Deployment default\/shop was undone.*--mode drain/);
  });

  scenario(
    'that an admission policy refuses raises the alarm, and evicts nothing instead',
    moving({ onTimeout: 'escalate', drainTimeout: '5m' }),
    async ({ world, medic, disrupted }) => {
      await addShop(world, { replicas: 1 });
      world.wire.intercept('patch deployments', () => failure(403, 'denied by frozen-deployments'), ALWAYS);
      await world.taint('web-1', mark('surge'));
      for (let minute = 0; minute < 15; minute++) await medic.sweepFor(1).catch(() => world.advance(MINUTE));
      expect([disrupted(), medic.metric('OverdueNodes'), await world.statusOf('web-1')]).toEqual([
        [],
        1,
        expect.stringContaining('frozen-deployments'),
      ]);
    },
  );

  scenario('is not made once the group is paused', moving(), async ({ world, medic }) => {
    await addShop(world, { replicas: 1 });
    world.after(5 * SECOND, () => medic.pause('web'));
    await world.taint('web-1');
    await medic.sweepFor(3);
    expect(restartCalls(world)).toBe(0);
  });
});

describe('in a full group', () => {
  const FILLS_A_NODE = { requests: { cpu: '3' } };
  for (const replicas of [1, 2])
    scenario(
      `wait gives its slot back, counts no failure and offers rotate, which moves a service of ${replicas}`,
      moving({}, { size: replicas }),
      async ({ world, medic, group }) => {
        await world.addDeployment({ name: 'shop', replicas, ...FILLS_A_NODE });
        await world.addPod({ name: 'job', node: 'web-1' });
        const fewestReady = watchReady(world, 'shop');
        await world.taint('web-1');
        await medic.sweepFor(35);
        const { slots = [], failures } = (await entryOf(medic, group)) ?? {};
        expect([slots, failures, await world.statusOf('web-1')]).toEqual([
          [],
          undefined,
          expect.stringMatching(/^WorkloadNotReady: .*finds no room.*--mode rotate/),
        ]);
        await world.taint('web-1', mark('rotate'));
        await medic.sweepUntil(
          'only the job is left',
          async () => /^PodsRunning/.test(await world.statusOf('web-1')),
          8,
        );
        expect([
          fewestReady(),
          (await world.readyPodsOf('shop')).length,
          (await entryOf(medic, group)).failures,
        ]).toEqual([1, replicas, undefined]);
      },
    );
});

describe('moveServices', () => {
  const [, printedRule = ''] =
    /## Protect jobs.*?```yaml\n(.*?)```/s.exec(readFileSync('docs/services.md', 'utf8')) ?? [];
  scenario(
    'spares the runners that the pod rule in the manual protects',
    { config: parse(printedRule) },
    async ({ world, medic, disrupted }) => {
      await onNode(world, 'web-1', async () => {
        for (const name of ['runner', 'shop']) await world.addDeployment({ name, replicas: 1 });
      });
      const runners = (await world.podsOf('runner')).map(({ metadata }) => metadata.name);
      await medic.sweep();
      await world.taint('web-1');
      await medic.sweepFor(3);
      expect([disrupted(), world.wire.callsTo('patch deployments').map(({ name }) => name)]).toEqual([[], ['shop']]);
      expect(await world.statusOf('web-1')).toContain(`Waiting for 1 pod to end: default/${runners[0]}`);
    },
  );

  scenario('leaves a protected service pod alone', moving(), async ({ world, medic, disrupted }) => {
    await addShop(world, { replicas: 1, annotations: { 'karpenter.sh/do-not-disrupt': 'true' } });
    await world.taint('web-1', mark('surge'));
    await medic.sweepFor(5);
    expect([disrupted(), restartCalls(world), await world.statusOf('web-1')]).toEqual([
      [],
      0,
      expect.stringMatching(/^PodProtected/),
    ]);
  });

  scenario(
    'moves critical and evictLast services only after the jobs, and in that order',
    moving({ evictLast: [{ matchLabels: { app: 'agent' } }] }),
    async ({ world, medic, terminated }) => {
      await onNode(world, 'web-1', async () => {
        await world.addDeployment({ name: 'agent', replicas: 1 });
        await world.addDeployment({ name: 'dns', replicas: 1, priorityClass: 'system-cluster-critical', ...SLOW });
        await world.addDeployment({ name: 'shop', replicas: 1 });
        await world.addPod({ name: 'job' });
      });
      const restarted = () => world.wire.callsTo('patch deployments').map(({ name }) => name);
      await world.taint('web-1');
      await medic.sweepFor(3);
      expect(restarted()).toEqual(['shop']);
      await world.finishPod('job');
      await medic.sweepUntil('the node goes', () => terminated().length > 0, 5);
      expect(restarted()).toEqual(['shop', 'dns', 'agent']);
    },
  );

  scenario('obeys a budget that is stricter than its own limit', moving(), async ({ world, medic }) => {
    await addShop(world, { replicas: 4, minAvailable: 4 });
    const fewestReady = watchReady(world, 'shop');
    await world.taint('web-1');
    await medic.sweepFor(3);
    expect([fewestReady(), await world.statusOf('web-1')]).toEqual([4, expect.stringMatching(/^EvictionRefused/)]);
  });

  for (const mode of ['drain', 'force'])
    scenario(`does not slow ${mode} down`, moving(), async ({ world, medic, group, terminated, disrupted }) => {
      await addShop(world, { replicas: 4 });
      await onNode(world, 'web-1', () => world.addDeployment({ name: 'blog', replicas: 1 }));
      world.breakPods({ failsWith: 'NeverReady' });
      await world.taint('web-1', mark(mode));
      await medic.reap();
      expect([disrupted().length, terminated(), (await entryOf(medic, group)).slots[0].workloads]).toEqual([
        5,
        ['web-1'],
        undefined,
      ]);
      expect(world.wire.calls.filter(({ action }) => /deployments|replicasets/.test(action))).toEqual([]);
    });

  scenario('gives way to drain in mid-move', moving(), async ({ world, medic, terminated }) => {
    await addShop(world, { replicas: 4 });
    world.breakPods({ failsWith: 'NeverReady' });
    await world.taint('web-1');
    await medic.sweepFor(5);
    await world.taint('web-1', mark('drain'));
    await medic.sweepUntil('the node goes', () => terminated().length > 0, 2);
  });

  scenario('is off unless it is configured', removal({}), async ({ world, medic, disrupted }) => {
    await addShop(world, { replicas: 1 });
    await world.taint('web-1');
    await medic.sweepFor(3);
    expect([disrupted(), restartCalls(world), await world.statusOf('web-1')]).toEqual([
      [],
      0,
      expect.stringMatching(/^PodsRunning/),
    ]);
  });
});

it('a move survives a run that is killed after any call', async () => {
  const { config, groups } = moving({ quietPeriod: '1s' }, { size: 2 });
  let wasKilled = true;
  let lifetime = 0;
  while (wasKilled) {
    const world = new World(config);
    await world.start(...groups);
    await addShop(world, { replicas: 2, readyAfter: SECOND });
    await onNode(world, 'web-1', () => world.addDeployment({ name: 'blog', replicas: 1, readyAfter: SECOND }));
    const [fewestShops, fewestBlogs] = [watchReady(world, 'shop'), watchReady(world, 'blog')];
    await world.taint('web-1');
    const medic = new TimedMedic(world);
    const outcome = await medic.run('reaper', {}, ++lifetime).catch((error) => error);
    wasKilled = outcome instanceof Killed;
    await medic.sweepUntil('the node goes', async () => !(await world.readyNodes()).includes('web-1'), 6);
    world.timeline.stop();
    const { generation } = (await world.deployment('blog')).metadata;
    expect([fewestShops(), fewestBlogs(), generation], `killed after call ${lifetime}`).toEqual([1, 1, 2]);
  }
  expect(lifetime).toBeGreaterThan(30);
});
