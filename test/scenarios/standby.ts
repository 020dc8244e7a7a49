import { describe, expect } from 'vitest';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { mark, removal } from '../support/marks.js';
import { addGuardedPod } from '../support/pods.js';
import { scenario } from './scenario.js';

const SURGE = 'node-medic/bad=surge:NoSchedule';
const web = (group, config = {}) => ({ config, groups: [{ name: 'web', size: 3, ...group }] });
const statesOf = ({ instances }) => instances.map(({ state }) => state);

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

  scenario(
    'is not left after a write that stalled while a replacement filled its zone',
    { ...web({ zones: ['a', 'b'] }, { removal: { quietPeriod: 0, maxInFlight: 2 } }), timed: true },
    async ({ world, medic, terminated, endedByOthers }) => {
      world.instanceOf('web-3').zone = 'b';
      await addGuardedPod(world, 'db', 'web-1');
      await world.taint('web-1', SURGE);
      await medic.sweepFor(3);
      await world.untaint('web-1');
      const stall = async () => {
        await world.taint('web-2');
        await world.clock.sleep(9 * SECOND);
      };
      world.wire.intercept(({ action, name }) => action === 'patch nodes' && name === 'web-1', first(stall));
      await medic.sweepFor(10);
      expect([terminated(), endedByOthers()]).toEqual([['web-2'], []]);
      expect(await world.statusOf('web-1')).toMatch(/^ZoneBalance/);
    },
  );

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

  scenario(
    'keeps its slot behind a stale Describe, when its mark changes to wait',
    {},
    async ({ world, medic, disrupted }) => {
      for (const node of ['web-1', 'web-2']) await world.addPod({ name: `on-${node}`, node });
      world.autoScaling.freezeDescribe(3 * MINUTE);
      await world.taint('web-1', mark('rotate'));
      await medic.reap();
      await world.taint('web-1', mark('wait'));
      await world.taint('web-2', mark('drain'));
      await medic.sweepFor(2);
      expect([disrupted(), await world.statusOf('web-2')]).toEqual([[], expect.stringMatching(/^MaxInFlight/)]);
    },
  );

  scenario(
    'is left only once the group has settled after our terminate call',
    { groups: [{ name: 'web', size: 3, managed: false }] },
    async (stage) => {
      const { world, medic, group, endedByOthers } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1', mark('rotate'));
      await medic.sweepFor(5);
      group.desired = 4;
      await world.advance(5 * MINUTE);
      await world.untaint('web-1');
      await medic.sweepFor(1);
      expect(await world.statusOf('web-1')).toMatch(/^ZoneBalance/);
      // The Describe shows web-5 going, and not the launch that takes its place in the same zone.
      world.wire.intercept('autoscaling:TerminateInstanceInAutoScalingGroup', async (_call, perform) => {
        const reply = await perform();
        world.autoScaling.freezeDescribe(2 * MINUTE);
        return reply;
      });
      await world.taint('web-5');
      await medic.sweepFor(1);
      expect([world.instanceOf('web-1').state, await world.statusOf('web-1')]).toEqual([
        'Standby',
        expect.stringMatching(/^GroupUnsettled/),
      ]);
      await medic.sweepFor(10);
      expect(endedByOthers()).toEqual([]);
    },
  );

  for (const [what, config] of Object.entries({ removal: { removal: { enabled: false } }, dryRun: { dryRun: true } }))
    scenario(`raises the alarm when ${what} is switched in mid-rotation`, {}, async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1', mark('rotate'));
      await medic.sweepFor(5);
      expect(medic.metric('OverdueNodes')).toBe(0);
      await world.reconfigure(config);
      await medic.sweepFor(1);
      expect(medic.metric('OverdueNodes')).toBe(1);
    });
});

describe('uninstall finds an instance in Standby', () => {
  const surging = async ({ world, medic }) => {
    await world.taint('web-1', mark('surge'));
    await medic.reap();
    await world.advance(2 * MINUTE);
  };

  scenario('whose record was deleted, and returns it', {}, async (stage) => {
    const { world, command } = stage;
    await surging(stage);
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': null } } });
    await command('uninstall');
    expect(world.instanceOf('web-1').state).not.toMatch(/Standby/);
  });

  scenario('whose record was deleted in quarantine, and leaves it', {}, async ({ world, medic, command }) => {
    await world.taint('web-1', mark('quarantine'));
    await medic.sweepFor(3);
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': null } } });
    await command('uninstall');
    expect(world.instanceOf('web-1').state).toBe('Standby');
  });

  scenario('whose Node was deleted, and says how to end it', {}, async (stage) => {
    const { world, command } = stage;
    await surging(stage);
    const { id } = world.instanceOf('web-1');
    await world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
    expect((await command('uninstall -o json')).json.changes).toContainEqual(
      expect.stringMatching(`${id}: leave it in Standby.*terminate-instance`),
    );
  });

  const ofSix = web({ size: 6 }, { removal: { maxInFlight: 2 } });
  scenario('beside another of its zone, and returns only one, or AWS would end a node', ofSix, async (stage) => {
    const { world, medic, group, command, endedByOthers } = stage;
    for (const node of ['web-1', 'web-4']) {
      await world.addPod({ name: `on-${node}`, node });
      await world.taint(node, mark('rotate'));
    }
    await medic.sweepFor(4);
    const { changes } = (await command('uninstall -o json')).json;
    await world.advance(10 * MINUTE);
    expect([endedByOthers(), statesOf(group).filter((state) => state === 'Standby')]).toEqual([[], ['Standby']]);
    expect(changes).toContainEqual(expect.stringMatching(/web-4: .*uneven zones.*aws autoscaling exit-standby/));
  });
});

scenario(
  'a Ready node that returns to service does not pass for a replacement',
  removal({ maxInFlight: 1 }, { groups: [{ name: 'web', size: 4 }] }),
  async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.launchError = 'InsufficientInstanceCapacity';
    const returning = Object.assign(world.instanceOf('web-4'), { state: 'Pending', stateEndsAt: Infinity });
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    await medic.reap();
    returning.state = 'InService';
    await medic.sweepFor(3);
    expect(terminated()).toEqual(['web-1']);
  },
);
