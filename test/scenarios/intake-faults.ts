import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { apiServerAway, foreignWarnings, stopwatch } from '../support/faults.js';
import { scenario } from './scenario.js';

const REPORTS = 'node-medic/reports';
const reportsOn = async (world, name) => (await world.node(name)).metadata.annotations?.[REPORTS] ?? '';
const damage = (world, name) => world.patchNode(name, { metadata: { annotations: { [REPORTS]: '{"oops' } } });
const wakes = (world) =>
  world.bus.published.filter((event) => event['detail-type'] === 'Wake').map(({ detail }) => detail);
const listsOfIntake = (world) => world.wire.callsTo('list nodes').filter(({ who }) => who === 'intake').length;

describe('intake on a bad day', () => {
  for (const away of [0.4, 10, 28, 40, 200]) {
    scenario(`records within 5 s of the API server's return after ${away} s`, { timed: true }, async (context) => {
      const { world, medic } = context;
      const timesOf = stopwatch(world);
      apiServerAway(world, away * SECOND);
      medic.deploy().send(world.spotWarning('web-1'));
      await world.advance((away + 5) * SECOND);
      expect(timesOf('patch nodes')[0]).toBeGreaterThanOrEqual(away * SECOND);
      expect(await reportsOn(world, 'web-1')).toContain('"spot"');
    });
  }

  scenario('2,000 warnings for other clusters cost a few lists', { timed: true }, async ({ world, medic }) => {
    medic.deploy().send(...foreignWarnings(world, 2000), world.spotWarning('web-1'));
    await world.advance(3 * SECOND);
    expect(await reportsOn(world, 'web-1')).toContain('"spot"');
    expect(listsOfIntake(world)).toBeLessThanOrEqual(8);
  });

  scenario('an instance that was not ours is found once it has joined', {}, async ({ world, medic, group }) => {
    group.desired = 4;
    await world.tick();
    await medic.deliver(world.report('web-4'));
    await world.advance(2 * MINUTE);
    await medic.deliver(world.spotWarning('web-4'));
    expect(await reportsOn(world, 'web-4')).toContain('"spot"');
  });

  scenario("one faulty instance does not stop an event's others", {}, async ({ world, medic }) => {
    await damage(world, 'web-1');
    const affectedEntities = ['web-1', 'web-2', 'web-3'].map((name) => ({ entityValue: world.instanceOf(name).id }));
    const detail = { service: 'EC2', eventTypeCategory: 'scheduledChange', affectedEntities };
    await medic.deliver(anEvent('aws.health', 'AWS Health Event', detail, world.clock.now()));
    for (const name of ['web-2', 'web-3']) expect(await reportsOn(world, name)).toContain('"maintenance"');
    expect([await reportsOn(world, 'web-1'), medic.deadLetters.length]).toEqual(['{"oops', 1]);
  });

  scenario('a Spot warning replaces damaged reports, logs them, and alarms', {}, async ({ world, medic }) => {
    await damage(world, 'web-1');
    await medic.deliver(world.spotWarning('web-1'));
    expect(await reportsOn(world, 'web-1')).toContain('"spot"');
    expect([medic.metric('FaultyRecords'), medic.deadLetters]).toEqual([1, []]);
    expect(medic.logs).toContainEqual(expect.objectContaining({ node: 'web-1', found: '{"oops' }));
  });

  scenario('a Spot warning is recorded beside 32 sources, and alarms', {}, async ({ world, medic }) => {
    const from = (index, type?) => world.report('web-1', {}, type, `acme.check${index}`);
    await medic.deliver(...Array.from({ length: 32 }, (_, index) => from(index)));
    await medic.deliver(world.spotWarning('web-1'), from(0, 'Node Healthy'));
    expect(JSON.parse(await reportsOn(world, 'web-1')).reports).toHaveLength(33);
    expect([medic.metric('FaultyRecords'), medic.deadLetters]).toEqual([1, []]);
  });

  scenario('the wake names the Spot nodes, and does not wait for other reports', {}, async ({ world, medic }) => {
    await medic.deliver(world.report('web-1'), world.spotWarning('web-2'), world.spotWarning('web-3'));
    expect(wakes(world)).toEqual([{ target: 'reaper', nodes: ['web-2', 'web-3'] }, { target: 'reaper' }]);
  });

  scenario('a warning that was recorded by a try that failed still wakes', {}, async ({ world, medic }) => {
    world.wire.intercept('patch nodes', (_call, perform) => perform().then(() => failure(401, 'Unauthorized')));
    await medic.deliver(world.spotWarning('web-1'));
    expect(wakes(world)).toEqual([{ target: 'reaper', nodes: ['web-1'] }]);
  });
});
