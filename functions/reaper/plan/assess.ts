import { MINUTE } from '../../../shared/basics/time.js';
import { keptFromIdling, silentSince } from '../../../shared/kube/node.js';
import { isUnfinishedWorkload, type PodView } from '../../../shared/kube/pod.js';
import { holdsSlot, isInOurStandby, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { atMost, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import type { Scene } from '../guards/guard.js';
import { mayBeDown } from '../remedies/reboot.js';
import type { Snapshot } from '../snapshot.js';
import { isOwn, type OwnCase } from './case.js';
import type { Candidate, Marked, NodePlan } from './node-plan.js';
import { decide } from './reasons.js';
import { outcomeUnknown, releaseIdle } from './release.js';
import { notingVolumes } from './volumes.js';
import { isPastDeadline, isPastDrainTimeout, isPastWaitTimeout, waitForPods } from './waiting.js';
import { runningPods, sortWorkload, type Terms } from './workload.js';

/** After this long with no word from its kubelet, a node is taken for dead. */
const DEAD_AFTER = 10 * MINUTE;

/** What a mode amounts to when no replacement can come first. */
const WITHOUT_STANDBY: Partial<Record<Mode, Mode>> = { rotate: 'wait', surge: 'drain' };

function effectiveMode({ subject, record, asked }: Marked, shrink: boolean, now: number): Mode {
  const { policy, urgent, group } = subject;
  const mayEscalate = (harsher: Mode): boolean =>
    policy.onTimeout === 'escalate' && !urgent && atMost(harsher, policy.maxMode) === harsher;
  const needsNoStandby = shrink || urgent || !group.provider.hasStandby || quarantinedAt(subject) !== undefined;
  let mode = needsNoStandby ? (WITHOUT_STANDBY[asked.mode] ?? asked.mode) : asked.mode;
  if (waitsForPods(mode) && mayEscalate('drain') && isPastWaitTimeout(record, mode, policy, now)) mode = 'drain';
  if (!waitsForPods(mode) && mayEscalate('force') && isPastDrainTimeout(record, policy, now)) mode = 'force';
  return mode;
}

function termsOf(
  { node, policy, reports, urgent, marks }: OwnCase,
  record: RemovalRecord,
  mode: Mode,
  now: number,
): Terms {
  return {
    mode,
    evictLast: policy.evictLast,
    // Only a person's own force, or the end of the machine, overrides a pod's protection; a timeout never does.
    sparesProtected: record.mode !== 'force' && !urgent,
    startTimeout: node.ready && marks.length > 0 ? policy.startTimeout : undefined,
    isDead: now - (silentSince(node) ?? now) >= DEAD_AFTER,
    warnedAt: reports.find(({ signal }) => signal === 'spot')?.time,
    closedAt: record.cordon && record.cordon.at + policy.quietPeriod,
    returning: record.returning ?? [],
  };
}

/** The pods that keep the node of a plan, whatever else holds it. */
export function blockingPods({ subject, record }: NodePlan, pods: readonly PodView[], now: number): PodView[] {
  if (!isOwn(subject)) return pods.filter((pod) => isUnfinishedWorkload(pod, now));
  return runningPods(pods, termsOf(subject, record, record.mode ?? 'wait', now), now);
}

/** Why an idle node stays after all. */
function stillNeeded({ pool, node }: OwnCase, isEmpty: boolean): string | undefined {
  if (!pool?.onDemand) return 'Its group is not an on-demand pool, so it stays.';
  const annotation = keptFromIdling(node);
  if (annotation) return `The annotation ${annotation} keeps it, so it stays.`;
  return isEmpty ? undefined : 'A pod runs on it again, so it stays.';
}

/** Looks at a marked node's pods: it either only waits, which takes no slot, or is a candidate for one. */
export function assess(marked: Marked, { pods }: Snapshot, scene: Scene): NodePlan | Candidate {
  const { subject, asked } = marked;
  const { node, group, policy, idle, pool, urgent, phase } = subject;
  const { now } = scene;
  const mayShrink = !urgent && asked.remedy === 'replace' && group.provider.keepsSize;
  const shrink = mayShrink && (policy.shrink || (idle && pool?.onDemand !== undefined));
  const mode = effectiveMode(marked, shrink, now);

  const observed = pods.get(node.name) ?? 'they have not been listed yet';
  if (typeof observed === 'string') {
    // Its deadline runs on, and so does the alarm.
    const decision = decide('ReadFailed', `Its pods are unknown (${observed}); the next sweep tries again.`);
    return { subject, record: marked.record, decision, isOverdue: isPastDeadline(marked.record, mode, policy, now) };
  }
  const terms = termsOf(subject, marked.record, mode, now);
  const workload = sortWorkload(observed, terms, now);
  const empty = workload.running.length === 0;
  if (marked.record.idle) {
    const cause = stillNeeded(subject, empty);
    if (cause) return releaseIdle(subject, now, cause);
    // Without the decrement it would be replaced, so wait until the last call is known to have failed.
    if (phase === 'outcomeUnknown') return outcomeUnknown(subject);
  }

  const record = notingVolumes(marked.record, node, observed, workload.running);
  const candidate = { ...marked, record, mode, terms, workload, empty, shrink };
  const onlyWaits = workload.awaited.length > 0 && workload.removable.length === 0;
  const needsReplacement = mode === 'rotate' && !(isInOurStandby(subject) && record.excludedAt !== undefined);
  const isDraining = !waitsForPods(mode) && holdsSlot(record);
  if (!onlyWaits || needsReplacement || (isDraining && workload.exiting.length > 0)) return candidate;

  const keepsSlot =
    isDraining || isInOurStandby(subject) || phase === 'outcomeUnknown' || mayBeDown({ ...scene, subject });
  return waitForPods(candidate, keepsSlot ? record : after.giveSlotBack(record), scene);
}
