import { keptFromIdling } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { isAtGate } from '../../../shared/lifecycle/gates.js';
import { holdsSlot, isInOurStandby, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { withMoves } from '../../../shared/lifecycle/notes.js';
import { isWithin, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import { leavesWhenIdle } from '../../../shared/pods/idle.js';
import type { PlanContext } from '../model/context.js';
import { quietUntil } from '../model/context.js';
import type { Candidate, Marked, NodePlan } from '../model/node-plan.js';
import { isToShrink, withoutSlotIfServing } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import { decide } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';
import { sortPods } from '../pods/eviction-order.js';
import { evictionRulesOf } from '../pods/rules.js';
import { planIfNoRoom } from '../pods/services.js';
import { notingVolumes } from '../pods/volumes.js';
import { isPastDeadline, isPastDrainTimeout, isPastWaitTimeout, waitForPods } from '../pods/waiting.js';
import { notingSelectedGates } from '../remedies/gates.js';
import { outcomeUnknown, releaseIdle } from '../remedies/release.js';

/** What a mode amounts to when no replacement can come first. */
const WITHOUT_STANDBY: Partial<Record<Mode, Mode>> = { rotate: 'wait', surge: 'drain' };

function effectiveMode({ state, next, asked }: Marked, shrink: boolean, now: number): Mode {
  const { policy, urgent, group } = state;
  const mayEscalate = (harsher: Mode): boolean =>
    policy.onTimeout === 'escalate' && !urgent && isWithin(harsher, policy.maxMode);
  const needsNoStandby = shrink || urgent || !group.provider.hasStandby || quarantinedAt(state) !== undefined;
  const mode = needsNoStandby ? (WITHOUT_STANDBY[asked.mode] ?? asked.mode) : asked.mode;
  const evictsAt = (time: number): boolean =>
    !waitsForPods(mode) || (mayEscalate('drain') && isPastWaitTimeout(next, mode, policy, time));
  // The drain clock also runs while services move in a mode that waits. That time is no reason for force.
  const hasDrainedTooLong = isPastDrainTimeout(next, policy, now) && evictsAt(now - policy.drainTimeout);
  if (mayEscalate('force') && hasDrainedTooLong) return 'force';
  return waitsForPods(mode) && evictsAt(now) ? 'drain' : mode;
}

/** Why an idle node stays after all. */
function stillNeeded({ pool, node, policy }: OwnNode, running: readonly PodView[], now: number): string | undefined {
  if (!pool?.onDemand) return 'Its group is not an on-demand pool, so it stays.';
  const annotation = keptFromIdling(node);
  if (annotation) return `The annotation ${annotation} keeps it, so it stays.`;
  const isEmpty = running.every((pod) => leavesWhenIdle(pod, policy.evictLast, now));
  return isEmpty ? undefined : 'A pod runs on it again, so it stays.';
}

/** Looks at a marked node's pods: it either only waits, which takes no slot, or is a candidate for one. */
export function assess(marked: Marked, { pods }: Snapshot, context: PlanContext): NodePlan | Candidate {
  const { state, asked } = marked;
  const { node, group, policy, idle, pool, urgent, phase } = state;
  const { now } = context;
  const mayShrink = !urgent && asked.remedy === 'replace' && group.provider.canShrink;
  const shrink = mayShrink && (policy.shrink || (idle && pool?.onDemand !== undefined));
  const mode = effectiveMode(marked, shrink, now);

  const observed = pods.get(node.name) ?? 'they have not been listed yet';
  if (typeof observed === 'string') {
    // The node's deadline runs on while its pods are unknown, so that the alarm still fires.
    const decision = decide('ReadFailed', `Its pods are unknown (${observed}); the next sweep tries again.`);
    return { state, next: marked.next, decision, isOverdue: isPastDeadline(marked.next, mode, policy, now) };
  }
  const closedAt = marked.next.cordon && quietUntil({ ...context, state }, marked.next);
  const rules = { ...evictionRulesOf(state, marked.next, mode, now), closedAt };
  const nodePods = sortPods(observed, rules, now);
  const empty = nodePods.running.length === 0;
  const { planned, idle: isOnlyIdle = false } = marked.next;
  const cause = isOnlyIdle && stillNeeded(state, nodePods.running, now);
  if (cause) return releaseIdle(state, context, cause);
  const mustShrink = isOnlyIdle || (planned !== undefined && isToShrink({ state, shrink }));
  // A second call could not decrement, and would get the node replaced. So wait until the first has surely failed.
  if (mustShrink && phase === 'outcomeUnknown') return outcomeUnknown(state, now);

  const noted = notingSelectedGates(state, notingVolumes(marked.next, node, observed, nodePods.running), observed);
  const record = withMoves(noted, rules.movesServices ? context.workloads.notBack(noted.moved) : []);
  const candidate: Candidate = { ...marked, next: record, mode, rules, nodePods, empty, shrink, mustShrink };
  // A planned removal takes its slot at its turn, and keeps it while jobs run.
  if (planned) return candidate;
  const withoutRoom = planIfNoRoom(candidate, context);
  if (withoutRoom) return withoutRoom;

  const onlyWaits = nodePods.awaited.length > 0 && nodePods.removable.length === 0 && !record.moved;
  const needsReplacement = mode === 'rotate' && !(isInOurStandby(state) && record.excludedAt !== undefined);
  const isDraining = !waitsForPods(mode) && holdsSlot(record);
  const awaitsGate = isAtGate(record, 'beforeEmptying') || isAtGate(record, 'beforeRemedy');
  if (!onlyWaits || needsReplacement || awaitsGate || (isDraining && nodePods.exiting.length > 0)) return candidate;

  return waitForPods(candidate, isDraining ? record : withoutSlotIfServing(state, record), context);
}
