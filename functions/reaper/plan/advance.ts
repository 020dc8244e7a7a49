import { count, nameSome } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { isInOurStandby, mayHaveShrunk } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withDrainClock, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import type { Slot } from '../../../shared/state/ledger.js';
import { byMarking, isPast } from './assess.js';
import { cordon } from './marking.js';
import type { Candidate, NodePlan } from './node-plan.js';
import { type Decision, decide } from './reasons.js';
import { FORCE_GRACE_SECONDS, namePods, nameProtectedPods } from './workload.js';

/** The evictions that were refused and are still needed. */
export const openRefusals = ({ record, workload, mode }: Candidate): NonNullable<RemovalRecord['refusals']> =>
  mode === 'force'
    ? []
    : (record.refusals ?? []).filter(({ uid }) => workload.removable.some((pod) => pod.uid === uid));

function draining(candidate: Candidate, record: RemovalRecord, now: number): Decision {
  const { subject, workload, mode } = candidate;
  const refusals = openRefusals(candidate);
  const leaving = [...workload.removable, ...workload.exiting];
  const refused = nameSome(refusals.map(({ pod, cause }) => `${pod} (${cause})`));
  const spared =
    workload.awaited.length > 0 ? ` Also waiting for protected ${nameProtectedPods(workload.awaited)}.` : '';
  const wayOut = `Remove the cause, or override it${byMarking(subject, 'force')}`;
  if (mode !== 'force' && isPast(record.drainingSince, subject.policy.drainTimeout, now)) {
    const holders = refused ? `cannot evict ${refused}` : `${namePods(leaving)} has not exited`;
    return decide(
      'DrainTimeout',
      `Past drainTimeout (${formatDuration(subject.policy.drainTimeout)}): ${holders}.${spared} ${wayOut}`,
    );
  }
  if (refused) return decide('EvictionRefused', `Cannot evict ${refused}; each sweep tries again.${spared} ${wayOut}`);
  const how = mode === 'force' ? `Deleting, with at most ${FORCE_GRACE_SECONDS} s of grace,` : 'Evicting';
  return decide(
    'Draining',
    `${how} ${count(leaving.length, 'pod')}: ${namePods(leaving)}. The node goes when they have exited.${spared}`,
  );
}

function drain(candidate: Candidate, started: RemovalRecord, now: number): NodePlan {
  const { subject, workload, mode } = candidate;
  const lacksLabel = !(LOAD_BALANCER_EXCLUSION_LABEL in subject.node.labels);
  const record = withRefusals(after.drain(started, lacksLabel, now), openRefusals(candidate));
  const { removable: pods, exiting } = workload;
  const step = pods.length > 0 ? ({ kind: mode === 'force' ? 'delete' : 'evict', pods } as const) : undefined;
  return { subject, record, decision: draining(candidate, record, now), step, exiting };
}

/** What terminating does to the group's size, and the words for it. */
function capacityEffect(
  { subject, record, shrink }: Candidate,
  aboveMinimum: boolean,
): [shrinks: boolean, words: string] {
  const { name } = subject.group;
  if (isInOurStandby(subject)) return [false, 'its replacement is already there'];
  if (!shrink) return [false, `group ${name} replaces it`];
  if (mayHaveShrunk(subject) && !record.idle)
    return [false, `group ${name} is not shrunk again, because an earlier call may have done it`];
  return aboveMinimum
    ? [true, `group ${name} shrinks by one`]
    : [false, `group ${name} is at its minimum size, so it is replaced instead`];
}

function finish(
  candidate: Candidate,
  record: RemovalRecord,
  cordonedAt: number,
  aboveMinimum: boolean,
  now: number,
): NodePlan {
  const { subject } = candidate;
  const { node, policy } = subject;
  const quietUntil = cordonedAt + policy.quietPeriod;
  const timing = now < quietUntil ? { dueAt: quietUntil } : undefined;
  if (subject.awaitsDrain) {
    const why = timing
      ? decide('Empty', 'No pod runs here; Auto Scaling may end the instance after the quiet period.')
      : decide('HookCompleted', 'No pod runs here, so Auto Scaling may now end the instance.');
    return { subject, record, decision: why, ...(timing ?? { step: { kind: 'completeHook' } }) };
  }
  const [shrink, effect] = capacityEffect(candidate, aboveMinimum);
  const done = decide('Terminated', `Terminated ${node.instanceId}; ${effect}.`);
  return {
    subject,
    record,
    decision: decide('Empty', `No pod runs here. Terminating ${node.instanceId} after the quiet period; ${effect}.`),
    ...(timing ?? { step: { kind: 'terminate', shrink, idle: record.idle === true, done } }),
  };
}

/** The next step of a node that may be disrupted. A node whose hook is waiting has no slot. */
export function advance(candidate: Candidate, slot: Slot | undefined, aboveMinimum: boolean, now: number): NodePlan {
  const { subject, mode, empty } = candidate;
  const cordoned = cordon(subject.node, candidate.record.cordon, now);
  const record = after.takeSlot(candidate.record, cordoned, now);
  if (mode === 'surge' && !(isInOurStandby(subject) && slot?.replacedAt !== undefined)) {
    const message = `In Standby until group ${subject.group.name} has a Ready replacement; its pods run on. If none comes, see the group's scaling activities.`;
    const step = isStandby(subject.machine) ? undefined : ({ kind: 'enterStandby' } as const);
    return {
      subject,
      record: withDrainClock(record, undefined),
      decision: decide('AwaitingReplacement', message),
      step,
    };
  }
  return empty
    ? finish(candidate, withRefusals(record, []), cordoned.at, aboveMinimum, now)
    : drain(candidate, record, now);
}
