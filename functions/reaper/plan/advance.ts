import { count, nameSome } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import type { Slot } from '../../../shared/state/ledger.js';
import type { RemovalRecord } from '../../../shared/state/removal.js';
import { byMarking, type Candidate, isPast } from './assess.js';
import { awaitsOurHook, isInOurStandby } from './case.js';
import { cordon } from './marking.js';
import type { NodePlan } from './node-plan.js';
import { type Verdict, verdict } from './reasons.js';
import { FORCE_GRACE_SECONDS, namePods, nameProtectedPods } from './workload.js';

/** The evictions that were refused and are still needed. */
export const openRefusals = ({ record, workload, mode }: Candidate): NonNullable<RemovalRecord['refusals']> =>
  mode === 'force'
    ? []
    : (record.refusals ?? []).filter(({ uid }) => workload.removable.some((pod) => pod.uid === uid));

function draining(candidate: Candidate, record: RemovalRecord, now: number): Verdict {
  const { subject, workload, mode } = candidate;
  const refusals = openRefusals(candidate);
  const leaving = [...workload.removable, ...workload.exiting];
  const refused = nameSome(refusals.map(({ pod, cause }) => `${pod} (${cause})`));
  const spared =
    workload.awaited.length > 0 ? ` Also waiting for protected ${nameProtectedPods(workload.awaited)}.` : '';
  const wayOut = `Remove the cause, or override it${byMarking(subject, 'force')}`;
  if (mode !== 'force' && isPast(record.drainingSince, subject.policy.drainTimeout, now)) {
    const holders = refused ? `cannot evict ${refused}` : `${namePods(leaving)} has not exited`;
    return verdict(
      'DrainTimeout',
      `Past drainTimeout (${formatDuration(subject.policy.drainTimeout)}): ${holders}.${spared} ${wayOut}`,
    );
  }
  if (refused) return verdict('EvictionRefused', `Cannot evict ${refused}; each sweep tries again.${spared} ${wayOut}`);
  const how = mode === 'force' ? `Deleting, with at most ${FORCE_GRACE_SECONDS} s of grace,` : 'Evicting';
  return verdict(
    'Draining',
    `${how} ${count(leaving.length, 'pod')}: ${namePods(leaving)}. The node goes when they have exited.${spared}`,
  );
}

function drain(candidate: Candidate, started: RemovalRecord, now: number): NodePlan {
  const { subject, workload, mode } = candidate;
  const refusals = openRefusals(candidate);
  const record = {
    ...started,
    drainingSince: started.drainingSince ?? now,
    excluded: started.excluded || !(LOAD_BALANCER_EXCLUSION_LABEL in subject.node.labels) || undefined,
    refusals: refusals.length > 0 ? refusals : undefined,
  };
  const { removable: pods, exiting } = workload;
  const step = pods.length > 0 ? ({ kind: mode === 'force' ? 'delete' : 'evict', pods } as const) : undefined;
  return { subject, record, verdict: draining(candidate, record, now), step, exiting };
}

/** What terminating does to the group's size, and the words for it. */
function capacityEffect(
  { subject, record, shrink }: Candidate,
  aboveMinimum: boolean,
): [shrinks: boolean, words: string] {
  const { name } = subject.group;
  if (isInOurStandby(subject)) return [false, 'its replacement is already there'];
  if (!shrink) return [false, `group ${name} replaces it`];
  if (record.decrementTried && !record.idle)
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
  if (awaitsOurHook(subject)) {
    const why = timing
      ? verdict('Empty', 'No pod runs here; Auto Scaling may end the instance after the quiet period.')
      : verdict('HookCompleted', 'No pod runs here, so Auto Scaling may now end the instance.');
    return { subject, record, verdict: why, ...(timing ?? { step: { kind: 'completeHook' } }) };
  }
  const [shrink, effect] = capacityEffect(candidate, aboveMinimum);
  const done = verdict('Terminated', `Terminated ${node.instanceId}; ${effect}.`);
  return {
    subject,
    record,
    verdict: verdict('Empty', `No pod runs here. Terminating ${node.instanceId} after the quiet period; ${effect}.`),
    ...(timing ?? { step: { kind: 'terminate', shrink, idle: record.idle === true, done } }),
  };
}

/** The next step of a node that may be disrupted. A node whose hook is waiting has no slot. */
export function advance(candidate: Candidate, slot: Slot | undefined, aboveMinimum: boolean, now: number): NodePlan {
  const { subject, mode, empty } = candidate;
  const isNew = candidate.record.startedAt === undefined;
  const record = {
    ...candidate.record,
    startedAt: candidate.record.startedAt ?? now,
    cordon: cordon(subject.node, candidate.record.cordon, now),
    drainingSince: isNew ? undefined : candidate.record.drainingSince,
  };
  if (mode === 'surge' && !(isInOurStandby(subject) && slot?.replacedAt !== undefined)) {
    const message = `In Standby until group ${subject.group.name} has a Ready replacement; its pods run on. If none comes, see the group's scaling activities.`;
    const step = isStandby(subject.machine) ? undefined : ({ kind: 'enterStandby' } as const);
    return {
      subject,
      record: { ...record, drainingSince: undefined },
      verdict: verdict('AwaitingReplacement', message),
      step,
    };
  }
  return empty
    ? finish(candidate, { ...record, refusals: undefined }, record.cordon.at, aboveMinimum, now)
    : drain(candidate, record, now);
}
