import * as aws from './actions/aws.js';
import * as marks from './actions/marks.js';
import * as workloads from './actions/workloads.js';
import { modeOf } from './referee/view.js';

/** An action gets the stage and a random machine, and says what it did, if anything. */
const ACTIONS = { ...aws, ...marks, ...workloads };

/** How often each action is picked: in every history, and in those with a feature. */
const WEIGHTS = {
  always: {
    mark: 6,
    unmark: 3,
    report: 3,
    recover: 2,
    pod: 4,
    finish: 2,
    cordon: 1,
    forget: 1,
    resize: 2,
    stale: 3,
  },
  spot: { spot: 3 },
  outages: { outage: 3 },
  pool: { team: 9, hopeless: 1 },
  claims: { claim: 4, unclaim: 2 },
  hooks: { resize: 2 },
  conditions: { sicken: 3, die: 1 },
  evictLast: { agent: 4 },
  comebacks: { operator: 4 },
};

/** Gives a function that makes one thing happen. */
export function mischiefOn(stage) {
  const { world, random, referee, weather, note, has } = stage;
  const choices = Object.entries(WEIGHTS)
    .filter(([feature]) => feature === 'always' || has(feature))
    .flatMap(([, weights]) => Object.entries(weights).flatMap(([action, weight]) => Array(weight).fill(action)));
  referee.listen({
    patched(before, { after }) {
      const machine = world.instanceOf(after.metadata.name);
      if (modeOf(before) !== modeOf(after)) referee.tell('markChanged', machine);
      if (machine && weather.isBad) workloads.bindLate(stage, machine, before, after);
    },
  });
  return async () => {
    const machine = world.instanceOf(random.pick(world.cluster.list('nodes'))?.metadata.name);
    const action = random.pick(choices);
    const detail = machine && (await ACTIONS[action](stage, machine));
    if (detail) note(`${action} ${detail}`);
    world.onChange();
  };
}
