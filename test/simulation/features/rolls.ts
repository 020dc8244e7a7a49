// Planned work, beside the repairs that every history has.
import { wholeSecond } from '../../../shared/basics/time.js';
import { viewNode } from '../../../shared/kube/node.js';
import { ROLL_ANNOTATION } from '../../../shared/names/keys.js';
import { rollAnnotation } from '../../../shared/state/roll.js';
import { isRoll, ROLL } from '../referee/rolls.js';
import type { Feature } from './feature.js';

const isRolled = ({ metadata }) => ROLL_ANNOTATION in (metadata.annotations ?? {});

const nodesOf = ({ world }, group) =>
  world.cluster.list('nodes').filter(({ metadata }) => world.instanceOf(metadata.name)?.group === group);

/** Writes what `node-medic roll GROUP` does. */
async function roll(stage, { group }) {
  const { world, random, referee } = stage;
  const nodes = nodesOf(stage, group);
  if (group.name === 'pool' || nodes.some(isRolled)) return undefined;
  const asked = { time: wholeSecond(referee.now()), mode: random.pick(['rotate', 'rotate', 'wait', 'surge', 'drain']) };
  for (const node of nodes) {
    const { name } = node.metadata;
    referee.requests.add(world.instanceOf(name), { by: 'source', name: ROLL, mode: asked.mode, remedy: 'replace' });
    await world.patchNode(name, { metadata: { annotations: rollAnnotation.write(viewNode(node), asked) } });
  }
  return `${group.name} ${asked.mode}`;
}

async function cancel(stage, { group }) {
  const { world, referee } = stage;
  const rolled = nodesOf(stage, group).filter(isRolled);
  for (const { metadata } of rolled) {
    referee.requests.end(world.instanceOf(metadata.name), isRoll);
    await world.patchNode(metadata.name, { metadata: { annotations: { [ROLL_ANNOTATION]: null } } });
  }
  return rolled.length > 0 ? group.name : undefined;
}

export const rolls: Feature = {
  share: 0.2,
  configure({ removal }, random) {
    removal.soak = random.pick(['0', '1m', '5m']);
  },
  actions: { roll: [12, roll], 'cancel the roll of': [1, cancel] },
  shows: [
    'a node is terminated for a roll alone',
    'terminated',
    ({ referee }, machine) => referee.requests.of(machine).length > 0 && referee.requests.of(machine).every(isRoll),
  ],
};
