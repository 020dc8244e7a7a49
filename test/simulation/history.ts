import { setImmediate as yieldToIo } from 'node:timers/promises';
import { SECOND } from '../../shared/basics/time.js';
import { calmDown } from './calm.js';
import { marksOn } from './features/marks.js';
import { mischiefOn } from './mischief.js';
import { unexplained } from './phases.js';
import { setStage } from './stage.js';
import { addTo, blankTally } from './tally.js';

/** For some minutes much happens, and the sweeps come on schedule. */
async function playBusyMinutes({ random, world, referee, schedule }, act) {
  const firstIn = random.between(0, 59) * SECOND;
  for (let round = random.between(3, 6); round > 0 && !referee.violation; round--) {
    const lasts = random.pick([2, 10, 30, 60, 60, 130]) * SECOND;
    schedule.keepUpFor(Math.max(lasts, firstIn), firstIn);
    for (let actions = random.between(1, 4); actions > 0; actions--) await act();
    // A schedule can fire twice, and a person can run a sweep.
    if (random.chance(0.15)) void schedule.sweep();
    await world.advance(lasts);
  }
}

/** Minutes, hours or days pass between sweeps. Faults go on while there are nodes to remove. */
async function playSlowRounds({ random, world, referee, schedule, gaps }, rounds) {
  const hasWork = () => world.cluster.list('nodes').some((node) => marksOn(world, node).length > 0);
  for (let round = 0; round < rounds && !referee.violation && hasWork(); round++) {
    await world.advance(random.pick(gaps));
    await schedule.sweep();
  }
}

async function windDown(stage) {
  stage.note('workloads are taken down');
  for (const [, feature] of stage.features) await feature.windDown?.(stage);
}

async function playWithMischief(stage, act) {
  const { weather, note } = stage;
  weather.interfere = act;
  await playBusyMinutes(stage, act);
  await playSlowRounds(stage, stage.slowRounds);
  await windDown(stage);
  await playSlowRounds({ ...stage, gaps: stage.gaps.slice(0, 2) }, 4);
  note('faults stop');
  weather.isBad = false;
  await windDown(stage);
  await calmDown(stage);
}

/** Only what the features have set up happens, and no call fails. That is quick enough for counting what is found. */
async function playQuietly(stage) {
  stage.weather.isBad = false;
  await windDown(stage);
}

/** Plays the history of one seed. */
export async function playHistory(seed, features?, isQuiet = false) {
  const stage = await setStage(seed, features);
  const { world, referee, notes } = stage;
  const act = mischiefOn(stage);
  await (isQuiet ? playQuietly(stage) : playWithMischief(stage, act));
  referee.tell('over');
  world.timeline.stop();

  const story = () =>
    notes.map(
      ([at, text]) => `${(at / SECOND).toFixed(1).padStart(8)}s  ${typeof text === 'function' ? text() : text}`,
    );
  const { violation, harm, excuses } = referee;
  const tally = {
    ...stage.counts,
    histories: 1,
    calls: world.wire.calls.length,
    failures: violation ? [{ seed, violation }] : [],
    harm,
    harmfulSeeds: Object.values<any>(harm).some(({ unmarked }) => unmarked > 0) ? [seed] : [],
    harmfulHistories: Math.min(1, Object.keys(harm).length),
    excuses,
    features: Object.fromEntries([...stage.happened].map((name) => [name, 1])),
    transitions: stage.transitions,
    unexplainedWrites: unexplained(Object.keys(stage.transitions)).map((write) => ({ seed, write })),
  };
  return { violation, story, calls: world.wire.calls, tally };
}

/** Plays every one of the seeds, whatever fails. It takes no stack traces, which are slow: replaying a seed gives them. */
export async function playHistories(from, count, features?, isQuiet = false) {
  const total = blankTally();
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  for (let seed = from; seed < from + count; seed++) {
    const crashed = (error) => ({ tally: { histories: 1, failures: [{ seed, violation: `crashed: ${error}` }] } });
    addTo(total, (await playHistory(seed, features, isQuiet).catch(crashed)).tally);
    await yieldToIo();
  }
  Error.stackTraceLimit = stackTraceLimit;
  return total;
}
