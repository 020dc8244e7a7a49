// What people do to nodes.
import { taintOf } from '../../../sandbox/cluster/matching.js';
import type { Feature } from './feature.js';

export const BAD = 'node-medic/bad';
const OTHER_KEYS = ['atlassian.com/escalator-force', 'acme.io/retire'];

export const marksOn = (world, node) => world.config.removal.taints.filter((key) => taintOf(node, key));

/** A marked node if there is one, since it is those that people unmark and checkers clear. */
export function ratherMarked({ world, random }, machine) {
  const node = random.pick(world.cluster.list('nodes').filter((each) => marksOn(world, each).length > 0));
  return world.instanceOf(node?.metadata.name) ?? machine;
}

/** One write, as `kubectl taint --overwrite` makes. Only the values of our own key mean anything. */
export async function putMark({ world, referee }, machine, key, value, effect) {
  const { requests } = referee;
  const mode = /rotate|surge|drain|force/.exec(value)?.[0];
  const remedy = /reboot|quarantine/.exec(value)?.[0] ?? 'replace';
  await world.api.editTaints(machine.nodeName, (taints) => {
    requests.end(machine, ({ by, name }) => by === 'person' && name === key);
    requests.change(machine, ({ isDismissed }) => isDismissed, { isDismissed: false });
    requests.add(machine, { by: 'person', name: key, ...(key === BAD && { mode, remedy }) });
    return [...taints.filter((taint) => taint.key !== key), { key, ...(value && { value }), effect }];
  });
  return `${machine.nodeName} ${key}=${value}:${effect}`;
}

const mark = (stage, machine, key = BAD) =>
  putMark(stage, machine, key, stage.random.pick(stage.marks), stage.random.pick(['NoSchedule', 'PreferNoSchedule']));

/** That also dismisses the reports so far, if the person can see that node-medic has noticed the mark. */
async function unmark(stage, any) {
  const { world, referee } = stage;
  const machine = ratherMarked(stage, any);
  const node = referee.node(machine.nodeName);
  const keys = marksOn(world, node);
  if (keys.length === 0) return undefined;
  await world.api.editTaints(machine.nodeName, (taints) => {
    const isNoticed = referee.node(machine.nodeName).metadata.annotations?.['node-medic/removal']?.includes('markedAt');
    referee.requests.end(machine, ({ by }) => by === 'person');
    if (isNoticed) referee.requests.change(machine, ({ by }) => by === 'source', { isDismissed: true });
    return taints.filter(({ key }) => !keys.includes(key));
  });
  return machine.nodeName;
}

async function cordon({ world, userCordons }, { group, nodeName }) {
  if (group.name !== 'web') return undefined;
  userCordons.add(nodeName);
  await world.patchNode(nodeName, { spec: { unschedulable: true } });
  return nodeName;
}

export const marks: Feature = {
  share: 1,
  actions: { mark: [6, mark], unmark: [3, unmark], cordon: [1, cordon] },
  shows: ['a marked node is terminated', 'terminated', ({ referee }, machine) => referee.wishFor(machine).isByPerson],
};

export const otherKeys: Feature = {
  share: 0.2,
  configure({ removal }, random) {
    Object.assign(removal, { taints: [BAD, ...OTHER_KEYS], mode: random.pick(['wait', 'wait', 'rotate', 'drain']) });
  },
  actions: { 'mark for another tool': [5, (stage, machine) => mark(stage, machine, stage.random.pick(OTHER_KEYS))] },
  shows: [
    "a node with another tool's taint is terminated",
    'terminated',
    ({ referee }, machine) => referee.requests.standing(machine).some(({ name }) => OTHER_KEYS.includes(name)),
  ],
};
