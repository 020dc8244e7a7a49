import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { ZONES } from '../../sandbox/loopback.js';
import { first, loseReply, loseRequest } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { TERMINATE } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const web = (group, config = {}) => ({ config, groups: [{ name: 'web', size: 3, ...group }] });

describe('a group with weights', () => {
  scenario('is paced in instances', web({ size: 10, weight: 8 }), async ({ world, medic, terminated }) => {
    for (const name of await world.nodeNames()) await world.taint(name);
    await medic.reap();
    expect(terminated()).toHaveLength(1);
    await medic.sweepUntil('the next goes', () => terminated().length === 2, 3);
  });

  scenario('is not shrunk', web({ weight: 8 }, { removal: { shrink: true } }), async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    await medic.reap();
    expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^WeightedGroup/)]);
  });
});

describe('zones', () => {
  const onDemand = { pools: [{ name: 'web', match: { name: 'web' }, onDemand: { max: 4, idleTimeout: '1m' } }] };
  const twoZones = { size: 4, zones: ['a', 'b'] };
  const addJobsInOneZone = (world) =>
    Promise.all(['web-1', 'web-3'].map((node) => world.addPod({ name: `on-${node}`, node })));

  scenario('an idle node stays if AWS would end a busy one for it', web(twoZones, onDemand), async (stage) => {
    const { world, medic, group, terminated, endedByOthers } = stage;
    await addJobsInOneZone(world);
    await medic.sweepFor(10);
    expect([terminated(), endedByOthers()]).toEqual([['web-2'], []]);
    expect(await world.statusOf('web-4')).toMatch(/^ZoneBalance/);
    for (const name of ['on-web-1', 'on-web-3']) await world.finishPod(name);
    await medic.sweepUntil('the pool is empty', () => group.instances.length === 0, 10);
    expect(endedByOthers()).toEqual([]);
  });

  scenario(
    'it goes if AZRebalance is suspended',
    web({ ...twoZones, suspended: ['AZRebalance'] }, onDemand),
    async (stage) => {
      await addJobsInOneZone(stage.world);
      await stage.medic.sweepFor(6);
      expect(stage.terminated()).toEqual(['web-2', 'web-4']);
    },
  );

  scenario(
    'a marked one is replaced instead',
    web(twoZones, { removal: { shrink: true, maxInFlight: 2 } }),
    async (stage) => {
      const { world, medic, group, terminated, endedByOthers } = stage;
      await addJobsInOneZone(world);
      for (const name of ['web-2', 'web-4']) await world.taint(name);
      await medic.sweepFor(6);
      expect([terminated().length, group.desired, endedByOthers()]).toEqual([2, 3, []]);
    },
  );

  scenario(
    'a shrink that keeps the zones even only after another waits until that one has happened',
    web({ size: 3, zones: ['a', 'b'] }, { removal: { shrink: true, maxInFlight: 2 } }),
    async ({ world, medic, group, terminated, endedByOthers }) => {
      await world.addPod({ name: 'job', node: 'web-3' });
      const { id } = world.instanceOf('web-1');
      world.wire.intercept(
        ({ action, input }) => action === TERMINATE && input.InstanceId === id,
        () => {
          throw new AwsError('AccessDenied', 'not now');
        },
      );
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await expect(medic.reap()).rejects.toThrow('not now');
      expect([terminated(), await world.statusOf('web-2')]).toEqual([
        [],
        expect.stringMatching(/another zone comes first/),
      ]);
      await world.advance(MINUTE);
      await medic.sweepFor(5);
      expect([terminated(), group.desired, endedByOthers()]).toEqual([['web-1', 'web-2'], 1, []]);
    },
  );

  scenario(
    'an idle pool of three zones is gone within two sweeps of its first node',
    web(
      { size: 30, zones: ['a', 'b', 'c'] },
      {
        removal: { maxInFlight: 30 },
        pools: [{ name: 'web', match: { name: 'web' }, onDemand: { max: 30, idleTimeout: '1m' } }],
      },
    ),
    async (stage) => {
      const { medic, terminated, endedByOthers } = stage;
      await medic.sweepUntil('the first goes', () => terminated().length > 0);
      await medic.sweepFor(1);
      expect([terminated().length, endedByOthers()]).toEqual([30, []]);
    },
  );

  scenario(
    'a shrink still counts when its Node and its slot have gone before the Describe shows it',
    web({ ...twoZones, managed: false, shutdownTime: MINUTE / 2 }, { removal: { shrink: true, joinTimeout: '30s' } }),
    async ({ world, medic, terminated, endedByOthers }) => {
      await addJobsInOneZone(world);
      world.autoScaling.freezeDescribe(4.5 * MINUTE);
      await world.taint('web-2');
      await medic.sweepFor(3);
      expect(await world.nodeNames()).not.toContain('web-2');
      await world.taint('web-4');
      await medic.sweepFor(12);
      expect([terminated(), endedByOthers()]).toEqual([['web-2', 'web-4'], []]);
    },
  );

  scenario(
    'no removal starts in a zone under a zonal shift',
    web({ size: 6 }),
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'eks-arc-zonal-shift/impaired-zone:NoSchedule');
      for (const name of ['web-2', 'web-4']) await world.taint(name);
      await medic.sweepFor(4);
      expect([terminated(), await world.statusOf('web-4')]).toEqual([['web-2'], expect.stringMatching(/^ZonalShift/)]);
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
});

describe('a group that someone is scaling in', () => {
  const setting = { config: { removal: { shrink: true } }, groups: [{ name: 'web', size: 4, zones: [ZONES[0]] }] };
  scenario('is not shrunk while the Describe is older than the scale-in', setting, async (stage) => {
    const { world, medic, group, terminations } = stage;
    await world.taint('web-1');
    group.desired = 3;
    world.autoScaling.freezeDescribe(2 * MINUTE);
    await medic.sweepFor(2);
    expect([terminations(), group.desired]).toEqual([[], 3]);
  });

  scenario(
    'a group that is scaling in is not shrunk, though a call for another of its nodes had no answer',
    removal({ shrink: true, maxInFlight: 2 }, { groups: [{ name: 'web', size: 5, zones: [ZONES[0]] }] }),
    async ({ world, medic, group }) => {
      world.wire.intercept(TERMINATE, loseRequest);
      await world.taint('web-1');
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      await world.taint('web-5');
      group.desired = 4;
      world.autoScaling.freezeDescribe(2 * MINUTE);
      await medic.sweep();
      expect(group.desired).toBe(4);
    },
  );
});

describe('a terminate call with no answer', () => {
  scenario(
    'is not counted as a decrement once it has been repeated without one',
    removal({ shrink: true, maxInFlight: 2 }, { groups: [{ name: 'web', size: 4, zones: ['a', 'b'] }] }),
    async ({ world, medic, group, terminated }) => {
      world.wire.intercept(TERMINATE, loseRequest);
      await world.taint('web-2');
      await expect(medic.reap()).rejects.toThrow('node web-2: socket hang up');
      world.wire.intercept(
        TERMINATE,
        first(() => world.autoScaling.freezeDescribe(2 * MINUTE)),
      );
      await world.advance(6 * MINUTE);
      await medic.reap();
      await world.taint('web-1');
      await medic.reap();
      expect([terminated(), group.desired]).toEqual([['web-2'], 4]);
      expect(await world.statusOf('web-1')).toMatch(/^GroupUnsettled/);
    },
  );

  scenario(
    'a terminate call that is repeated behind a stale Describe does not shrink the group',
    removal({}, { groups: [{ name: 'web', size: 3, zones: [ZONES[0]] }] }),
    async ({ world, medic, terminations, endedByOthers }) => {
      world.autoScaling.freezeDescribe(2 * MINUTE);
      world.wire.intercept(TERMINATE, loseReply);
      await world.taint('web-1');
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      await world.reconfigure({ removal: { shrink: true } });
      await medic.sweepFor(3);
      const decrements = terminations().map((call) => call.ShouldDecrementDesiredCapacity);
      expect([decrements, endedByOthers()]).toEqual([[false, false], []]);
    },
  );
});

describe('a group that is still changing its size', () => {
  const shrinking = web({ zones: [ZONES[0]] }, { removal: { shrink: true } });

  scenario('is shrunk once it has settled', shrinking, async ({ world, medic, group, terminated }) => {
    group.desired = 4;
    world.autoScaling.freezeDescribe(2 * MINUTE);
    await world.taint('web-1');
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(/^GroupUnsettled/);
    await medic.sweepFor(4);
    expect([terminated(), group.desired]).toEqual([['web-1'], 3]);
  });

  scenario('gets a replacement instead after 5 minutes', shrinking, async ({ world, medic, group, terminated }) => {
    Object.assign(group, { desired: 4, launchError: 'no capacity' });
    await world.taint('web-1');
    await medic.sweepFor(5);
    expect(terminated()).toEqual([]);
    await medic.sweepFor(1);
    expect([terminated(), group.desired]).toEqual([['web-1'], 4]);
  });

  scenario(
    'loses an idle node at once if its launches fail',
    web({ size: 1 }, { pools: [{ name: 'web', match: { name: 'web' }, onDemand: { max: 4, idleTimeout: '1m' } }] }),
    async ({ world, medic, group, terminations }) => {
      Object.assign(group, { desired: 2, launchError: 'no capacity' });
      await world.advance(MINUTE);
      await medic.sweepFor(3);
      expect(terminations().map((call) => call.ShouldDecrementDesiredCapacity)).toEqual([true]);
    },
  );

  scenario('is assumed after the ledger is deleted', shrinking, async ({ world, medic, group, terminated }) => {
    await world.taint('web-1');
    await medic.sweepFor(3);
    await world.deleteLedger();
    await medic.sweepFor(1);
    await world.taint('web-2');
    await medic.sweepFor(3);
    expect(terminated()).toEqual(['web-1']);
    await medic.sweepFor(3);
    expect([terminated(), group.desired]).toEqual([['web-1', 'web-2'], 1]);
  });
});
