import { timeOf, timestamp } from '../../../shared/basics/time.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { remedyHasBegun } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withHookClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { formatMarkValue } from '../../../shared/names/mark-value.js';
import type { Asked, Marked } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';

function ownTaint(state: OwnNode, { mode, remedy }: Asked, now: number): RemovalRecord['taint'] {
  const { marks, reports, stored } = state;
  const foreign = foreignMarks(state).length;
  const isOn = marks.length > foreign;
  const isPlain = remedy === 'replace' && state.policy.remedy === 'replace';
  const value = formatMarkValue({ mode, remedy: isPlain ? undefined : remedy });
  if ((reports.length === 0 && !remedyHasBegun(state)) || (foreign > 0 && !isOn)) return undefined;
  return isOn && (foreign > 0 || stored.taint?.value === value) ? stored.taint : { value, timeAdded: timestamp(now) };
}

export const markedSince = ({ stored, marks, flappingSince }: NodeState, now: number): number =>
  stored.markedAt ??
  (marks.length === 0 ? flappingSince : undefined) ??
  Math.min(now, ...marks.map(({ timeAdded }) => timeOf(timeAdded) ?? now));

/** A node that is marked, or about to be, before anything is known of its pods. */
export function asMarked(state: OwnNode, asked: Asked, now: number): Marked {
  const { node, marks, reports, group, idle, urgent, awaitsDrain } = state;
  const markedAt = markedSince(state, now);
  const taint = ownTaint(state, asked, now);
  const known = state.stored.cordon;
  const cordonsOnSight = taint !== undefined || idle || urgent || marks.some(repelsPods) || known !== undefined;
  const record = after.mark(after.changeRemedy(state.stored, asked.remedy), {
    group: group.name,
    mode: asked.mode,
    defaultRemedy: asked.remedy === 'replace' ? undefined : state.policy.remedy,
    markedAt,
    idle: marks.length === 0 && reports.length === 0 ? true : undefined,
    taint,
    cordon: cordonsOnSight ? cordonOf(node, known, now) : undefined,
  });
  return { state, next: withHookClock(record, awaitsDrain, now), asked, markedAt };
}
