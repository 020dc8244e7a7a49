// Deadlines, and what to say of a node whose pods are left to end by themselves.

import { count } from '../../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import { isProtected } from '../../../shared/kube/pod.js';
import { timeOutsideGates } from '../../../shared/lifecycle/gates.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withDrainClock, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Suggestion } from '../../../shared/names/commands.js';
import { suggestMedic } from '../../../shared/names/commands.js';
import { isWithin, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import type { PlanContext } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { dueMaintenance } from '../signals/asked.js';
import { namePods, nameProtectedPods } from './eviction-order.js';

const isPast = (record: RemovalRecord, since: number | undefined, timeout: number, now: number): boolean =>
  since !== undefined && timeOutsideGates(record, ['beforeEmptying', 'beforeRemedy'], since, now) > timeout;

/** The wait of a rotation or of a planned removal begins only when the node is closed, at its turn. */
export function isPastWaitTimeout(
  record: RemovalRecord,
  mode: Mode,
  { waitTimeout }: GroupPolicy,
  now: number,
): boolean {
  if (mode === 'rotate' || record.planned) return isPast(record, record.excludedAt, waitTimeout, now);
  return isPast(record, record.markedAt, waitTimeout + (record.earlierGateTime ?? 0), now);
}

export const isPastDrainTimeout = (record: RemovalRecord, policy: GroupPolicy, now: number): boolean =>
  isPast(record, record.drainingSince, policy.drainTimeout, now);

export const isPastDeadline = (record: RemovalRecord, mode: Mode, policy: GroupPolicy, now: number): boolean =>
  waitsForPods(mode) ? isPastWaitTimeout(record, mode, policy, now) : isPastDrainTimeout(record, policy, now);

/** Offers a harsher mode. `purpose` starts the sentence, such as "To evict now". */
export function offerMode({ node, policy }: OwnNode, config: Config, purpose: string, mode: Mode): Suggestion {
  const isAllowed = isWithin(mode, policy.maxMode);
  const start = isAllowed ? purpose : `${purpose}, first raise removal.maxMode from ${policy.maxMode}, then`;
  return suggestMedic(config, start, 'mark', node.name, '--mode', mode);
}

function waitingDecision(
  { state, mode, nodePods: { awaited } }: Candidate,
  record: RemovalRecord,
  { config, now }: PlanContext,
): Decision {
  const { policy } = state;
  const isWait = waitsForPods(mode);
  const wayOut = awaited.every((pod) => isProtected(pod, now))
    ? offerMode(state, config, `To end ${awaited.length === 1 ? 'it' : 'them'} now`, 'force')
    : offerMode(state, config, 'To evict now', 'drain');
  const holders = isWait
    ? `${count(awaited.length, 'pod')} to end: ${namePods(awaited)}`
    : `${count(awaited.length, 'protected pod')} to end: ${nameProtectedPods(awaited)}`;

  const startsAt = dueMaintenance(state, now)?.startsAt;
  if (startsAt !== undefined)
    return decide(
      'MaintenanceDue',
      `AWS's maintenance starts at ${timestamp(startsAt)}. Still waiting for ${holders}.`,
      wayOut,
    );
  if (!isPastDeadline(record, mode, policy, now))
    return decide(isWait ? 'PodsRunning' : 'PodProtected', `Waiting for ${holders}.`, wayOut);
  const key = isWait ? 'waitTimeout' : 'drainTimeout';
  return decide('WaitTimeout', `Past ${key} (${formatDuration(policy[key])}), still waiting for ${holders}.`, wayOut);
}

export function waitForPods(candidate: Candidate, known: RemovalRecord, context: PlanContext): NodePlan {
  const { state, mode, nodePods } = candidate;
  const drainingSince = waitsForPods(mode) ? undefined : (known.drainingSince ?? context.now);
  const record = withRefusals(withDrainClock(after.findPods(known), drainingSince), []);
  return { state, next: record, decision: waitingDecision(candidate, record, context), keptBy: nodePods.awaited };
}
