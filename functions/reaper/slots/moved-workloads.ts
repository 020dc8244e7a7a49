// A slot stays taken until the workloads that left its node are back.
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import { withLastingFailure } from './failures.js';
import type { GroupState } from './group-state.js';
import { hasLeft, hasRebooted } from './group-state.js';

/** The entry without the workloads that are back, and paused if one has not come back within `joinTimeout`. */
export function withWorkloadsUpdated(groupState: GroupState, now: number): GroupEntry {
  const { entry, policy, workloads } = groupState;
  let { failures } = entry;
  const slots = entry.slots.map((slot): Slot => {
    if (!slot.workloads) return slot;
    // `resume` says that the group may go on without the workload. The node that has gone cannot say so itself.
    const isOver = hasLeft(groupState, slot) || hasRebooted(groupState, slot, now);
    const isWaived = !policy.moveServices || (slot.workloadFailedAt !== undefined && !entry.failures && isOver);
    const missing = isWaived ? [] : workloads.notBack(slot.workloads);
    const since = Math.max(slot.startedAt, slot.workloadFailedAt ?? 0);
    const late = missing.find(
      (moved) => now - Math.max(moved.at, since) >= policy.joinTimeout && workloads.view(moved),
    );
    if (!late) return { ...slot, workloads: missing.length > 0 ? missing : undefined };
    failures = withLastingFailure(failures, { beganAt: late.at, cause: workloads.describe(late) }, now);
    return { ...slot, workloads: missing, workloadFailedAt: now };
  });
  return { ...entry, slots, failures };
}
