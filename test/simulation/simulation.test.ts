import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { after } from '../../shared/lifecycle/lifecycle.js';
import { bundleSimulation, firstFailureWithout } from './bundle.js';
import { FEATURES } from './features/index.js';
import { GUARDS } from './guards.js';
import { EDGES, unexplained } from './phases.js';
import { EXCUSES } from './referee/excuses.js';

const simulation = await import(await bundleSimulation({ switchable: true }));

describe('300 random histories', () => {
  let tally;
  beforeAll(async () => {
    tally = await simulation.playHistories(1, 300);
  }, 300_000);

  it('break no guarantee; replay a failure with npm run simulate -- --seed N', () => {
    expect(tally.failures).toEqual([]);
    expect(tally.terminations).toBeGreaterThan(300);
  });

  it('end most machines while faults go on', () => {
    expect(tally.terminationsAmidFaults).toBeGreaterThan(tally.terminations / 2);
  });

  it('show every feature really happening', () => {
    expect(Object.keys(tally.features).sort()).toEqual(FEATURES.map(([name]) => name));
  });

  it('write only changes of phase that the table and the state diagram have', () => {
    const [, diagram] = /stateDiagram-v2\n([^`]*)```/.exec(readFileSync('docs/architecture.md', 'utf8'));
    const drawn = [...diagram.matchAll(/(\w+) --> (\w+)/g)].map(([, from, to]) => [from, to]);
    expect(tally.unexplainedWrites).toEqual([]);
    expect(unexplained(Object.keys(tally.transitions), drawn)).toEqual([]);
  });

  it.each(Object.entries(after))('have a write that takes the transition %s', (_name, { from, to }) => {
    const writes = Object.keys(tally.transitions);
    const others = EDGES.filter(([start, end]) => end !== to || !from.includes(start));
    const direct = writes.filter((write) => from.some((phase) => write === `${phase} --> ${to}`));
    expect([...direct, ...unexplained(writes, others)]).not.toEqual([]);
  });
});

it('a seed replays its history exactly', async () => {
  expect((await simulation.playHistory(7)).story()).toEqual((await simulation.playHistory(7)).story());
});

it('the docs list exactly the excuses that the referee has', () => {
  const [, section] = /\n## Races\n(.*?)\n## /s.exec(readFileSync('docs/guarantees.md', 'utf8'));
  expect([...section.matchAll(/^\| `(\w+)` \|/gm)].map(([, name]) => name)).toEqual(EXCUSES);
});

it('a run plays on past a failure, and counts its harm', async () => {
  Object.assign(globalThis, { removedGuard: 'the patience with a job of more than an hour' });
  const { histories, failures, harm } = await simulation.playHistories(1, 10, ['longJobs']);
  Object.assign(globalThis, { removedGuard: undefined });
  expect(histories).toBe(10);
  expect(failures.length).toBeGreaterThan(1);
  expect(harm['a broken guarantee'].pods).toBeGreaterThanOrEqual(failures.length);
});

it.each(Object.keys(GUARDS))('a guarantee breaks without %s', async (guard) => {
  expect((await firstFailureWithout(guard, simulation))?.violation).toMatch(GUARDS[guard].breaks);
});
