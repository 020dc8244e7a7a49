// The shapes of the Auto Scaling groups, and what goes wrong with their launches.
import { ZONES } from '../../../sandbox/loopback.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';
import { BAD, putMark } from './marks.js';

const isOrdinary = (group) => group.instances && group.name !== 'pool';

function resize({ random }, { group }) {
  const desired = group.desired + random.pick([-1, 1]) * (group.weight ?? 1);
  if (!isOrdinary(group) || desired < group.min || desired > group.max) return undefined;
  group.desired = desired;
  return `${group.name} to ${desired}`;
}

export const resizes: Feature = {
  share: 0.5,
  actions: { resize: [3, resize] },
  shows: ['someone else resizes a group', 'resizedByOthers'],
};

export const hooks: Feature = {
  share: 0.2,
  configure({ health, group }) {
    health.drainOnScaleIn = true;
    group.managed = false;
  },
  actions: { resize: [3, resize] },
  shows: ['we drain a node for a scale-in', 'decided', (_stage, reason) => reason === 'HookCompleted'],
};

export const severalZones: Feature = {
  share: 0.6,
  configure({ group }, random) {
    group.zones = ZONES.slice(0, random.between(2, 3));
  },
  shows: ['we terminate in a group of several zones', 'terminated'],
};

export const shrink: Feature = {
  share: 0.3,
  configure({ removal, has }) {
    // A group with weights is never shrunk.
    removal.shrink = !has('weights');
  },
  shows: ['we shrink a group', 'terminated', (_stage, { group, decrements }) => isOrdinary(group) && decrements > 0],
};

export const weights: Feature = {
  share: 0.1,
  configure: ({ group }) => Object.assign(group, { weight: 8 }),
  shows: ['we terminate in a group with weights', 'terminated', (_stage, { weight }) => weight],
};

export const atMaximum: Feature = {
  share: 0.15,
  configure({ group, marks }) {
    group.headroom = 0;
    marks.push('surge');
  },
  shows: [
    'an instance of a full group enters Standby',
    'enteredStandby',
    (_stage, { group }) => group.desired === group.max,
  ],
};

export const twoGroups: Feature = {
  share: 0.2,
  configure: ({ groupNames }) => groupNames.push('batch'),
  shows: ['we terminate in the second group', 'terminated', (_stage, { group }) => group.name === 'batch'],
};

/** People mark many nodes at once, as they do for a new image. */
async function markMany(stage, { group }) {
  const value = stage.random.pick(stage.marks);
  const machines = (group.instances ?? []).filter(({ nodeName }) => stage.referee.node(nodeName)).slice(0, 8);
  for (const machine of machines) await putMark(stage, machine, BAD, value, 'PreferNoSchedule');
  return `${machines.map(({ nodeName }) => nodeName)} =${value}`;
}

export const manyMarks: Feature = {
  share: 0.1,
  actions: { 'mark many': [2, markMany] },
  shows: ['a node waits for a slot', 'decided', (_stage, reason) => reason === 'MaxInFlight'],
};

export const thirtyNodes: Feature = {
  share: 0.02,
  configure: ({ group }) => Object.assign(group, { size: 30 }),
  actions: { 'mark many': [2, markMany] },
  shows: ['we terminate in a group of 30', 'terminated'],
};

/** For a while, the group's new instances are like this. */
const breakLaunches =
  (...flaws) =>
  async (stage, machine) => {
    const [{ world, random }, { group }] = [stage, machine];
    if (!isOrdinary(group)) return undefined;
    const [flaw, minutes] = [random.pick(flaws), random.pick([2, 10, 180, 180])];
    Object.assign(group, flaw);
    world.after(minutes * MINUTE, () => mendLaunches(group));
    const marked = random.chance(0.3) ? `, and someone marks ${await markMany(stage, machine)}` : '';
    return `${group.name} ${JSON.stringify(flaw)} for ${minutes}m${marked}`;
  };

const mendLaunches = (group) => Object.assign(group, { launchError: undefined, joins: true, turnsReady: true });

/** Long enough for the group to be paused, and tried again. */
function outlastJoinTimeout(setting) {
  setting.gaps.push(20 * MINUTE, 20 * MINUTE, 35 * MINUTE, 35 * MINUTE);
  setting.slowRounds += 7;
}

export const failingLaunches: Feature = {
  share: 0.1,
  configure: outlastJoinTimeout,
  actions: { 'launches fail': [5, breakLaunches({ launchError: 'InsufficientInstanceCapacity' })] },
  shows: ['a replacement cannot be launched', 'terminated', (_stage, { group }) => group.launchError],
  windDown: ({ world }) => world.autoScaling.groups.forEach(mendLaunches),
};

export const neverJoining: Feature = {
  share: 0.1,
  configure: outlastJoinTimeout,
  actions: { 'instances do not join': [5, breakLaunches({ joins: false }, { turnsReady: false })] },
  shows: [
    'a replacement never joins',
    'terminated',
    (_stage, { group }) => isOrdinary(group) && !(group.joins && group.turnsReady),
  ],
  /** Someone mends the template, and ends the instances that came from it. */
  windDown({ world: { autoScaling } }) {
    autoScaling.groups.forEach(mendLaunches);
    for (const instance of autoScaling.instances())
      if (instance.joinsAt === Number.POSITIVE_INFINITY && !instance.state.startsWith('Terminating'))
        autoScaling.beginTermination(instance, 'crash');
  },
};
