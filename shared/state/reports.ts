import * as z from 'zod/mini';
import { wholeSecond } from '../basics/time.js';
import type { Config, GroupPolicy } from '../config/schema.js';
import { REPORTS_ANNOTATION } from '../names/keys.js';
import { atMost, MODES, type Mode } from '../names/modes.js';
import { nodeAnnotation } from './stored.js';

const report = z.object({
  source: z.string(),
  signal: z.enum(['checker', 'alarm', 'alert', 'condition', 'maintenance', 'rebalance', 'spot', 'hook']),
  time: z.number(),
  /** A withdrawal is kept, so that a late copy of the report that it withdrew changes nothing. */
  healthy: z.boolean(),
  reason: z.string(),
  message: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  dismissed: z.optional(z.boolean()),
});

const reportLog = z.object({ reports: z.array(report), dismissedAt: z.optional(z.number()) });

export type Report = z.infer<typeof report>;
/** The latest word of each source about one node. */
export type ReportLog = z.infer<typeof reportLog>;

export const reportsAnnotation = nodeAnnotation(REPORTS_ANNOTATION, reportLog);

export const NO_REPORTS: ReportLog = { reports: [] };
export const MAX_SOURCES = 32;

export const isStanding = (log: ReportLog, { healthy, dismissed, time }: Report): boolean =>
  !healthy && !dismissed && time >= (log.dismissedAt ?? 0);

/** Event times have whole seconds, so ties happen. A withdrawal wins them, because it harms nothing. */
const supersedes = (next: Report, known: Report): boolean =>
  next.time > known.time || (next.time === known.time && next.healthy && !known.healthy);

/** Gives the same log if the report is no news. */
export function withReport(log: ReportLog, next: Report): ReportLog {
  const known = log.reports.find(({ source }) => source === next.source);
  if (known && !supersedes(next, known)) return log;
  const reports = [...log.reports.filter((each) => each !== known), next];
  if (reports.length <= MAX_SOURCES) return { ...log, reports };
  const [oldestSpent] = reports.filter((each) => !isStanding(log, each)).sort((a, b) => a.time - b.time);
  if (!oldestSpent)
    throw new Error(`the node already has standing reports from ${MAX_SOURCES} sources, which is the limit`);
  return { ...log, reports: reports.filter((each) => each !== oldestSpent) };
}

export const dismissAll = (log: ReportLog, now: number): ReportLog => ({
  dismissedAt: wholeSecond(now),
  reports: log.reports.map((each) => (each.healthy ? each : { ...each, dismissed: true })),
});

/** A Spot warning or a termination hook: the machine goes whatever we do. */
export const isUrgent = ({ signal }: Report): boolean => signal === 'spot' || signal === 'hook';

/** The mode that a report leads to. Checkers are outside the configuration, so they have a limit of their own. */
export function modeOfReport(given: Report, policy: GroupPolicy, health: Config['health']): Mode {
  const asked = given.mode ?? policy.mode;
  if (isUrgent(given)) return asked;
  return atMost(given.signal === 'checker' ? atMost(asked, health.maxMode) : asked, policy.maxMode);
}
