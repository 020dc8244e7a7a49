import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { holdsSlot, isInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withDrainClock, withRefusals } from '../../../shared/lifecycle/notes.js';
import { atMost, type Mode } from '../../../shared/names/modes.js';
import type { Snapshot } from '../snapshot.js';
import type { OwnCase } from './case.js';
import type { Candidate, Marked, NodePlan } from './node-plan.js';
import { type Decision, decide } from './reasons.js';
import { outcomeUnknown, releaseIdle } from './release.js';
import { namePods, nameProtectedPods, runningPods, sortWorkload } from './workload.js';

export const isPast = (since: number | undefined, timeout: number, now: number): boolean =>
  since !== undefined && now - since > timeout;

function effectiveMode({ subject, record, asked }: Marked, shrink: boolean, now: number): Mode {
  const { policy, urgent } = subject;
  const escalatesTo = (harsher: Mode): boolean =>
    policy.onTimeout === 'escalate' && !urgent && atMost(harsher, policy.maxMode) === harsher;
  let mode = asked === 'surge' && (shrink || urgent) ? 'drain' : asked;
  if (mode === 'wait' && escalatesTo('drain') && isPast(record.markedAt, policy.waitTimeout, now)) mode = 'drain';
  if (mode !== 'wait' && escalatesTo('force') && isPast(record.drainingSince, policy.drainTimeout, now)) mode = 'force';
  return mode;
}

/** The end of a sentence that offers a harsher mode. */
export const byMarking = ({ node, policy }: OwnCase, mode: Mode): string =>
  `${atMost(mode, policy.maxMode) === mode ? '' : `, raise removal.maxMode from ${policy.maxMode}, then`}: node-medic mark ${node.name} --mode ${mode}`;

function waiting({ subject, record, mode, workload }: Candidate, now: number): Decision {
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
  if (isLate) return decide('WaitTimeout', `Past ${deadline}, still waiting for ${holders}. ${wayOut}`);
  return decide(mode === 'wait' ? 'PodsRunning' : 'PodProtected', `Waiting for ${holders}. ${wayOut}`);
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
    // Its deadline runs on, and so does the alarm.
    const decision = decide('ReadFailed', `Its pods are unknown (${observed}); the next sweep tries again.`);
    const isOverdue =
      marked.asked === 'wait'
        ? isPast(record.markedAt, policy.waitTimeout, now)
        : isPast(record.drainingSince, policy.drainTimeout, now);
    return { subject, record, decision, isOverdue };
  }
  const running = runningPods(observed, node.ready && !record.idle, now);
  if (record.idle) {
    const cause = stillNeeded(marked, running.length);
    if (cause) return releaseIdle(subject, now, cause);
    // Without the decrement it would be replaced, so wait until the last call is known to have failed.
    if (subject.phase === 'outcomeUnknown') return outcomeUnknown(subject);
  }

  const shrink = !urgent && (policy.shrink || (idle && pool?.onDemand !== undefined));
  const mode = effectiveMode(marked, shrink, now);
  // Only a person's own force, or the end of the machine, overrides a pod's protection; a timeout never does.
  const workload = sortWorkload(running, policy, mode, marked.asked !== 'force' && !urgent);
  const candidate = { ...marked, mode, workload, empty: running.length === 0, shrink };
  if (workload.awaited.length === 0 || workload.removable.length > 0) return candidate;

  const isDraining = mode !== 'wait' && holdsSlot(record);
  const keepsSlot = isDraining || isInOurStandby(subject) || subject.phase === 'outcomeUnknown';
  if (isDraining && workload.exiting.length > 0) return candidate;
  const drainingSince = mode === 'wait' ? undefined : (record.drainingSince ?? now);
  const waits = withRefusals(withDrainClock(record, drainingSince), []);
  return { subject, decision: waiting(candidate, now), record: keepsSlot ? waits : after.giveSlotBack(waits) };
}
