import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { atMost, type Mode } from '../../../shared/names/modes.js';
import type { Snapshot } from '../snapshot.js';
import type { Case } from './case.js';
import { isInOurStandby } from './case.js';
import type { NodePlan } from './node-plan.js';
import { type Verdict, verdict } from './reasons.js';
import { mayBeTerminating, outcomeUnknown, release } from './release.js';
import { type Marked, stopped } from './triage.js';
import { namePods, nameProtectedPods, runningPods, sortWorkload, type Workload } from './workload.js';

/** A node that needs a slot, or has one. */
export interface Candidate extends Marked {
  /** After timeouts, and after the cases in which a surge is a plain drain. */
  mode: Mode;
  workload: Workload;
  empty: boolean;
  shrink: boolean;
}

export const isPast = (since: number | undefined, timeout: number, now: number): boolean =>
  since !== undefined && now - since > timeout;

function effectiveMode({ subject, record }: Marked, shrink: boolean, now: number): Mode {
  const { policy, urgent } = subject;
  const escalatesTo = (harsher: Mode): boolean =>
    policy.onTimeout === 'escalate' && !urgent && atMost(harsher, policy.maxMode) === harsher;
  let mode = record.mode === 'surge' && (shrink || urgent) ? 'drain' : record.mode;
  if (mode === 'wait' && escalatesTo('drain') && isPast(record.markedAt, policy.waitTimeout, now)) mode = 'drain';
  if (mode !== 'wait' && escalatesTo('force') && isPast(record.drainingSince, policy.drainTimeout, now)) mode = 'force';
  return mode;
}

/** The end of a sentence that offers a harsher mode. */
export const byMarking = ({ node, policy }: Case, mode: Mode): string =>
  `${atMost(mode, policy.maxMode) === mode ? '' : `, raise removal.maxMode from ${policy.maxMode}, then`}: node-medic mark ${node.name} --mode ${mode}`;

function waiting({ subject, record, mode, workload }: Candidate, now: number): Verdict {
  const { policy } = subject;
  const { awaited } = workload;
  const allProtected = awaited.every(({ protection }) => protection);
  const isLate =
    mode === 'wait'
      ? isPast(record.markedAt, policy.waitTimeout, now)
      : isPast(record.drainingSince, policy.drainTimeout, now);
  const deadline =
    mode === 'wait'
      ? `waitTimeout (${formatDuration(policy.waitTimeout)})`
      : `drainTimeout (${formatDuration(policy.drainTimeout)})`;
  const wayOut = allProtected
    ? `To end ${awaited.length === 1 ? 'it' : 'them'} now${byMarking(subject, 'force')}`
    : `To evict now${byMarking(subject, 'drain')}`;
  const holders =
    mode === 'wait'
      ? `${count(awaited.length, 'pod')} to end: ${namePods(awaited)}`
      : `${count(awaited.length, 'protected pod')} to end: ${nameProtectedPods(awaited)}`;
  if (isLate) return verdict('WaitTimeout', `Past ${deadline}, still waiting for ${holders}. ${wayOut}`);
  return verdict(mode === 'wait' ? 'PodsRunning' : 'PodProtected', `Waiting for ${holders}. ${wayOut}`);
}

/** Why an idle node stays after all. */
function stillNeeded({ subject }: Marked, running: number): string | undefined {
  if (!subject.pool?.onDemand) return 'Its group is not an on-demand pool, so it stays.';
  return running > 0 ? 'A pod runs on it again, so it stays.' : undefined;
}

/** Looks at a marked node's pods: it either only waits, which takes no slot, or is a candidate for one. */
export function assess(marked: Marked, { now, pods }: Snapshot): NodePlan | Candidate {
  const { subject, record } = marked;
  const { node, policy, idle, pool, urgent } = subject;
  const observed = pods.get(node.name) ?? 'they have not been listed yet';
  if (typeof observed === 'string') {
    return stopped(
      subject,
      record,
      verdict('ReadFailed', `Its pods are unknown (${observed}); the next sweep tries again.`),
    );
  }
  const running = runningPods(observed, node.ready && !record.idle, now);
  if (record.idle) {
    const cause = stillNeeded(marked, running.length);
    if (cause) return release(subject, now, 'IdleReleased', cause);
    // Without the decrement it would be replaced, so wait until the last call is known to have failed.
    if (mayBeTerminating(subject, now)) return outcomeUnknown(subject);
  }

  const shrink = !urgent && (policy.shrink || (idle && pool?.onDemand !== undefined));
  const mode = effectiveMode(marked, shrink, now);
  // Only a person's own force, or the end of the machine, overrides a pod's protection; a timeout never does.
  const workload = sortWorkload(running, policy, mode, record.mode !== 'force' && !urgent);
  const candidate = { subject, record, mode, workload, empty: running.length === 0, shrink };
  if (workload.awaited.length === 0 || workload.removable.length > 0) return candidate;

  const isDraining = mode !== 'wait' && record.startedAt !== undefined;
  const keepsSlot = isDraining || isInOurStandby(subject) || mayBeTerminating(subject, now);
  if (isDraining && workload.exiting.length > 0) return candidate;
  const drainingSince = mode === 'wait' ? undefined : (record.drainingSince ?? now);
  return {
    subject,
    verdict: waiting(candidate, now),
    record: { ...record, drainingSince, startedAt: keepsSlot ? record.startedAt : undefined, refusals: undefined },
  };
}
