// A pool's size, while a Describe may not show every call that was made.
import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { loseReply } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { TERMINATE } from '../support/faults.js';
import { addGpuPod, nodesOf, onDemand, RESIZE, runUntilPlaced, setting, standing } from '../support/pools.js';
import { scenario } from './scenario.js';

const sizesAsked = (world) => world.wire.callsTo(RESIZE).map(({ input }) => Number(input.DesiredCapacity));
const deletePod = (world, name) =>
  world.call('DELETE', `/api/v1/namespaces/default/pods/${name}`, { gracePeriodSeconds: 0 });

async function addPods(world, ...names) {
  for (const name of names) await addGpuPod(world, name);
  return names;
}

describe("a pool's size", () => {
  scenario(
    "stays within its maximum while nodes with another tool's mark are rotated",
    setting({ ...onDemand(), removal: { mode: 'rotate', maxInFlight: 3 } }, { size: 3 }),
    async (stage) => {
      const { world, medic, group } = stage;
      const nodes = await nodesOf(world, await runningPods(stage, 'a', 'b', 'c'));
      for (const node of nodes) await world.taint(node, 'atlassian.com/escalator-force=rotate:NoSchedule');
      const inStandby = () => group.instances.filter(({ state }) => state === 'Standby').length;
      await medic.sweepUntil('all three are in Standby', () => inStandby() === 3, 5);
      await runUntilPlaced(stage, ...(await addPods(world, 'd', 'e', 'f', 'g')));
      expect(sizesAsked(world)).toEqual([4]);
    },
  );

  scenario(
    'is not raised while a call that shrinks it is under way, which could leave its zones uneven',
    { ...setting(onDemand({ idleTimeout: '1m' }), { size: 2, zones: ['us-east-1a', 'us-east-1b'] }), timed: true },
    async (stage) => {
      const { world, medic } = stage;
      await runningPods(stage, 'a');
      let askedMeanwhile;
      world.wire.intercept(TERMINATE, async (_call, perform) => {
        await addPods(world, 'b', 'c');
        await medic.tendPools();
        askedMeanwhile = sizesAsked(world);
        return perform();
      });
      await medic.sweepUntil('the idle node has gone', () => askedMeanwhile, 10);
      await runUntilPlaced(stage, 'b', 'c');
      expect([askedMeanwhile, sizesAsked(world)]).toEqual([[], [3]]);
    },
  );

  scenario(
    'grows by one for one pod, just after it was at four',
    setting(onDemand({ idleTimeout: '15s' }), { size: 1, managed: false }),
    async (stage) => {
      const { world, medic, group } = stage;
      await medic.sweep();
      const startedAt = world.clock.now();
      for (const name of await runningPods(stage, 'a', 'b', 'c', 'd')) await world.finishPod(name);
      while (group.instances.length > 0) {
        await medic.sweep();
        await world.advance(MINUTE / 4);
      }
      await addPods(world, 'small');
      await medic.tendPools();
      expect([sizesAsked(world), world.clock.now() - startedAt < 5 * MINUTE]).toEqual([[4, 1], true]);
    },
  );

  scenario(
    'does not count the machines that a stale Describe still shows after they idled away',
    setting(onDemand({ max: 8, idleTimeout: '1m' }), { size: 2 }),
    async (stage) => {
      const { world, medic, group } = stage;
      await medic.sweepFor(1);
      await medic.tendPools();
      world.autoScaling.freezeDescribe(2 * MINUTE);
      await medic.reap();
      expect(group.desired).toBeLessThan(2);
      await addPods(world, 'a', 'b');
      await medic.tendPools();
      await runUntilPlaced(stage, 'a', 'b');
      expect(Math.max(...sizesAsked(world))).toBe(2);
    },
  );

  scenario(
    'grows by one for one pod, beside instances that someone keeps in Standby',
    setting(onDemand({ max: 8 }), { size: 3 }),
    async (stage) => {
      const { world, group } = stage;
      for (const { id, nodeName } of group.instances) {
        await world.patchNode(nodeName, { spec: { unschedulable: true } });
        world.autoScaling.EnterStandby({ InstanceIds: [id], ShouldDecrementDesiredCapacity: true });
      }
      await runningPods(stage, 'a');
      expect(sizesAsked(world)).toEqual([1]);
    },
  );

  const twoGroups = setting({ ...onDemand({ max: 1 }), prefer: ['gpu-a', 'gpu-b'] }, {}, { name: 'gpu-b' });

  scenario('counts a launch whose reply was lost before it turns to the next group', twoGroups, async (stage) => {
    const { world, medic, groups } = stage;
    await medic.sweepFor(1);
    await addPods(world, 'a');
    world.autoScaling.freezeDescribe(2 * MINUTE);
    world.wire.intercept(RESIZE, loseReply);
    await expect(medic.tendPools()).rejects.toThrow('socket hang up');
    await medic.sweepFor(3);
    expect([groups[0].launched, groups[1].launched]).toEqual([1, 0]);
  });

  scenario('does not count a launch that AWS refused', twoGroups, async ({ world, medic, groups }) => {
    await addPods(world, 'a');
    world.wire.intercept(RESIZE, () => Promise.reject(new AwsError('AccessDenied', 'not by this role', 403)));
    await expect(medic.tendPools()).rejects.toThrow('not by this role');
    await medic.tendPools();
    expect([groups[0].desired, groups[1].desired]).toEqual([0, 1]);
  });

  scenario(
    'is left alone after the ledger was deleted, until a Describe can be trusted',
    setting(onDemand(), { size: 1 }),
    async (stage) => {
      const { world, medic, group } = stage;
      await runningPods(stage, 'a');
      await medic.sweepFor(1);
      world.autoScaling.freezeDescribe(4 * MINUTE);
      await addPods(world, 'b', 'c', 'd');
      await medic.tendPools();
      await world.deleteLedger('pools');
      for (const name of ['c', 'd']) await deletePod(world, name);
      await medic.sweepFor(1);
      expect([sizesAsked(world), await standing(world)]).toEqual([[4], ['SizeUnconfirmed']]);
      await medic.sweepFor(5);
      expect([group.desired, await standing(world)]).toEqual([4, ['InSync']]);
    },
  );

  scenario('grows at once after a first install', setting(onDemand()), async ({ world, medic, group }) => {
    await addPods(world, 'a');
    await medic.tendPools();
    expect(group.desired).toBe(1);
  });
});

async function runningPods(stage, ...names) {
  await runUntilPlaced(stage, ...(await addPods(stage.world, ...names)));
  return names;
}
