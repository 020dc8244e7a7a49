import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

describe('reports', () => {
  scenario('vanished-instance', {}, async ({ world, medic, terminated }) => {
    const at = world.clock.now();
    const malformed = anEvent('acme.check', 'Node Unhealthy', { reason: 'no subject' }, at);
    await medic.deliver(
      anEvent('acme.check', 'Node Unhealthy', { instanceId: 'i-0dead0000000000000' }, at),
      malformed,
      world.report('web-1'),
      'not JSON',
    );
    expect(medic.deadLetters).toEqual([JSON.stringify(malformed), 'not JSON']);
    expect(medic.logs.find(({ level }) => level === 'error').error).toMatch(/needs node or instanceId/);
    expect([world.wire.callsTo('list nodes').length, world.wire.callsTo('patch nodes').length]).toEqual([1, 1]);
    expect(world.bus.published).toEqual([
      { source: 'node-medic', 'detail-type': 'Wake', detail: { target: 'reaper' } },
    ]);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('a report from the future can be withdrawn', {}, async ({ world, medic, terminated }) => {
    await medic.deliver({ ...world.report('web-1'), time: '2099-01-01T00:00:00Z' });
    await world.advance(MINUTE);
    await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
    await medic.reap();
    expect([terminated(), await world.taintOn('web-1')]).toEqual([[], undefined]);
  });

  scenario('stale-replay', {}, async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    const unhealthy = world.report('web-1');
    await medic.deliver(unhealthy);
    await medic.sweepFor(1);
    expect(await world.taintOn('web-1')).toMatchObject({ value: 'wait', effect: 'NoSchedule' });
    await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
    await medic.deliver(unhealthy);
    await medic.sweepFor(2);
    const { spec } = await world.node('web-1');
    expect([spec.taints ?? [], spec.unschedulable]).toEqual([[], undefined]);
  });

  scenario(
    "Node Healthy withdraws neither another source's report nor a person's taint",
    {},
    async ({ world, medic }) => {
      for (const node of ['web-1', 'web-2']) await world.addPod({ name: `job-${node}`, node });
      await world.taint('web-2');
      await medic.deliver(
        world.report('web-1'),
        world.report('web-1', {}, 'Node Unhealthy', 'other.check'),
        world.report('web-2'),
      );
      await medic.sweepFor(1);
      await medic.deliver(world.report('web-1', {}, 'Node Healthy'), world.report('web-2', {}, 'Node Healthy'));
      await medic.reap();
      for (const node of ['web-1', 'web-2']) expect(await world.taintOn(node)).toBeDefined();
    },
  );

  scenario(
    'taking the taint off dismisses the reports so far, but not later ones',
    {},
    async ({ world, medic, terminated }) => {
      const event = world.report('web-1');
      await medic.deliver(event);
      world.after(5 * SECOND, () => world.untaint('web-1'));
      await medic.reap();
      await medic.deliver(event);
      await medic.sweepFor(2);
      expect([terminated(), await world.taintOn('web-1'), await world.statusOf('web-1')]).toEqual([
        [],
        undefined,
        undefined,
      ]);
      await medic.deliver(world.report('web-1'));
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    'a cordon stays ours when its report is withdrawn just as a soft mark gets its turn',
    {},
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await medic.deliver(world.report('web-1'));
      await medic.sweepFor(1);
      await world.taint('web-1', 'node-medic/bad=surge:PreferNoSchedule');
      await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
      await medic.reap();
      await world.untaint('web-1');
      await medic.reap();
      expect((await world.node('web-1')).spec.unschedulable).toBeUndefined();
    },
  );
});
