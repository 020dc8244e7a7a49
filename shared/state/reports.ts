import * as z from 'zod/mini';
import { wholeSecond } from '../basics/time.js';
import type { Config, GroupPolicy } from '../config/schema.js';
import type { NodeView } from '../kube/node.js';
import { REPORTS_ANNOTATION } from '../names/keys.js';
import { atMost, MODES, type Mode } from '../names/modes.js';
import { REMEDIES } from '../names/remedies.js';
import { type Format, nodeAnnotation, peek } from './stored.js';

const report = z.object({
  source: z.string(),
  signal: z.enum(['checker', 'alarm', 'alert', 'condition', 'maintenance', 'rebalance', 'spot', 'hook', 'planned']),
  time: z.number(),
  /** When its source began to say so, if this is a repeat. */
  since: z.optional(z.number()),
  /** A withdrawal is kept, so that a late copy of the report that it withdrew changes nothing. */
  healthy: z.boolean(),
  reason: z.string(),
  message: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  remedy: z.optional(z.enum(REMEDIES)),
  /** When AWS's maintenance begins. */
  startsAt: z.optional(z.number()),
  dismissed: z.optional(z.boolean()),
});

export type Report = z.infer<typeof report>;

/** The first release kept AWS's date only in the message, as `starts Fri, 3 Jun 2022 05:01:10 GMT`. */
function withStart(stored: Report): Report {
  if (stored.signal !== 'maintenance' || stored.startsAt !== undefined) return stored;
  return { ...stored, startsAt: Date.parse(stored.message?.replace('starts ', '') ?? '') || undefined };
}

const reportLog = z.object({
  reports: z.array(z.pipe(report, z.transform(withStart))),
  dismissedAt: z.optional(z.number()),
  /** The time of the latest entry that was dropped for lack of room. */
  droppedAt: z.optional(z.number()),
});

/** The latest word of each source about one node. */
export type ReportLog = z.infer<typeof reportLog>;

const FIRST_MODES: readonly Mode[] = ['wait', 'surge', 'drain', 'force'];

/** The first release would terminate a node that is to be rebooted or kept. Format 2 makes it hold the node. */
const fitsFirstFormat = ({ signal, healthy, mode = 'wait', remedy = 'replace' }: Report): boolean =>
  signal !== 'alert' && FIRST_MODES.includes(mode) && (healthy || remedy === 'replace');

const formatOf = ({ reports }: ReportLog): Format => (reports.every(fitsFirstFormat) ? 1 : 2);

export const reportsAnnotation = nodeAnnotation(REPORTS_ANNOTATION, reportLog, formatOf);

export const NO_REPORTS: ReportLog = { reports: [] };
/** Empty if the node's reports cannot be read. */
export const reportLogOf = (node: NodeView): ReportLog => peek(reportsAnnotation, node) ?? NO_REPORTS;

/** There is always room for a Spot warning besides. */
export const MAX_SOURCES = 32;

/** A dismissal also covers the reports that were on their way, but for those whose machine goes anyway. */
export const isStanding = (log: ReportLog, given: Report): boolean =>
  !given.healthy && !given.dismissed && (given.time >= (log.dismissedAt ?? 0) || isUrgent(given));

/** Event times have whole seconds, so ties happen. A withdrawal wins them, because it harms nothing. */
const supersedes = (next: Report, known: Report): boolean =>
  next.time > known.time || (next.time === known.time && next.healthy && !known.healthy);

/** What a source says after a further report, or undefined if that is no news. */
function lastWord(log: ReportLog, known: Report | undefined, next: Report): Report | undefined {
  // Its withdrawal may have been dropped, and then this is a late copy of a report that is over.
  if (!known) return next.time <= (log.droppedAt ?? -1) && !isUrgent(next) ? undefined : next;
  if (supersedes(next, known))
    return !next.healthy && isStanding(log, known) ? { ...next, since: known.since ?? known.time } : next;
  // A withdrawal that comes late still shows that the report has not stood all that time.
  const showsGap = next.healthy && known.since !== undefined && next.time >= known.since;
  return showsGap ? { ...known, since: undefined } : undefined;
}

/** Gives the same log if the report is no news. */
export function withReport(log: ReportLog, next: Report): ReportLog {
  const known = log.reports.find(({ source }) => source === next.source);
  const latest = lastWord(log, known, next);
  if (!latest) return log;
  const reports = [...log.reports.filter((each) => each !== known), latest];
  const limited = reports.filter((each) => !isUrgent(each));
  if (limited.length <= MAX_SOURCES) return { ...log, reports };
  const [oldestSpent] = limited.filter((each) => !isStanding(log, each)).sort((a, b) => a.time - b.time);
  if (!oldestSpent)
    throw new Error(`the node already has standing reports from ${MAX_SOURCES} sources, which is the limit`);
  const droppedAt = Math.max(log.droppedAt ?? 0, oldestSpent.time);
  return { ...log, droppedAt, reports: reports.filter((each) => each !== oldestSpent) };
}

export const dismissAll = (log: ReportLog, now: number): ReportLog => ({
  ...log,
  dismissedAt: wholeSecond(now),
  reports: log.reports.map((each) => (each.healthy ? each : { ...each, dismissed: true })),
});

/** A machine waits for our termination hook. This is never stored, since Auto Scaling itself shows it. */
export const hookReport = (time: number): Report => ({
  source: 'aws.autoscaling',
  signal: 'hook',
  time,
  healthy: false,
  reason: 'ScaleIn',
  mode: 'drain',
});

interface SignalTraits {
  /** The machine goes whatever we do. */
  urgent?: true;
  /** The report comes from something of the user's own, which can flap or be broken. */
  fallible?: true;
  /** Nothing is wrong with the node: a roll or `maxAge` wants a new one. Such a report is never stored here. */
  planned?: true;
}

const SIGNAL_TRAITS: Record<Report['signal'], SignalTraits> = {
  checker: { fallible: true },
  alarm: { fallible: true },
  alert: { fallible: true },
  condition: { fallible: true },
  maintenance: {},
  rebalance: {},
  spot: { urgent: true },
  hook: { urgent: true },
  planned: { planned: true },
};

export const isUrgent = ({ signal }: Report): boolean => SIGNAL_TRAITS[signal].urgent === true;

export const isPlanned = ({ signal }: Report): boolean => SIGNAL_TRAITS[signal].planned === true;

export const isFallible = ({ signal }: Report): boolean => SIGNAL_TRAITS[signal].fallible === true;

/** The mode that a report leads to. Checkers are outside the configuration, so they have a limit of their own. */
export function modeOfReport(given: Report, policy: GroupPolicy, health: Config['health']): Mode {
  const asked = given.mode ?? policy.mode;
  if (isUrgent(given)) return asked;
  return atMost(given.signal === 'checker' ? atMost(asked, health.maxMode) : asked, policy.maxMode);
}
