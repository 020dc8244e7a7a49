// Rolls and `removal.maxAge`, as reports.
import { plain } from '../../../shared/basics/text.js';
import { DAY, formatDuration } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { MAX_AGE_SOURCE, ROLL_SOURCE } from '../../../shared/names/keys.js';
import type { Mode } from '../../../shared/names/modes.js';
import type { Report, ReportLog } from '../../../shared/state/reports.js';
import { rollAnnotation } from '../../../shared/state/roll.js';
import { peek } from '../../../shared/state/stored.js';
import type { NodeState } from '../model/node-state.js';

const asReport = (source: string, reason: string, time: number, mode: Mode, message?: string): Report => ({
  source,
  signal: 'planned',
  time,
  healthy: false,
  reason,
  message: message && plain(message, 300),
  mode,
  remedy: 'replace',
});

export function plannedReportsOf(node: NodeView, log: ReportLog, maxAge: GroupPolicy['maxAge'], now: number): Report[] {
  const roll = peek(rollAnnotation, node);
  // Cancelling takes the annotation off. So a roll that is there stands, though the node's reports were dismissed after it began.
  const reports = roll
    ? [asReport(ROLL_SOURCE, 'Roll', Math.max(roll.time, log.dismissedAt ?? 0), roll.mode, roll.reason)]
    : [];
  if (!maxAge) return reports;
  // `unmark` puts it off for a day.
  const dueAt = Math.max(node.createdAt + maxAge, (log.dismissedAt ?? 0) + DAY);
  if (now < dueAt) return reports;
  // A roll chooses its own mode, which may be gentler.
  return [
    ...reports,
    asReport(MAX_AGE_SOURCE, 'MaxAge', dueAt, roll?.mode ?? 'rotate', `older than ${formatDuration(maxAge)}`),
  ];
}

/** When the node's roll was asked for, if it is in one. */
export const rollTimeOf = ({ node, reports }: NodeState): number | undefined =>
  reports.some(({ source }) => source === ROLL_SOURCE) ? peek(rollAnnotation, node)?.time : undefined;
