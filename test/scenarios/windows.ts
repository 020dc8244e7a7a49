import { DateTime } from 'luxon';
import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { loseRequest } from '../../sandbox/wire.js';
import { DAY, HOUR, timestamp } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

// The world starts at the real time, and the window opens three days later.
const opening = DateTime.now()
  .setZone('Europe/Berlin')
  .plus({ days: 3 })
  .set({ hour: 9 })
  .startOf('hour')
  .setLocale('en');
const windows = [{ days: opening.weekdayLong, from: '9:00', to: '16:00', timeZone: 'Europe/Berlin' }];
const OPENING = opening.toMillis();
const CLOSING = OPENING + 7 * HOUR;
// Read once, because midnight can pass between loading this file and running a test.
const today = DateTime.utc();
const utcDay = (days) => today.plus({ days }).toISODate();
const setting = { config: { removal: { windows, maxInFlight: 5 } }, groups: [{ name: 'web', size: 6 }] };
const goTo = (world, time) => world.advance(time - world.clock.now());

describe('windows and freezes', () => {
  const gates = [{ name: 'kafka', at: 'beforeEmptying', onTimeout: 'continue' }];
  scenario(
    'a node that is still at its first gate when the window closes waits for the next',
    { config: { removal: { windows, gates } } },
    async (stage) => {
      const { world, medic, disrupted } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
      await goTo(world, CLOSING - HOUR / 2);
      await medic.reap();
      expect(await world.statusOf('web-1')).toMatch(/^AwaitingGate/);
      await goTo(world, CLOSING + HOUR);
      await medic.reap();
      expect([await world.statusOf('web-1'), disrupted()]).toEqual([expect.stringMatching(/^OutsideWindow/), []]);
      await goTo(world, OPENING + 7 * DAY + 2 * HOUR);
      await medic.reap();
      expect([await world.statusOf('web-1'), disrupted()]).toEqual([expect.stringMatching(/^AwaitingGate/), []]);
    },
  );

  scenario(
    'outside a window a report taints, but the removal waits with no alarm',
    setting,
    async ({ world, medic, disrupted, terminated }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await medic.deliver(world.report('web-1', { mode: 'drain' }));
      await medic.sweepFor(1);
      await goTo(world, OPENING - 30_000);
      await medic.reap();
      expect(await world.statusOf('web-1')).toBe(
        `OutsideWindow: Group web is outside its windows. Removals start again at ${timestamp(OPENING)} (${opening.weekdayShort} 09:00 Europe/Berlin).`,
      );
      expect([await world.taintOn('web-1'), disrupted(), medic.metric('OverdueNodes')]).toEqual([
        expect.anything(),
        [],
        0,
      ]);
      await goTo(world, OPENING);
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    'a removal that has begun finishes after the window closes',
    setting,
    async ({ world, medic, terminated }) => {
      await world.addPod({ name: 'guarded', node: 'web-1', labels: { app: 'guarded' } });
      await world.addBudget('guarded', 'guarded', 1);
      await goTo(world, CLOSING - 60_000);
      await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
      await medic.sweepFor(2);
      await world.taint('web-2');
      await world.finishPod('guarded');
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    "a person's force, an unready node and a Spot warning pass, and a checker's force does not",
    { ...setting, config: { ...setting.config, health: { maxMode: 'force' } } },
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'node-medic/bad=force:NoSchedule');
      await world.killKubelet('web-2');
      await world.taint('web-2');
      await medic.deliver(world.spotWarning('web-3'), world.report('web-4', { mode: 'force' }));
      await medic.sweepFor(2);
      expect(terminated().sort()).toEqual(['web-1', 'web-2', 'web-3']);
    },
  );

  scenario(
    'maintenance passes on its last day, unless the window opens in time',
    setting,
    async ({ world, medic, terminated }) => {
      const notice = (node, startsAt) => {
        const affectedEntities = [{ entityValue: world.instanceOf(node).id }];
        const detail = {
          service: 'EC2',
          eventTypeCategory: 'scheduledChange',
          startTime: new Date(startsAt).toUTCString(),
          affectedEntities,
        };
        return anEvent('aws.health', 'AWS Health Event', detail, world.clock.now());
      };
      await medic.deliver(notice('web-1', OPENING - HOUR), notice('web-2', OPENING + 3 * HOUR));
      await medic.sweepFor(1);
      expect(terminated()).toEqual([]);
      await goTo(world, OPENING - DAY / 2);
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    'a freeze gives its reason, a pool can lift it, and an idle node goes',
    {
      config: {
        removal: { freezes: [{ from: utcDay(-1), to: utcDay(2), reason: 'year end' }] },
        pools: [
          { name: 'ci', match: { name: 'ci' }, removal: { freezes: [] } },
          { name: 'batch', match: { name: 'batch' }, onDemand: { max: 2, idleTimeout: '1m' } },
        ],
      },
      groups: [
        { name: 'web', size: 2 },
        { name: 'ci', size: 2 },
        { name: 'batch', size: 1, min: 0 },
      ],
    },
    async ({ world, medic, terminated }) => {
      for (const node of ['web-1', 'ci-1']) await world.taint(node);
      await medic.sweepFor(8);
      expect(terminated()).toEqual(['ci-1', 'batch-1']);
      expect(await world.statusOf('web-1')).toMatch(new RegExp(`^OutsideWindow: .*year end.*${utcDay(3)}T00:00:00Z`));
    },
  );

  scenario(
    'a slot that was given inside a window, and never used, starts nothing after it has closed',
    setting,
    async ({ world, medic, terminated }) => {
      await goTo(world, CLOSING - 30_000);
      await world.taint('web-1');
      world.wire.intercept(
        ({ who, action }) => who === 'reaper' && action === 'patch nodes' && world.clock.now() < CLOSING,
        loseRequest,
        99,
      );
      await expect(medic.reap()).rejects.toThrow(/web-1/);
      await goTo(world, CLOSING + 60_000);
      await medic.sweepFor(2);
      expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^OutsideWindow/)]);
    },
  );

  scenario(
    'a surge that AWS refused inside a window is not tried again after it has closed',
    setting,
    async ({ world, medic }) => {
      await goTo(world, CLOSING - 30_000);
      await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
      const stop = world.wire.intercept(
        'autoscaling:EnterStandby',
        () => Promise.reject(new AwsError('AccessDenied', 'not now', 403)),
        99,
      );
      await expect(medic.reap()).rejects.toThrow(/web-1/);
      stop();
      await goTo(world, CLOSING + 60_000);
      await medic.sweepFor(2);
      expect([world.instanceOf('web-1').state, await world.statusOf('web-1')]).toEqual([
        'InService',
        expect.stringMatching(/^OutsideWindow/),
      ]);
    },
  );
});
