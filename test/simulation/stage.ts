import { Deployment, failedOf } from '../../sandbox/deployment.js';
import { Killed, TimedMedic } from '../../sandbox/timed/medic.js';
import { World } from '../../sandbox/world.js';
import { phaseOn } from './phases.js';
import { randomFrom } from './random.js';
import { Referee } from './referee/referee.js';
import { Schedule, START } from './schedule.js';
import { settingFor } from './setting.js';
import { Weather } from './weather.js';

/** A bug, as opposed to a call that failed. */
const crashIn = (error) =>
  error instanceof TypeError ? error : [...(error?.errors ?? []), error?.cause].filter(Boolean).find(crashIn);

/** Runs a function, which in bad weather may be killed after any call. */
async function run({ weather, random, medic, referee, note }, name, event) {
  const lifetime = weather.isBad && random.chance(0.12) ? random.between(1, 30) : undefined;
  try {
    const result = await medic.run(name, event, lifetime);
    const failed = name === 'intake' ? failedOf(event.Records, result) : [];
    for (const record of event.Records ?? [])
      if (!failed.includes(record)) referee.tell('acknowledged', JSON.parse(record.body));
    return result;
  } catch (error) {
    referee.require(!crashIn(error), `${name} crashed: ${crashIn(error)?.stack}`);
    if (error instanceof Killed) referee.tell('troubled', referee.now());
    if (name === 'reaper') referee.tell('interrupted');
    note(`${name} failed: ${error.message}`);
    throw error;
  }
}

/** Collects what a run reports but does not judge. Only here are the product's own records read. */
function observerOf({ referee, weather, note, counts, transitions }) {
  return {
    patched(_machine, { before, after }) {
      const [from, to] = [before, after].map((node) => phaseOn(node, referee.now()));
      if (from !== to) transitions[`${from} --> ${to}`] = 1;
      referee.tell('decided', after.metadata.annotations?.['node-medic/status']?.split(':')[0]);
    },
    terminated() {
      counts.terminations++;
      if (weather.isBad) counts.terminationsAmidFaults++;
    },
    endedByAws: ({ nodeName }, cause) => note(`AWS ends ${nodeName}: ${cause}`),
  };
}

/** The world of one seed with the product deployed in it, before anything has happened. */
export async function setStage(seed, features?) {
  const random = randomFrom(seed);
  const setting = settingFor(random, features);
  const world = new World(setting.config, { startAt: START });
  for (const pool of setting.nodePools) await world.addNodePool(pool);
  await world.start(...setting.groups);

  const [referee, medic] = [new Referee(world), new TimedMedic(world, setting.latency)];
  const notes: [number, string | (() => string)][] = [[0, setting.summary]];
  const stage: any = {
    ...setting,
    seed,
    random,
    world,
    referee,
    medic,
    notes,
    note: (text) => referee.now() > referee.violatedAt || notes.push([world.clock.now() - START, text]),
    run: (name, event) => run(stage, name, event),
    userCordons: new Set(),
    /** The names of the features that have really happened. */
    happened: new Set(),
    counts: { terminations: 0, terminationsAmidFaults: 0 },
    transitions: {},
  };
  stage.weather = new Weather(stage);
  stage.schedule = new Schedule(stage);
  stage.deployment = new Deployment(world, stage.run);
  referee.listen(observerOf(stage));
  for (const [, feature] of setting.features) await feature.setUp?.(stage);
  return stage;
}
