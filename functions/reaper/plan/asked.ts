// What a node's marks and reports ask for.

import { MINUTE } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import { isPastRecovery, quarantinedAt, rebootOf } from '../../../shared/lifecycle/life.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { type MarkValue, parseMarkValue } from '../../../shared/names/mark-value.js';
import { atMost, harshest, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import { highestRemedy, type Remedy } from '../../../shared/names/remedies.js';
import { isFallible, isUrgent, modeOfReport, type Report } from '../../../shared/state/reports.js';
import { type Case, foreignMarks, type OwnCase } from './case.js';

export interface Asked {
  /** Before any timeout. */
  mode: Mode;
  remedy: Remedy;
  /** Why the remedy is `replace`, though another was asked for. */
  replacedBecause?: string;
}

/** With this little time to AWS's date, a node that is still there raises the alarm. */
const MAINTENANCE_WARNING = 30 * MINUTE;

const beginsWithin = ({ startsAt }: Report, time: number, now: number): boolean =>
  startsAt !== undefined && startsAt - now <= time;

export const dueMaintenance = ({ reports }: Case, now: number): Report | undefined =>
  reports.find((report) => beginsWithin(report, MAINTENANCE_WARNING, now));

/** Only the values of our own key mean anything. */
export const namedByPeople = (subject: Case): MarkValue[] =>
  foreignMarks(subject).flatMap(({ key, value }) => (key === BAD_TAINT ? parseMarkValue(value) : []));

function reportedMode(report: Report, policy: GroupPolicy, health: Config['health'], now: number): Mode {
  const mode = modeOfReport(report, policy, health);
  const isNear = health.maintenanceLead !== undefined && beginsWithin(report, health.maintenanceLead, now);
  return isNear && waitsForPods(mode) && atMost('drain', policy.maxMode) === 'drain' ? 'drain' : mode;
}

/** Someone else's taint outranks reports, unless the machine is going anyway. */
export function askedMode(subject: OwnCase, health: Config['health'], now: number): Mode {
  const { reports, policy, record } = subject;
  const modesOf = (heeded: Report[]): Mode[] => heeded.map((report) => reportedMode(report, policy, health, now));
  if (foreignMarks(subject).length === 0)
    return harshest(modesOf(reports)) ?? ((isPastRecovery(subject) && record.mode) || 'wait');
  const named = harshest(namedByPeople(subject).flatMap(({ mode }) => mode ?? []));
  const byTaint = atMost(named ?? policy.mode, policy.maxMode);
  return harshest([byTaint, ...modesOf(reports.filter(isUrgent))]) ?? byTaint;
}

/** No reboot cures what AWS's own notices announce. */
export const remedyOfReport = (report: Report, policy: GroupPolicy): Remedy =>
  isFallible(report) ? (report.remedy ?? policy.remedy) : 'replace';

/** Before any limit or timeout. */
export function wishedRemedy(subject: OwnCase): Remedy {
  const { reports, policy, record, urgent } = subject;
  const named = namedByPeople(subject);
  if (named.length > 0) return highestRemedy(named.flatMap(({ remedy }) => remedy ?? [])) ?? policy.remedy;
  // Another tool's taint names no remedy, so it does not change one that has begun.
  if (foreignMarks(subject).length > 0) return (isPastRecovery(subject) && record.remedy) || policy.remedy;
  if (quarantinedAt(subject) !== undefined) return record.remedy ?? 'replace';
  if (urgent) return 'replace';
  const begun = rebootOf(subject) && record.remedy;
  return (
    highestRemedy([...reports.map((report) => remedyOfReport(report, policy)), ...(begun ? [begun] : [])]) ?? 'replace'
  );
}
