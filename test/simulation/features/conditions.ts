// What kubelets and agents say about their nodes.
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';

const RULES = [
  { type: 'Ready', status: ['False', 'Unknown'], for: 2 * MINUTE, mode: 'drain' },
  { type: 'StorageReady', status: ['False'], for: 30 * SECOND },
];

async function sicken({ world, random }, { nodeName }) {
  const set = (status) => world.setCondition(nodeName, 'StorageReady', status);
  await set('False');
  world.after(random.between(10, 300) * SECOND, () => set('True'));
  return nodeName;
}

async function die({ world }, { nodeName }) {
  await world.killKubelet(nodeName);
  return nodeName;
}

/** A rule asks for a removal once its condition has been bad for long enough, and until it is good again. */
function noteCondition({ world, referee }, machine, { type: name, status, for: lasts, mode }) {
  const { requests } = referee;
  const node = referee.node(machine.nodeName);
  const condition = node?.status.conditions.find(({ type }) => type === name);
  const isOpen = (request) => request.name === name && !request.isOver;
  if (!status.includes(condition?.status)) return requests.end(machine, isOpen);
  const dueAt = Date.parse(condition.lastTransitionTime) + lasts;
  const last = requests.of(machine).findLast((request) => request.name === name);
  const request = { by: 'source', name, mode };
  const isNews = !last || last.isOver || last.excuse || (last.isDismissed && last.from < dueAt);
  if (world.clock.hasCome(dueAt) && isNews) requests.add(machine, request);
  // The node is still cordoned for the last time, so no sweep may have seen it well.
  else if (last?.isOver && node.spec.unschedulable) requests.add(machine, { ...request, excuse: 'UnseenChange' });
}

function noteConditions(stage) {
  for (const machine of stage.world.machines()) for (const rule of RULES) noteCondition(stage, machine, rule);
}

export const conditions: Feature = {
  share: 0.25,
  configure({ health }) {
    health.conditions = RULES.map((rule) => ({ ...rule, for: `${rule.for / SECOND}s` }));
  },
  actions: { sicken: [3, sicken], die: [1, die] },
  on: { ticked: noteConditions },
  shows: [
    'a node with a bad condition is terminated',
    'terminated',
    ({ referee }, machine) => referee.requests.standing(machine).some(({ name }) => name.endsWith('Ready')),
  ],
};
