import { nameSome, plain } from '../../../shared/basics/text.js';
import { timeOf } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import type { Condition, NodeView } from '../../../shared/kube/node.js';
import { isStanding, type Report, type ReportLog } from '../../../shared/state/reports.js';

type Health = Config['health'];
type Rule = Health['conditions'][number];

const breaks = (rule: Rule, { type, status, reason = '' }: Condition): boolean =>
  type === rule.type && rule.status.some((bad) => bad === status) && !rule.exceptReasons.includes(reason);

/** Whether a configured condition is bad now, for however short a time. */
export const showsSymptom = ({ conditions }: NodeView, health: Health): boolean =>
  health.conditions.some((rule) => conditions.some((condition) => breaks(rule, condition)));

function conditionReports({ conditions }: NodeView, health: Health, now: number): Report[] {
  return health.conditions.flatMap((rule): Report[] => {
    const condition = conditions.find((each) => breaks(rule, each));
    const since = timeOf(condition?.changedAt) ?? now;
    if (!condition || now - since < rule.for) return [];
    const reason = plain(`${condition.type}=${condition.status}`, 100);
    const message = condition.reason && plain(condition.reason, 100);
    return [
      { source: 'node conditions', signal: 'condition', time: since, healthy: false, reason, message, mode: rule.mode },
    ];
  });
}

/** What speaks against the node now: events noted on it, and conditions that have lasted. */
export const standingReports = (node: NodeView, log: ReportLog, health: Health, now: number): Report[] =>
  [...log.reports, ...conditionReports(node, health, now)].filter((report) => isStanding(log, report));

export const hookReport = (now: number): Report => ({
  source: 'aws.autoscaling',
  signal: 'hook',
  time: now,
  healthy: false,
  reason: 'ScaleIn',
  mode: 'drain',
});

export const describeReports = (reports: readonly Report[]): string =>
  nameSome(
    reports.map(({ reason, source, message }) => `${reason} from ${source}${message ? ` (${message})` : ''}`),
    2,
  );
