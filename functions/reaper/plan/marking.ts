import { timeOf, timestamp } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import { type NodeView, repelsPods } from '../../../shared/kube/node.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withHookClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { atMost, harshest, type Mode, parseMode } from '../../../shared/names/modes.js';
import { isUrgent, modeOfReport } from '../../../shared/state/reports.js';
import { type Case, foreignMarks, type OwnCase } from './case.js';
import type { Marked } from './node-plan.js';

/** The mode before any timeout. Someone else's taint outranks reports, unless the machine is going anyway. */
function askedMode(subject: OwnCase, health: Config['health']): Mode {
  const { reports, policy } = subject;
  const foreign = foreignMarks(subject);
  const named = foreign.flatMap(({ key, value }) => (key === BAD_TAINT ? (parseMode(value) ?? []) : []));
  const byTaint = foreign.length > 0 ? [atMost(harshest(named) ?? policy.mode, policy.maxMode)] : [];
  const heeded = foreign.length > 0 ? reports.filter(isUrgent) : reports;
  return harshest([...byTaint, ...heeded.map((report) => modeOfReport(report, policy, health))]) ?? 'wait';
}

/** A cordon that is lifted and put back starts the quiet period again. */
export const cordon = (
  node: NodeView,
  known: RemovalRecord['cordon'],
  now: number,
): NonNullable<RemovalRecord['cordon']> =>
  node.cordoned ? (known ?? { at: now, ours: false }) : { at: now, ours: true };

function ownTaint(subject: Case, mode: Mode, now: number): RemovalRecord['taint'] {
  const { marks, reports, record } = subject;
  const foreign = foreignMarks(subject).length;
  const isOn = marks.length > foreign;
  if (reports.length === 0 || (foreign > 0 && !isOn)) return undefined;
  return isOn && (foreign > 0 || record.taint?.value === mode)
    ? record.taint
    : { value: mode, timeAdded: timestamp(now) };
}

export const markedSince = ({ record, marks, flappingSince }: Case, now: number): number =>
  record.markedAt ??
  (marks.length === 0 ? flappingSince : undefined) ??
  Math.min(now, ...marks.map(({ timeAdded }) => timeOf(timeAdded) ?? now));

/** A node that is marked, or about to be, before anything is known of its pods. */
export function asMarked(subject: OwnCase, health: Config['health'], now: number): Marked {
  const { node, marks, reports, group, idle, urgent, awaitsDrain } = subject;
  const [asked, markedAt] = [askedMode(subject, health), markedSince(subject, now)];
  const taint = ownTaint(subject, asked, now);
  const known = subject.record.cordon;
  const cordonsOnSight = taint !== undefined || idle || urgent || marks.some(repelsPods) || known !== undefined;
  const record = after.mark(subject.record, {
    group: group.name,
    mode: asked,
    markedAt,
    idle: marks.length === 0 && reports.length === 0 ? true : undefined,
    taint,
    cordon: cordonsOnSight ? cordon(node, known, now) : undefined,
  });
  return { subject, record: withHookClock(record, awaitsDrain, now), asked, markedAt };
}
