import { timeOf, timestamp } from '../../../shared/basics/time.js';
import { type NodeView, repelsPods } from '../../../shared/kube/node.js';
import { isPastRecovery } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withHookClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { formatMarkValue } from '../../../shared/names/mark-value.js';
import type { Asked } from './asked.js';
import { type Case, foreignMarks, type OwnCase } from './case.js';
import type { Marked } from './node-plan.js';

/** A cordon that is lifted and put back starts the quiet period again. */
export const cordon = (
  node: NodeView,
  known: RemovalRecord['cordon'],
  now: number,
): NonNullable<RemovalRecord['cordon']> =>
  node.cordoned ? (known ?? { at: now, ours: false }) : { at: now, ours: true };

function ownTaint(subject: OwnCase, { mode, remedy }: Asked, now: number): RemovalRecord['taint'] {
  const { marks, reports, record } = subject;
  const foreign = foreignMarks(subject).length;
  const isOn = marks.length > foreign;
  const isPlain = remedy === 'replace' && subject.policy.remedy === 'replace';
  const value = formatMarkValue({ mode, remedy: isPlain ? undefined : remedy });
  if ((reports.length === 0 && !isPastRecovery(subject)) || (foreign > 0 && !isOn)) return undefined;
  return isOn && (foreign > 0 || record.taint?.value === value) ? record.taint : { value, timeAdded: timestamp(now) };
}

export const markedSince = ({ record, marks, flappingSince }: Case, now: number): number =>
  record.markedAt ??
  (marks.length === 0 ? flappingSince : undefined) ??
  Math.min(now, ...marks.map(({ timeAdded }) => timeOf(timeAdded) ?? now));

/** A node that is marked, or about to be, before anything is known of its pods. */
export function asMarked(subject: OwnCase, asked: Asked, now: number): Marked {
  const { node, marks, reports, group, idle, urgent, awaitsDrain } = subject;
  const markedAt = markedSince(subject, now);
  const taint = ownTaint(subject, asked, now);
  const known = subject.record.cordon;
  const cordonsOnSight = taint !== undefined || idle || urgent || marks.some(repelsPods) || known !== undefined;
  const record = after.mark(subject.record, {
    group: group.name,
    mode: asked.mode,
    remedy: asked.remedy,
    markedAt,
    idle: marks.length === 0 && reports.length === 0 ? true : undefined,
    taint,
    cordon: cordonsOnSight ? cordon(node, known, now) : undefined,
  });
  return { subject, record: withHookClock(record, awaitsDrain, now), asked, markedAt };
}
