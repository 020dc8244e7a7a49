import { setImmediate as yieldToIo } from 'node:timers/promises';
import { Deployment } from '../../sandbox/deployment.js';
import { Killed, TimedMedic } from '../../sandbox/timed/medic.js';
import { World } from '../../sandbox/world.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { applyClaim, CLAIMS } from './actions/workloads.js';
import { calmDown } from './calm.js';
import { mischiefOn } from './mischief.js';
import { randomFrom } from './random.js';
import { Referee } from './referee/referee.js';
import { START, settingFor } from './setting.js';
import { Weather } from './weather.js';

/** A bug, as opposed to a call that failed. */
const crashIn = (error) =>
  error instanceof TypeError ? error : [...(error?.errors ?? []), error?.cause].filter(Boolean).find(crashIn);

async function setStage(seed, features) {
  const random = randomFrom(seed);
  const setting = settingFor(random, features);
  const world = new World(setting.config, { startAt: START });
  for (const pool of setting.nodePools) await world.addNodePool(pool);
  await world.start(...setting.groups);
  await world.addNamespace('ml');
  await world.addVolume('data');
  const app = setting.has('slowExits')
    ? { replicas: 2, exitTakes: 25 * SECOND }
    : { replicas: 3, minAvailable: random.between(2, 3) };
  await world.addApp({ name: 'app', ...app });

  if (setting.has('claims')) for (const claim of CLAIMS) await applyClaim(world, claim, { max: 2 });

  const [referee, medic] = [new Referee(world), new TimedMedic(world, setting.latency)];
  const notes: [number, string | (() => string)][] = [[0, setting.summary]];
  const note = (text) => referee.violation || notes.push([world.clock.now() - START, text]);
  const stage: any = { ...setting, random, world, referee, medic, notes, note, userCordons: new Set() };
  stage.weather = new Weather(stage);
  stage.run = (name, event) => {
    const lifetime = stage.weather.isBad && random.chance(0.12) ? random.between(1, 30) : undefined;
    return medic.run(name, event, lifetime).catch((error) => {
      referee.require(!crashIn(error), `${name} crashed: ${crashIn(error)?.stack}`);
      if (error instanceof Killed) referee.tell('troubled', world.clock.now());
      note(`${name} failed: ${error.message}`);
      throw error;
    });
  };
  stage.deployment = new Deployment(world, stage.run);
  referee.listen({ endedByAws: ({ nodeName }, cause) => note(`AWS ends ${nodeName}: ${cause}`) });
  return stage;
}

/** Plays the history of one seed. */
export async function playHistory(seed, features?) {
  const stage = await setStage(seed, features);
  const { random, world, referee, weather, deployment, notes, note } = stage;
  const act = mischiefOn(stage);
  weather.interfere = act;
  world.after(random.between(0, 59) * SECOND, () => deployment.startSchedule());
  for (let round = random.between(3, 7); round > 0 && !referee.violation; round--) {
    for (let actions = random.between(1, 4); actions > 0; actions--) await act();
    // A schedule can fire twice, and a person can run a sweep.
    if (random.chance(0.15))
      stage.run(stage.has('pool') ? random.pick(['pools', 'reaper']) : 'reaper', {}).catch(() => {});
    await world.advance(random.pick([2, 10, 30, 60, 60, 130]) * SECOND);
  }
  note('faults stop');
  weather.isBad = false;
  // What a Spot warning needs at worst: one more sweep.
  if (referee.spotWarned.size > 0) await world.advance(MINUTE);
  deployment.stopSchedule();
  await calmDown(stage);
  referee.tell('over');
  world.timeline.stop();

  const story = () =>
    notes.map(
      ([at, text]) => `${(at / SECOND).toFixed(1).padStart(7)}s  ${typeof text === 'function' ? text() : text}`,
    );
  const ended = world.wire.callsTo('autoscaling:TerminateInstanceInAutoScalingGroup').length;
  return { violation: referee.violation, story, calls: world.wire.calls, ended };
}

/** Plays seeds until one fails. */
export async function playHistories(from, count, features?) {
  const totals = { histories: 0, calls: 0, terminateCalls: 0, failure: undefined };
  for (let seed = from; seed < from + count && !totals.failure; seed++) {
    const { violation, story, calls, ended } = await playHistory(seed, features);
    totals.histories++;
    totals.calls += calls.length;
    totals.terminateCalls += ended;
    if (violation) totals.failure = { seed, violation, story: story() };
    await yieldToIo();
  }
  return totals;
}

export const describeFailure = ({ seed, violation, story }, most = 40) =>
  [
    `Seed ${seed}: ${violation}`,
    story[0],
    ...story.slice(1).slice(-most),
    `Replay it in full with: npm run simulate -- --seed ${seed}`,
  ].join('\n');
