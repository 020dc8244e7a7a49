import { expect, it } from 'vitest';
import { bundleSimulation, firstFailureWithout, GUARDS } from './guards.js';

const simulation = await import(await bundleSimulation({ switchable: true }));

it('300 random histories break no guarantee', async () => {
  const { failure, terminateCalls } = await simulation.playHistories(1, 300);
  expect(failure && simulation.describeFailure(failure)).toBeUndefined();
  expect(terminateCalls).toBeGreaterThan(300);
});

it('a seed replays its history exactly', async () => {
  expect((await simulation.playHistory(7)).story()).toEqual((await simulation.playHistory(7)).story());
});

it.each(Object.entries(GUARDS))('fails without %s', async (guard, { breaks }) => {
  expect((await firstFailureWithout(guard, simulation))?.violation).toMatch(breaks);
});
