import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { ZONES } from '../../sandbox/loopback.js';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { addGuardedPod, PROTECTED } from './draining.js';
import { scenario } from './scenario.js';

const SURGE = 'node-medic/bad=surge:NoSchedule';
const web = (group, config = {}) => ({ config, groups: [{ name: 'web', size: 3, ...group }] });
const statesOf = ({ instances }) => instances.map(({ state }) => state);

export function retirement(world, name, inHowLong) {
  const detail = {
    service: 'EC2',
    eventTypeCategory: 'scheduledChange',
    eventTypeCode: 'AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED',
    startTime: new Date(world.clock.now() + inHowLong).toUTCString(),
    affectedEntities: [{ entityValue: world.instanceOf(name).id }],
  };
  return anEvent('aws.health', 'AWS Health Event', detail, world.clock.now());
}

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
    'no removal starts in a zone under a zonal shift',
    web({ size: 6 }),
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'eks-arc-zonal-shift/impaired-zone:NoSchedule');
      for (const name of ['web-2', 'web-4']) await world.taint(name);
      await medic.sweepFor(4);
      expect([terminated(), await world.statusOf('web-4')]).toEqual([['web-2'], expect.stringMatching(/^ZonalShift/)]);
    },
  );
});

describe('Standby', () => {
  scenario('is waited for while a load balancer lets go', web({ standbyTime: 5 * MINUTE }), async (stage) => {
    const { world, medic, terminated, terminations } = stage;
    await world.taint('web-1', SURGE);
    await medic.sweepUntil('it goes', () => terminated().length > 0, 8);
    expect(terminations()).toHaveLength(1);
  });

  scenario('cannot be left at the maximum, which is said, and stops nothing', web({ max: 3 }), async (stage) => {
    const { world, medic, group, command } = stage;
    await addGuardedPod(world, 'db', 'web-1');
    await world.taint('web-1', SURGE);
    await medic.sweepFor(3);
    await world.untaint('web-1');
    await medic.sweepFor(2);
    expect(await world.statusOf('web-1')).toMatch(/^GroupAtMaximum/);
    expect((await world.node('web-1')).spec.unschedulable).toBeUndefined();
    const { code, stdout } = await command('uninstall');
    expect([code, stdout.replaceAll(/\s+/g, ' ')]).toEqual([0, expect.stringMatching(/web-1: .*Standby.*maximum/)]);
    expect(group.desired).toBe(3);
  });

  scenario('is not left if AWS would then end a busy node to even the zones', web({ size: 5 }), async (stage) => {
    const { world, medic, endedByOthers } = stage;
    await addGuardedPod(world, 'db', 'web-1');
    await world.taint('web-1', SURGE);
    await medic.sweepFor(3);
    await world.untaint('web-1');
    await medic.sweepFor(5);
    expect([endedByOthers(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^ZoneBalance/)]);
  });

  const flapping = { health: { conditions: [{ type: 'Sick', status: 'True', for: 0, mode: 'surge' }] } };
  scenario(
    'a flapping signal grows a group by one at most',
    web({ zones: ['a'] }, flapping),
    async ({ world, medic, group }) => {
      const nodes = ['web-1', 'web-1', 'web-2', 'web-1', 'web-2'];
      for (const node of new Set(nodes)) await addGuardedPod(world, `on-${node}`, node);
      for (const node of nodes) {
        for (const status of ['True', 'False']) {
          await world.setCondition(node, 'Sick', status);
          await medic.sweepFor(4);
        }
      }
      expect([world.wire.callsTo('autoscaling:ExitStandby').length, statesOf(group)]).toEqual([
        5,
        Array(4).fill('InService'),
      ]);
    },
  );

  const forget = (world) => world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': null } } });
  const losses = {
    'its Node is deleted, it is ended': [
      (world) => world.call('DELETE', pathOf('nodes', undefined, 'web-1')),
      ['web-1'],
    ],
    'its record is deleted, the surge goes on': [forget, ['web-1']],
    'its record and its mark are deleted, it returns': [
      (world) => forget(world).then(() => world.untaint('web-1')),
      [],
    ],
  };
  for (const [what, [lose, ended]] of Object.entries<any>(losses)) {
    scenario(`when ${what}`, {}, async ({ world, medic, group, terminated }) => {
      await world.taint('web-1', SURGE);
      await medic.reap();
      await lose(world);
      await medic.sweepFor(10);
      expect([terminated(), new Set(statesOf(group))]).toEqual([ended, new Set(['InService'])]);
    });
  }
});

describe("AWS's maintenance", () => {
  scenario('alarms 30 minutes ahead if the node still waits', {}, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'shop', node: 'web-1' });
    await medic.deliver(retirement(world, 'web-1', HOUR));
    await medic.sweepFor(1);
    await world.advance(28 * MINUTE);
    await medic.sweepFor(1);
    expect(medic.metric('OverdueNodes')).toBe(0);
    await medic.sweepFor(2);
    expect([medic.metric('OverdueNodes'), disrupted()]).toEqual([1, []]);
    expect(await world.statusOf('web-1')).toMatch(/^MaintenanceDue/);
  });

  const withLead = web({ size: 15 }, { health: { maintenanceLead: '45m' }, removal: { maxInFlight: 3 } });
  scenario("with maintenanceLead drains, but for a person's wait and a protected pod", withLead, async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'shop', node: 'web-1' });
    await world.addPod({ name: 'precious', node: 'web-1', annotations: PROTECTED });
    await world.addPod({ name: 'job', node: 'web-2' });
    await world.taint('web-2', 'node-medic/bad=wait:NoSchedule');
    await medic.deliver(retirement(world, 'web-1', HOUR), retirement(world, 'web-2', HOUR));
    await medic.sweepFor(14);
    expect(disrupted()).toEqual([]);
    await medic.sweepFor(3);
    expect(disrupted()).toEqual(['shop']);
  });
});

describe('a group that someone is scaling in', () => {
  const setting = { config: { removal: { shrink: true } }, groups: [{ name: 'web', size: 4, zones: [ZONES[0]] }] };
  scenario('is not shrunk further, though the Describe is older than the scale-in', setting, async (stage) => {
    const { world, medic, group, terminations } = stage;
    await world.taint('web-1');
    group.desired = 3;
    world.autoScaling.freezeDescribe(2 * MINUTE);
    await medic.sweep();
    expect([terminations().map((call) => call.ShouldDecrementDesiredCapacity), group.desired]).toEqual([[false], 3]);
  });
});
