// Faults that need two things to happen at once.
import { describe, expect } from 'vitest';
import { failure } from '../../sandbox/cluster/routes.js';
import { ZONES } from '../../sandbox/loopback.js';
import { loseReply, loseRequest } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { historyStore } from '../../shared/state/history.js';
import { stopwatch, TERMINATE } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const outcomesIn = async (medic) =>
  (await historyStore(medic.runtime('admin').kube).read()).entries.map(({ outcome }) => outcome);

describe('coincidences', () => {
  scenario(
    'an old node that dies during a surge does not keep it waiting for ever',
    { config: { health: { conditions: [{ type: 'Ready', status: 'Unknown', mode: 'drain' }] } } },
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
      await medic.reap();
      await world.killKubelet('web-2');
      await medic.sweepUntil('both are replaced', () => terminated().length === 2, 25);
      expect(terminated()).toEqual(['web-1', 'web-2']);
    },
  );

  for (const maxInFlight of [1, 2])
    scenario(
      `a replacement that never turns Ready goes in the surge's slot, with maxInFlight ${maxInFlight}`,
      removal({ maxInFlight }),
      async ({ world, medic, group, terminated, disrupted }) => {
        await world.addPod({ name: 'shop', node: 'web-1' });
        group.turnsReady = false;
        await world.taint('web-1', mark('surge'));
        await medic.sweepUntil('the replacement registers', () => world.node('web-4'));
        group.turnsReady = true;
        await world.taint('web-4', mark('surge'));
        await medic.reap();
        expect([terminated(), disrupted()]).toEqual([['web-4'], []]);
        await medic.sweepUntil('the old node goes', () => terminated().includes('web-1'), 10);
        expect(await world.readyNodes()).toContain('web-5');
      },
    );

  scenario('a Spot warning that was on its way when the mark went still counts', {}, async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();
    const warning = world.spotWarning('web-1');
    await world.advance(5 * SECOND);
    await world.untaint('web-1');
    await medic.reap();
    await medic.deliver(warning);
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });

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
    'a slow terminate step keeps its record while later passes plan otherwise',
    { timed: true },
    async (stage) => {
      const { world, medic, terminated } = stage;
      const recordsTheCall = ({ action, input }) =>
        action === 'patch nodes' && /terminateAskedAt/.test(JSON.stringify(input));
      world.wire.intercept(recordsTheCall, async (_call, perform) => {
        await world.addPod({ name: 'agent', node: 'web-1', toleratesAll: true });
        await world.clock.sleep(6 * SECOND);
        return perform();
      });
      await medic.deliver(world.spotWarning('web-1'));
      await medic.sweepFor(2);
      expect([terminated(), await outcomesIn(medic)]).toEqual([['web-1'], ['terminated']]);
    },
  );

  scenario(
    'a group is not shrunk if a launch that is due may leave its zones uneven',
    removal({ shrink: true }),
    async ({ world, medic, group, endedByOthers, terminated }) => {
      group.desired = 4;
      world.autoScaling.freezeDescribe(2 * MINUTE);
      await world.taint('web-2');
      await medic.sweepFor(10);
      expect([terminated(), endedByOthers()]).toEqual([['web-2'], []]);
    },
  );

  scenario(
    'a group that is scaling in is not shrunk, though a call for another of its nodes had no answer',
    removal({ shrink: true, maxInFlight: 2 }, { groups: [{ name: 'web', size: 5, zones: [ZONES[0]] }] }),
    async ({ world, medic, group }) => {
      world.wire.intercept(TERMINATE, loseRequest);
      await world.taint('web-1');
      await expect(medic.reap()).rejects.toThrow();
      await world.taint('web-5');
      group.desired = 4;
      world.autoScaling.freezeDescribe(2 * MINUTE);
      await medic.sweep();
      expect(group.desired).toBe(4);
    },
  );

  scenario(
    'a node that returns from Standby is not the replacement for one in another zone',
    removal({ maxInFlight: 2 }),
    async ({ world, medic, terminated, endedByOthers }) => {
      await world.addBudget('shop', 'shop', 1);
      await world.addPod({ name: 'shop', node: 'web-1', labels: { app: 'shop' } });
      await world.taint('web-1', mark('surge'));
      await medic.sweepFor(5);
      await world.untaint('web-1');
      await world.taint('web-3', mark('surge'));
      await medic.sweepFor(10);
      expect([terminated(), endedByOthers()]).toEqual([['web-3'], []]);
    },
  );

  scenario(
    'a NodeClaim whose deletion lost its reply, and was then refused, has its record',
    removal({ karpenter: true }, { timed: true, nodePools: [{ name: 'kp', size: 2 }] }),
    async ({ world, medic }) => {
      world.wire.intercept('delete nodeclaims', loseReply);
      world.wire.intercept('delete nodeclaims', () => failure(401, 'Unauthorized'));
      await world.taint('kp-1');
      await expect(medic.reap()).rejects.toThrow('401');
      await medic.sweepFor(3);
      expect(await outcomesIn(medic)).toEqual(['terminated']);
    },
  );

  scenario(
    'a rebooting machine keeps its slot though its mark is changed to wait',
    removal({ reboot: { enabled: true } }),
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', mark('reboot'));
      await medic.reap();
      await world.addPod({ name: 'agent', node: 'web-1', toleratesAll: true });
      await world.untaint('web-1');
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect(terminated()).toEqual([]);
      await medic.sweepUntil('the next node goes once it is back', () => terminated().includes('web-2'), 10);
    },
  );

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

  scenario('a node stays in Standby if a scale-in that is due may leave the zones uneven', {}, async (stage) => {
    const { world, medic, group, endedByOthers } = stage;
    await world.addPod({ name: 'job', node: 'web-2' });
    await world.taint('web-2', mark('rotate'));
    await medic.sweepFor(5);
    group.desired = 2;
    world.autoScaling.freezeDescribe(2 * MINUTE);
    await world.untaint('web-2');
    await medic.sweepFor(10);
    expect(endedByOthers()).toEqual(['web-3 scale-in']);
  });

  scenario(
    'a terminate call that is repeated behind a stale Describe does not shrink the group',
    removal({}, { groups: [{ name: 'web', size: 3, zones: [ZONES[0]] }] }),
    async ({ world, medic, terminations, endedByOthers }) => {
      world.autoScaling.freezeDescribe(2 * MINUTE);
      world.wire.intercept(TERMINATE, loseReply);
      await world.taint('web-1');
      await expect(medic.reap()).rejects.toThrow();
      await world.reconfigure({ removal: { shrink: true } });
      await medic.sweepFor(3);
      const decrements = terminations().map((call) => call.ShouldDecrementDesiredCapacity);
      expect([decrements, endedByOthers()]).toEqual([[false, false], []]);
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
    'a node that is replaced for lack of a place in quarantine does not take that of a stuck drain',
    removal({ quarantine: { max: 1 } }),
    async ({ world, medic, terminated }) => {
      const spec = { nodeSelector: { 'kubernetes.io/hostname': 'web-1' } };
      await world.addApp({ name: 'db', replicas: 1, minAvailable: 1, spec });
      const report = world.report('web-2', { remedy: 'replace' });
      await world.advance(5 * SECOND);
      for (const name of ['web-1', 'web-2']) await world.taint(name, mark('drain-quarantine'));
      await medic.reap();
      await medic.deliver(report);
      await medic.reap();
      expect([terminated(), await world.statusOf('web-1')]).toEqual([
        ['web-2'],
        expect.stringMatching(/^EvictionRefused/),
      ]);
    },
  );

  scenario('a mark that is taken off does not take a Spot warning with it', {}, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();
    await world.untaint('web-1');
    await medic.deliver(world.spotWarning('web-1'));
    await medic.reap();
    expect([disrupted(), (await world.node('web-1')).spec.unschedulable]).toEqual([['job'], true]);
    expect(world.bus.published.map(({ detail }) => detail.reason)).not.toContain('Unmarked');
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

  scenario(
    'a stuck drain for a scale-in, which has no slot, lets no empty node past the limit',
    { config: { health: { drainOnScaleIn: true } }, groups: [{ name: 'web', size: 4, managed: false }] },
    async ({ world, medic, terminated }) => {
      const spec = { nodeSelector: { 'kubernetes.io/hostname': 'web-4' } };
      await world.addApp({ name: 'db', replicas: 1, minAvailable: 1, spec });
      await medic.reap();
      world.autoScaling.groups[0].desired = 3;
      await medic.sweepFor(1);
      expect(await world.statusOf('web-4')).toMatch(/^EvictionRefused/);
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    },
  );
});
