import { timeOf, timestamp } from '../../../shared/basics/time.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { holdsSlot, remedyHasBegun } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withHookClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { formatMarkValue } from '../../../shared/names/mark-value.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { Asked, Marked } from '../model/node-plan.js';
import { withoutSlotIfServing } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { foreignMarks, isTaintedForReport, unplannedReports } from '../model/node-state.js';
import { rollTimeOf } from '../signals/planned.js';

/**
 * The node is not bad, so the value says `false`. Release 0.2 takes any PreferNoSchedule taint for a person's mark, and
 * holds one with this value. So after a rollback it does not carry a roll on without the soak.
 */
const PLANNED_TAINT = { value: 'false', effect: 'PreferNoSchedule' } as const;

function plannedFor(state: OwnNode): RemovalRecord['planned'] {
  const { reports } = state;
  if (reports.length === 0 || !reports.every(isPlanned) || foreignMarks(state).length > 0 || remedyHasBegun(state))
    return undefined;
  return rollTimeOf(state) === undefined ? 'maxAge' : 'roll';
}

function ownTaint(state: OwnNode, { mode, remedy }: Asked, now: number): RemovalRecord['taint'] {
  const { marks, stored, policy } = state;
  const foreign = foreignMarks(state);
  const timeAdded = timestamp(now);
  if (plannedFor(state)) return stored.planned && marks.length > 0 ? stored.taint : { ...PLANNED_TAINT, timeAdded };

  const isOn = isTaintedForReport(state);
  const isWanted = unplannedReports(state).length > 0 || (isOn && remedyHasBegun(state));
  // A mark that keeps pods off makes ours needless. One that is only PreferNoSchedule does not.
  if (!isWanted || (!isOn && foreign.some(repelsPods))) return undefined;
  const isPlain = remedy === 'replace' && policy.remedy === 'replace';
  const value = formatMarkValue({ mode, remedy: isPlain ? undefined : remedy });
  return isOn && (foreign.length > 0 || stored.taint?.value === value) ? stored.taint : { value, timeAdded };
}

export function markedSince(state: NodeState, now: number): number {
  const { stored, marks, reports, flappingSince } = state;
  // Time in the queue of a roll does not count towards the deadlines of a repair that follows.
  const leavesQueue = stored.planned && (unplannedReports(state).length > 0 || foreignMarks(state).length > 0);
  if (leavesQueue) return stored.cordon?.at ?? now;
  const rollTime = reports.every(isPlanned) ? rollTimeOf(state) : undefined;
  return (
    stored.markedAt ??
    (marks.length === 0 ? flappingSince : undefined) ??
    Math.min(now, rollTime ?? now, ...marks.map(({ timeAdded }) => timeOf(timeAdded) ?? now))
  );
}

/** A node with only PreferNoSchedule marks stays open until its turn. It reopens if a report that closed it is withdrawn. */
function staysCordoned(state: OwnNode, isReported: boolean): boolean {
  const { stored, idle, urgent } = state;
  if (isReported || idle || urgent || foreignMarks(state).some(repelsPods)) return true;
  return stored.cordon !== undefined && (holdsSlot(stored) || remedyHasBegun(state) || !isTaintedForReport(state));
}

/** A node that is marked, or about to be, before anything is known of its pods. */
export function asMarked(state: OwnNode, asked: Asked, now: number): Marked {
  const { node, marks, reports, group, stored, awaitsDrain } = state;
  const [markedAt, planned, taint] = [markedSince(state, now), plannedFor(state), ownTaint(state, asked, now)];
  const record = after.mark(after.changeRemedy(stored, asked.remedy), {
    group: group.name,
    mode: asked.mode,
    defaultRemedy: asked.remedy === 'replace' ? undefined : state.policy.remedy,
    markedAt,
    idle: marks.length === 0 && reports.length === 0 ? true : undefined,
    planned,
    taint,
    cordon: staysCordoned(state, taint !== undefined && !planned) ? cordonOf(node, stored.cordon, now) : undefined,
  });
  // A node whose fault is withdrawn rejoins its roll's queue.
  const next = planned && !stored.planned ? withoutSlotIfServing(state, record) : record;
  return { state, next: withHookClock(next, awaitsDrain, now), asked, markedAt };
}
