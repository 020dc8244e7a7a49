import { nameSome } from '../../../shared/basics/text.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import type { Condition, NodeView } from '../../../shared/kube/node.js';
import { activeMutes, type Controls, fitsSource, type Mute } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import {
  isFallible,
  isStanding,
  isUrgent,
  type Report,
  type ReportLog,
  reportLogOf,
} from '../../../shared/state/reports.js';
import type { ReportStatus } from '../model/node-state.js';
import { symptomsOf } from './conditions.js';
import { plannedReportsOf } from './planned.js';

const LONGEST_REMEMBERED_MESSAGE = 2000;

/** What decides whether a report counts. */
export interface ReportFilter {
  health: Config['health'];
  /** Those in force. */
  mutes: readonly Mute[];
  onsets?: Ledger['conditionOnsets'];
  now: number;
}

export const reportFilterOf = ({ health }: Config, controls: Controls, now: number, ledger?: Ledger): ReportFilter => ({
  health,
  onsets: ledger?.conditionOnsets,
  mutes: activeMutes(controls, now),
  now,
});

/** AWS's own notices do not flap, so only reports that could be wrong are damped. */
function countsFrom(report: Report, { checkers }: Config['health']): number {
  const rule = isFallible(report) ? checkers.find(({ source }) => fitsSource(source, report.source)) : undefined;
  return rule ? (report.since ?? report.time) + rule.for : 0;
}

function statusOf(report: Report, dueAt: number, log: ReportLog, { mutes, now }: ReportFilter): ReportStatus {
  if (!isStanding(log, report)) return { report, state: 'dismissed', since: log.dismissedAt ?? 0 };
  const mute = isUrgent(report) ? undefined : mutes.find(({ source }) => fitsSource(source, report.source));
  if (mute) return { report, state: 'muted', since: mute.at, until: mute.until };
  return now < dueAt ? { report, state: 'damped', until: dueAt } : { report, state: 'standing' };
}

/** The reports that events have put on the node, and those that its bad conditions, its roll and its age amount to. */
export function reportStatusesOf(node: NodeView, filter: ReportFilter, maxAge?: GroupPolicy['maxAge']): ReportStatus[] {
  const { health, onsets, now } = filter;
  const log = reportLogOf(node);
  const events = [...log.reports.filter(({ healthy }) => !healthy), ...plannedReportsOf(node, log, maxAge, now)];
  return [
    ...events.map((report) => statusOf(report, countsFrom(report, health), log, filter)),
    ...symptomsOf(node, health.conditions, onsets, now).map(({ report, condition, countsFrom: dueAt }) => ({
      ...statusOf(report, dueAt, log, filter),
      condition,
    })),
  ];
}

export const standingReports = (reportStatuses: readonly ReportStatus[]): Report[] =>
  reportStatuses.filter(({ state }) => state === 'standing').map(({ report }) => report);

/** The conditions that have begun to count, for the node's record to remember. */
export function firedConditions(reportStatuses: readonly ReportStatus[]): Condition[] {
  const fired = reportStatuses.filter(({ state }) => state === 'standing').flatMap(({ condition }) => condition ?? []);
  return [...new Set(fired)].map(({ message = '', ...condition }) => ({
    ...condition,
    message: message.length > LONGEST_REMEMBERED_MESSAGE ? undefined : message,
  }));
}

export const describeReports = (reports: readonly Report[]): string =>
  nameSome(
    reports.map(({ reason, source, message }) => `${reason} from ${source}${message ? ` (${message})` : ''}`),
    2,
  );
