import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const ten = { groups: [{ name: 'web', size: 10 }] };
const names = (amount) => Array.from({ length: amount }, (_, index) => `web-${index + 1}`);
const reasonOf = async (world, node) => (await world.statusOf(node))?.split(':')[0];

/** Seven busy nodes of ten are reported for a drain. */
async function trip({ world, medic }) {
  for (const node of names(7)) await world.addPod({ name: `job-${node}`, node });
  await medic.deliver(...names(7).map((node) => world.report(node, { mode: 'drain' })));
  await medic.sweepFor(1);
}

/** Whether the guard holds a new report. */
async function holds({ world, medic }) {
  await medic.deliver(world.report('web-10', {}, 'Node Unhealthy', 'other.check'));
  await medic.reap();
  return (await reasonOf(world, 'web-10')) === 'Outage';
}

describe('the outage guard', () => {
  scenario('harms no job while reports are dismissed one by one', ten, async (context) => {
    const { medic, kubeCommand, disrupted, terminated } = context;
    await trip(context);
    for (const nodes of ['web-1', 'web-2', 'web-3 web-4 web-5', 'web-6 web-7']) {
      await kubeCommand(`unmark ${nodes}`);
      await medic.sweepFor(12);
    }
    expect([disrupted(), terminated(), medic.metric('OutageHeldNodes')]).toEqual([[], [], 0]);
  });

  for (const silence of [`unmark ${names(7).join(' ')}`, 'mute acme.check --for 1d']) {
    scenario(`lifts an hour and ten minutes after ${silence.split(' ')[0]}`, ten, async (context) => {
      const { world, medic, kubeCommand, disrupted, terminated } = context;
      await trip(context);
      await kubeCommand(silence);
      await medic.sweepFor(12);
      await world.advance(HOUR - 13 * MINUTE);
      await medic.sweepFor(9);
      expect(await holds(context)).toBe(true);
      await medic.sweepFor(4);
      expect([disrupted(), terminated()]).toEqual([[], ['web-10']]);
    });
  }

  scenario('lifts after ten minutes in a row with few suspects', ten, async (context) => {
    const { world, medic, disrupted } = context;
    const say = (type) => medic.deliver(...names(6).map((node) => world.report(node, { mode: 'drain' }, type)));
    await trip(context);
    await say('Node Healthy');
    await medic.sweepFor(8);
    await say('Node Unhealthy');
    await medic.sweepFor(1);
    await say('Node Healthy');
    await medic.sweepFor(9);
    expect(disrupted()).toEqual([]);
    await medic.sweepFor(3);
    expect(disrupted()).toEqual(['job-web-7']);
  });

  scenario('is lifted by resume only when it holds no report', ten, async (context) => {
    const { medic, kubeCommand, disrupted, terminated } = context;
    await trip(context);
    await kubeCommand(`unmark ${names(6).join(' ')}`);
    expect((await kubeCommand('resume web')).stdout).toMatch(/stays for group web, because reports stand on web-7/);
    await medic.sweepFor(2);
    await kubeCommand('mark web-7 --mode wait');
    expect((await kubeCommand('resume web')).stdout).toContain('Lifted the outage guard for group web');
    expect(await holds(context)).toBe(false);
    expect([disrupted(), terminated()]).toEqual([[], ['web-10']]);
  });

  scenario('outlives the ledger', ten, async (context) => {
    await trip(context);
    await context.kubeCommand(`unmark ${names(7).join(' ')}`);
    await context.world.deleteLedger();
    expect(await holds(context)).toBe(true);
  });

  scenario(
    'trips when a broken checker reports every node, 6 seconds apart',
    { timed: true, groups: [{ name: 'web', size: 10, bootTime: SECOND }], config: { removal: { maxInFlight: 2 } } },
    async ({ world, medic, terminated }) => {
      const deployment = medic.deploy().startSchedule();
      for (const node of names(10)) {
        deployment.send(world.report(node));
        await world.advance(6 * SECOND);
      }
      await world.advance(20 * MINUTE);
      expect(terminated().length).toBeLessThanOrEqual(7);
      expect(medic.metric('OutageHeldNodes')).toBe(10 - terminated().length);
    },
  );

  scenario(
    'trips when a broken checker reports every node, 3 minutes apart',
    ten,
    async ({ world, medic, terminated }) => {
      for (const node of names(13)) {
        await medic.deliver(world.report(node));
        await medic.sweepFor(3);
      }
      // The third report in a zone of three trips it there: 3 suspects of 5, with the two that have gone.
      expect([terminated().length, medic.metric('OutageHeldNodes')]).toEqual([7, 6]);
    },
  );

  scenario(
    'is not tripped by a roll',
    { groups: [{ name: 'web', size: 4 }], config: { removal: { maxInFlight: 4 } } },
    async ({ world, medic, terminated }) => {
      for (const node of names(4)) await world.taint(node);
      await medic.sweepUntil('the roll ends', () => terminated().length === 4);
      await world.advance(31 * MINUTE);
      await medic.deliver(world.report('web-5'), world.report('web-6'));
      await medic.sweepFor(1);
      expect(terminated()).toHaveLength(6);
    },
  );
});

describe('the cap on taints', () => {
  const maintenance = (world, node) => {
    const detail = {
      service: 'EC2',
      eventTypeCategory: 'scheduledChange',
      affectedEntities: [{ entityValue: world.instanceOf(node).id }],
    };
    return anEvent('aws.health', 'AWS Health Event', detail, world.clock.now());
  };

  async function twoWait({ world, medic }) {
    for (const node of names(2)) await world.addPod({ name: `job-${node}`, node });
    await medic.deliver(...names(2).map((node) => maintenance(world, node)));
    await medic.sweepFor(1);
  }

  scenario(
    'lets a dead node be replaced while two maintenance notices wait',
    { ...ten, config: { health: { conditions: [{ type: 'Ready', status: 'Unknown', for: '1m' }] } } },
    async (context) => {
      await twoWait(context);
      await context.world.killKubelet('web-3');
      await context.medic.sweepFor(4);
      expect([context.terminated(), context.disrupted()]).toEqual([['web-3'], []]);
    },
  );

  scenario(
    'lets drains pass nodes that wait, but only as many as the cap',
    { groups: [{ name: 'web', size: 14 }] },
    async (context) => {
      const { world, medic } = context;
      await twoWait(context);
      const modes = { 'web-3': 'wait', 'web-4': 'drain', 'web-5': 'drain', 'web-6': 'drain' };
      await medic.deliver(...Object.entries(modes).map(([node, mode]) => world.report(node, { mode })));
      await medic.reap();
      const first = (node) => world.bus.published.find(({ detail }) => detail.name === node).detail.reason;
      expect(Object.keys(modes).map(first)).toEqual(['TooManyMarks', 'Reported', 'Reported', 'TooManyMarks']);
    },
  );

  scenario('two reported nodes that are held do not keep a dead one out', ten, async ({ world, medic, terminated }) => {
    for (const name of ['web-1', 'web-2']) await medic.deliver(world.report(name, { mode: 'drain', remedy: 'reboot' }));
    await medic.sweepFor(1);
    await world.setCondition('web-3', 'Ready', 'False');
    await medic.deliver(world.report('web-3', { mode: 'drain' }));
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['web-3']);
  });
});
