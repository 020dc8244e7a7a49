import { describe, expect } from 'vitest';
import { PoolSweep } from '../../functions/pools/api.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { first, loseRequest } from '../../sandbox/wire.js';
import { DAY, MINUTE, SECOND } from '../../shared/basics/time.js';
import { poolsStore } from '../../shared/state/pools.js';
import { apiServerAway, leaveLock, stopwatch, TERMINATE } from '../support/faults.js';
import { scenario } from './scenario.js';

const quiet = (quietPeriod) => ({ timed: true as const, config: { removal: { quietPeriod } } });
const pools = { timed: true as const, config: { pools: [{ name: 'web', match: { name: 'web' }, tags: { a: 'b' } }] } };

describe('the lock is a lease', () => {
  scenario('a run keeps it for as long as it lives', quiet('1m'), async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    const run = medic.reap();
    for (let second = 0; second < 58; second++) {
      await world.advance(SECOND);
      const left = (await medic.ledger()).lock.until - world.clock.now();
      expect([left > 39 * SECOND, left <= 55 * SECOND]).toEqual([true, true]);
    }
    await run;
    expect([terminated(), (await medic.ledger()).lock]).toEqual([['web-1'], undefined]);
  });

  scenario('work resumes within two minutes of a killed run', quiet('30s'), async ({ world, medic }) => {
    await world.taint('web-1');
    medic.deploy().startSchedule();
    await world.advance(20 * SECOND);
    medic.kill('reaper');
    const timesOf = stopwatch(world);
    await world.advance(2 * MINUTE);
    expect(timesOf(TERMINATE)).toHaveLength(1);
  });

  scenario('one dated next year lasts one more lease', quiet(0), async ({ world, medic, terminated }) => {
    await leaveLock(world, 365 * DAY);
    await world.taint('web-1');
    await medic.sweepFor(1);
    expect(terminated()).toEqual([]);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario("the first release's lock is honoured to its end", quiet(0), async ({ world, medic, terminated }) => {
    await leaveLock(world);
    await world.taint('web-1');
    await medic.sweepFor(4);
    expect(terminated()).toEqual([]);
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('no terminate call starts when it cannot be renewed', quiet('30s'), async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    await medic.reap().then(() => world.taint('web-2'));
    await world.advance(5 * MINUTE);
    world.after(5 * SECOND, () => world.wire.intercept('update configmaps', () => failure(403, 'Forbidden'), 999));
    await expect(medic.reap()).rejects.toThrow(/403/);
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('a release that fails is made again', quiet(0), async ({ world, medic }) => {
    const isRelease = ({ action, input }) =>
      action === 'update configmaps' && !input.data['ledger.json'].includes('holder');
    world.wire.intercept(isRelease, loseRequest, 7);
    await medic.reap();
    expect((await medic.ledger()).lock).toBeUndefined();
  });

  for (const away of [1.5, 10, 40]) {
    scenario(`a run outlasts ${away} s without the API server`, quiet('1s'), async ({ world, medic }) => {
      await world.taint('web-1');
      const timesOf = stopwatch(world);
      world.wire.intercept(
        'list pods',
        first(() => apiServerAway(world, away * SECOND)),
      );
      await medic.reap();
      expect(timesOf(TERMINATE)[0]).toBeLessThan((away + 5) * SECOND);
      expect([(await medic.ledger()).lock, medic.metric('SweepSucceeded')]).toEqual([undefined, 1]);
    });
  }

  scenario('so does a run of pools', pools, async ({ world, medic }) => {
    world.after(30, () => apiServerAway(world, 10 * SECOND));
    await medic.tendPools();
    expect([world.wire.callsTo('autoscaling:CreateOrUpdateTags').length, medic.metric('PoolSweepSucceeded')]).toEqual([
      1, 1,
    ]);
  });

  const twoPools = {
    timed: true as const,
    config: { pools: ['a', 'b'].map((name) => ({ name, match: { name }, labels: { x: 'y' }, tags: { x: 'y' } })) },
    groups: [{ name: 'a' }, { name: 'b' }],
  };
  scenario('a run that is out of time keeps it until its last write is over', twoPools, async ({ world, medic }) => {
    const takes = { a: 8 * SECOND, b: 4 * SECOND };
    const locks = [];
    const slowly = async ({ input }, perform) => {
      await world.clock.sleep(takes[input.nodegroupName]);
      locks.push((await poolsStore(medic.runtime('admin').kube).read()).lock);
      return perform();
    };
    world.wire.intercept('eks:UpdateNodegroupConfig', slowly, 2);
    const end = await new PoolSweep(medic.runtime('pools'), world.clock.now() + 15 * SECOND, false).run();
    await world.advance(10 * SECOND);
    expect([end, locks.map(Boolean)]).toEqual(['unfinished', [true, true]]);
  });

  scenario('a longer absence fails the run', quiet(0), async ({ world, medic }) => {
    apiServerAway(world, 5 * MINUTE);
    await expect(medic.reap()).rejects.toThrow(/configmaps\/ledger failed/);
    expect(medic.metric('SweepSucceeded')).toBe(0);
  });
});
