import { timeOf, timestamp } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import { type NodeView, repelsPods } from '../../../shared/kube/node.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { atMost, harshest, type Mode, parseMode } from '../../../shared/names/modes.js';
import type { RemovalRecord } from '../../../shared/state/removal.js';
import { isUrgent, modeOfReport } from '../../../shared/state/reports.js';
import { awaitsOurHook, type Case, foreignMarks } from './case.js';

/** The mode before any timeout. Someone else's taint outranks reports, unless the machine is going anyway. */
function askedMode(subject: Case, health: Config['health']): Mode {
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

export const markedSince = ({ record, marks }: Case, now: number): number =>
  record.markedAt ?? Math.min(now, ...marks.map(({ timeAdded }) => timeOf(timeAdded) ?? now));

export interface MarkedRecord extends RemovalRecord {
  mode: Mode;
  markedAt: number;
}

/** The record of a node that is marked, or about to be, before anything is known of its pods. */
export function markedRecord(subject: Case, health: Config['health'], now: number): MarkedRecord {
  const { node, record, marks, reports, group, idle, urgent } = subject;
  const mode = askedMode(subject, health);
  const taint = ownTaint(subject, mode, now);
  const cordonsOnSight = taint !== undefined || idle || urgent || marks.some(repelsPods) || record.cordon !== undefined;
  return {
    ...record,
    group: group?.name,
    mode,
    markedAt: markedSince(subject, now),
    idle: marks.length === 0 && reports.length === 0 ? true : undefined,
    taint,
    cordon: cordonsOnSight ? cordon(node, record.cordon, now) : undefined,
    hookSeenAt: awaitsOurHook(subject) ? (record.hookSeenAt ?? now) : undefined,
  };
}
