import { describe, expect } from 'vitest';
import { failure } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import {
  addPods,
  apiServerAway,
  EVICT,
  hangEvictions,
  leaveLock,
  stopwatch,
  TERMINATE,
  throttleDescribe,
  writeLedger,
} from '../support/faults.js';
import { addGuardedPod } from '../support/pods.js';
import { scenario } from './scenario.js';

const timed = true as const;
const twoGroups = [
  { name: 'web', size: 3 },
  { name: 'db', size: 1 },
];
const wakeFor = (...nodes) => ({ 'detail-type': 'Wake', detail: { target: 'reaper', nodes } });
const annotate = (world, name, key, text) => world.patchNode(name, { metadata: { annotations: { [key]: text } } });

async function warned({ world, medic }, pods = 1) {
  await addPods(world, 'web-1', pods, 'app');
  await medic.deliver(world.spotWarning('web-1'));
}

describe('the urgent path', () => {
  const badDays = {
    'on a good day': () => {},
    "behind a dead run's lock": (world) => leaveLock(world),
    'with Describe throttled': throttleDescribe,
    'with a damaged ledger': (world) => writeLedger(world, '{'),
    'with a damaged record': (world) => annotate(world, 'web-1', 'node-medic/removal', '{'),
    'with damaged reports': (world) => annotate(world, 'web-1', 'node-medic/reports', '{'),
    'with a hung webhook elsewhere': async (world, medic) => {
      await addPods(world, 'web-2', 60, 'stuck');
      await world.taint('web-2', 'node-medic/bad=drain:NoSchedule');
      hangEvictions(world, 'stuck');
      void medic.reap();
      await world.advance(SECOND);
    },
  };
  for (const [day, befall] of Object.entries<any>(badDays)) {
    scenario(`evicts within a second ${day}`, { timed }, async ({ world, medic }) => {
      await world.addPod({ name: 'app', node: 'web-1' });
      await befall(world, medic);
      const timesOf = stopwatch(world);
      medic.deploy().send(world.spotWarning('web-1'));
      await world.advance(5 * SECOND);
      expect(timesOf(EVICT, 'app')).toHaveLength(1);
      expect(timesOf(EVICT, 'app')[0]).toBeLessThan(SECOND);
      expect((await world.node('web-1')).spec.unschedulable).toBe(true);
    });
  }

  for (const away of [2, 10, 40]) {
    scenario(`evicts within 5 s of the API server's return after ${away} s`, { timed }, async (context) => {
      const { world, medic } = context;
      await warned(context);
      const timesOf = stopwatch(world);
      apiServerAway(world, away * SECOND);
      await medic.reap(wakeFor('web-1'));
      expect(timesOf(EVICT)[0]).toBeLessThan((away + 5) * SECOND);
    });
  }

  scenario('without the lock it only cordons and evicts, and lists no nodes', {}, async (context) => {
    const { world, medic, writesDuring } = context;
    await warned(context);
    await leaveLock(world);
    world.wire.calls.length = 0;
    expect(await writesDuring(() => medic.reap(wakeFor('web-1')))).toEqual(['patch nodes', EVICT, 'patch nodes']);
    expect(world.wire.calls.filter(({ action }) => /list nodes|autoscaling/.test(action))).toEqual([]);
  });

  scenario('a wake is no authority', {}, async ({ world, medic, writesDuring }) => {
    await addPods(world, 'web-1', 1);
    await medic.deliver(world.report('web-1', { mode: 'drain' }));
    await leaveLock(world);
    expect(await writesDuring(() => medic.reap(wakeFor('web-1', 'gone')))).toEqual([]);
  });

  const lostWakes = {
    'the lock held': (world) => leaveLock(world),
    'Describe throttled': throttleDescribe,
    'the ledger damaged': (world) => writeLedger(world, '{'),
  };
  for (const [what, befall] of Object.entries<any>(lostWakes)) {
    scenario(`a scheduled run that finds ${what} makes up for a lost wake`, { timed }, async (context) => {
      await warned(context);
      await befall(context.world);
      await context.medic.reap().catch(() => {});
      expect(context.disrupted()).toEqual(['app-0']);
    });
  }

  const standstills = {
    'a pause of everything': [{}, ({ medic }) => medic.pause()],
    'a pause of its group': [{}, ({ medic }) => medic.pause('web')],
    'any pause, if its group cannot be told': [
      {},
      ({ medic, world }) => medic.pause('db').then(() => throttleDescribe(world)),
    ],
    "its pool's policy": [{ pools: [{ name: 'web', match: { name: 'web' }, removal: { enabled: false } }] }, () => {}],
    'a dry run': [{}, ({ world }) => world.reconfigure({ dryRun: true })],
    'another manager': [
      {},
      ({ world }) => world.patchNode('web-1', { metadata: { labels: { 'karpenter.sh/nodepool': 'a' } } }),
    ],
  };
  for (const [what, [config, arrange]] of Object.entries<any>(standstills)) {
    scenario(`is stopped by ${what}`, { timed, config, groups: twoGroups }, async (context) => {
      await warned(context);
      await leaveLock(context.world);
      await arrange(context);
      expect(await context.writesDuring(() => context.medic.reap(wakeFor('web-1')).catch(() => {}))).toEqual([]);
    });
  }

  scenario('is not stopped by a pause of another group', { groups: twoGroups }, async (context) => {
    await warned(context);
    await leaveLock(context.world);
    await context.medic.pause('db');
    await context.medic.reap(wakeFor('web-1'));
    expect(context.disrupted()).toEqual(['app-0']);
  });

  scenario('stops at the next batch when someone pauses', { timed }, async (context) => {
    const { world, medic, disrupted } = context;
    await warned(context, 25);
    world.wire.intercept(EVICT, first(medic.pause));
    await medic.reap(wakeFor('web-1'));
    expect(disrupted()).toHaveLength(10);
  });

  scenario('only cordons if Spot is to wait', { config: { health: { spotInterruption: 'wait' } } }, async (context) => {
    await warned(context);
    await leaveLock(context.world);
    expect(await context.writesDuring(() => context.medic.reap(wakeFor('web-1')))).toEqual(['patch nodes']);
  });

  scenario('keeps asking while a budget refuses, until the notice runs out', { timed }, async ({ world, medic }) => {
    await addGuardedPod(world, 'db', 'web-1');
    await medic.deliver(world.spotWarning('web-1'));
    await leaveLock(world);
    const timesOf = stopwatch(world);
    await medic.reap(wakeFor('web-1'));
    expect(Math.round(timesOf(EVICT).at(-1) / MINUTE)).toBe(2);
  });

  scenario("a hung webhook does not keep the node's other pods", { timed }, async (context) => {
    const { world, medic } = context;
    await addPods(world, 'web-1', 25, 'a-stuck');
    await warned(context);
    hangEvictions(world, 'a-stuck');
    const timesOf = stopwatch(world);
    void medic.reap(wakeFor('web-1'));
    await world.advance(5 * SECOND);
    expect(timesOf(EVICT, 'app-0')).toHaveLength(1);
  });

  scenario('a pod that tolerates the cordon is ended at most twice', { timed }, async ({ world, medic, disrupted }) => {
    const spec = { nodeSelector: { 'kubernetes.io/hostname': 'web-1' } };
    await world.addApp({ name: 'operator', replicas: 1, toleratesAll: true, spec });
    await addGuardedPod(world, 'db', 'web-1');
    await leaveLock(world, 55 * SECOND);
    medic.deploy().startSchedule().send(world.spotWarning('web-1'));
    const ended = () => disrupted().filter((name) => name.startsWith('operator')).length;
    await world.advance(5 * SECOND);
    expect(ended()).toBe(1);
    await world.advance(3 * MINUTE);
    expect(ended()).toBeLessThanOrEqual(2);
  });

  scenario('its evictions are counted on the node', { timed }, async (context) => {
    const { world, medic } = context;
    await warned(context, 3);
    await leaveLock(world);
    await medic.reap(wakeFor('web-1'));
    expect(JSON.parse((await world.node('web-1')).metadata.annotations['node-medic/removal']).podsEvicted).toBe(3);
  });

  scenario('its cordon is lifted when the warning is dismissed', { timed }, async (context) => {
    const { world, medic } = context;
    await warned(context);
    await leaveLock(world);
    await medic.reap(wakeFor('web-1'));
    await annotate(world, 'web-1', 'node-medic/reports', null);
    await world.deleteLedger();
    await medic.reap();
    expect((await world.node('web-1')).spec.unschedulable).toBeUndefined();
  });

  scenario('a failure fails the run, and stops no other node', { timed }, async (context) => {
    const { world, medic, disrupted } = context;
    await warned(context);
    await medic.deliver(world.spotWarning('web-2'));
    await leaveLock(world);
    world.wire.intercept(
      ({ action, name }) => action === 'patch nodes' && name === 'web-2',
      () => failure(403, 'Forbidden'),
    );
    await expect(medic.reap(wakeFor('web-2', 'web-1'))).rejects.toThrow(/node web-2.*403/);
    expect(disrupted()).toEqual(['app-0']);
  });

  scenario(
    'a node with a damaged record is drained for our hook, which is completed',
    { config: { health: { drainOnScaleIn: true } }, groups: [{ name: 'web', size: 3, managed: false }] },
    async ({ world, medic, group, disrupted }) => {
      await medic.reap();
      group.desired = 2;
      await world.advance(SECOND);
      const { nodeName } = group.instances.find(({ state }) => state === 'Terminating:Wait');
      await world.addPod({ name: 'app', node: nodeName });
      await annotate(world, nodeName, 'node-medic/removal', '{');
      await medic.reap();
      expect(disrupted()).toEqual(['app']);
      expect(medic.metrics).toContainEqual({ FaultyRecords: 1 });
      expect(world.wire.callsTo('autoscaling:CompleteLifecycleAction')).toHaveLength(1);
    },
  );

  scenario("a Spot node's cordon that lands late gets its whole quiet period", { timed: true }, async (stage) => {
    const { world, medic } = stage;
    await medic.deliver(world.spotWarning('web-1'));
    const timesOf = stopwatch(world);
    world.wire.intercept('patch nodes', async (_call, perform) => {
      await world.clock.sleep(1.9 * SECOND);
      return perform();
    });
    await medic.reap(world.bus.published.at(-1));
    expect(timesOf(TERMINATE)[0]).toBeGreaterThan(1.9 * SECOND + world.config.removal.quietPeriod);
  });

  scenario(
    'a pod that got past a cordon before the Spot warning is evicted at once',
    {},
    async ({ world, medic, disrupted }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(1);
      await world.addPod({ name: 'late', node: 'web-1' });
      await world.advance(MINUTE);
      await medic.deliver(world.spotWarning('web-1'));
      world.wire.intercept('list nodes', () => failure(403, 'Forbidden'), 99);
      await expect(medic.reap(world.bus.published.at(-1))).rejects.toThrow('403');
      expect(disrupted()).toEqual(['job', 'late']);
    },
  );
});
