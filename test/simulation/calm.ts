import { sqsBatch } from '../../sandbox/deployment.js';
import { MINUTE } from '../../shared/basics/time.js';
import { BAD, marksOn, putMark } from './features/marks.js';
import { SOURCES } from './features/reports.js';
import { historyOf } from './referee/history.js';
import { needsPool } from './referee/pools.js';

/** A group that goes one node at a time needs up to two sweeps for each. */
const mostRounds = (nodes) => 30 + 2 * nodes;

/** What is left after the first rounds waits for a long timer, such as the outage guard's hour. */
const lengthOf = (round) => (round < 4 ? 3 : 12) * MINUTE;

const OURS = /do-not-(disrupt|repair)$|scale-down-disabled$|load-balancers$|^node-medic\/(status|removal)$/;

const statusOf = ({ metadata }) => metadata.annotations?.['node-medic/status'] ?? '';

/** What is still amiss. */
async function leftovers({ world, medic, userCordons }) {
  const { groups } = await medic.ledger();
  const nodes = world.cluster.list('nodes');
  return [
    ...nodes.flatMap((node) => marksOn(world, node).map(() => `${node.metadata.name} is marked: ${statusOf(node)}`)),
    ...nodes
      .filter(({ spec, metadata }) => spec.unschedulable && !userCordons.has(metadata.name))
      .map(({ metadata }) => `${metadata.name} is cordoned`),
    ...nodes.flatMap(({ metadata: { name, labels, annotations } }) =>
      Object.keys({ ...labels, ...annotations })
        .filter((key) => OURS.test(key))
        .map((key) => `${key} is left on ${name}`),
    ),
    ...world.autoScaling
      .instances()
      .filter(({ state, group }) => state !== 'InService' || group.name === 'pool')
      .map(({ nodeName, state }) => `${nodeName} is ${state}`),
    ...world.cluster
      .list('pods')
      .filter(needsPool)
      .map(({ metadata }) => `${metadata.name} has not run`),
    ...historyOf(world).flatMap(({ id, unconfirmed }) => (unconfirmed ? `the record ${id} is unconfirmed` : [])),
    ...Object.values<any>(groups).flatMap(({ slots }) => slots.map(({ instanceId }) => `${instanceId} has a slot`)),
  ];
}

/** People do what the alarms and the nodes' statuses ask. */
async function answerAlarms(stage, round) {
  const { world, medic, referee, run } = stage;
  const held = world.cluster.list('nodes').filter((node) => statusOf(node).startsWith('Outage'));
  const withdrawals = held.flatMap(({ metadata }) =>
    SOURCES.map((source) => world.report(metadata.name, {}, 'Node Healthy', source)),
  );
  if (withdrawals.length > 0) await run('intake', sqsBatch(withdrawals));
  for (const name of world.kubelet.dead)
    for (const pod of world.cluster.podsOn(name).filter((each) => !each.metadata.deletionTimestamp))
      await world.kubelet.removePod(pod);
  for (const node of world.cluster.list('nodes')) {
    const machine = world.instanceOf(node.metadata.name);
    if (statusOf(node).startsWith('GroupAtMaximum')) machine.group.max += machine.weight ?? 1;
    if (statusOf(node).startsWith('GroupAtMinimum')) machine.group.min = 0;
    // A roll that shrinks cannot finish while other zones keep nodes that are not in it.
    const isLongUneven = round >= 10 && machine.group.name !== 'pool' && /^ZoneBalance: Without/.test(statusOf(node));
    if (isLongUneven) machine.group.suspended = ['AZRebalance'];
    // The guard rightly holds for as long as most of a group is dead, and tells people to mark the nodes that really are bad.
    const isLongDead = round >= 10 && world.kubelet.dead.has(node.metadata.name);
    const isTrueOutage = isLongDead && statusOf(node).startsWith('Outage');
    // A dead node never idles away, so whoever has called off its removal has to think again.
    const wasSpared = isLongDead && machine.group.name === 'pool' && marksOn(world, node).length === 0;
    const asksForMark = /^RemedyNotAllowed|^RebootTimeout|^ZoneBalance.*mark the node again/.test(statusOf(node));
    if (isTrueOutage || wasSpared || asksForMark) await putMark(stage, machine, BAD, 'drain', 'NoSchedule');
  }
  if (!world.cluster.list('nodes').some((node) => statusOf(node).startsWith('ReplacementsFailing'))) return;
  referee.tell('resumed');
  await medic.resume();
}

/** Faults stop. From then on, everything has to come to an end. */
export async function calmDown(stage) {
  const { world, referee, schedule } = stage;
  let amiss = [];
  const rounds = mostRounds(world.cluster.list('nodes').length);
  for (let round = 0; round < rounds && !referee.violation; round++) {
    await answerAlarms(stage, round);
    const errors = await schedule.sweep();
    referee.tell('sweptCalmly');
    await world.advance(lengthOf(round));
    amiss = [...(await leftovers(stage)), ...errors];
    if (amiss.length === 0 && round > 0) return;
  }
  referee.require(amiss.length === 0, `long after the faults stopped: ${amiss.join('; ')}`);
}
