// What a node's marks and reports ask for.

import { MINUTE } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import { quarantinedAt, rebootOf, remedyHasBegun } from '../../../shared/lifecycle/life.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { type MarkValue, parseMarkValue } from '../../../shared/names/mark-value.js';
import { atMost, harshest, isWithin, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import { highestRemedy, type Remedy } from '../../../shared/names/remedies.js';
import { isFallible, isUrgent, modeOfReport, type Report } from '../../../shared/state/reports.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';

/** With this little time to AWS's date, a node that is still there raises the alarm. */
const MAINTENANCE_WARNING = 30 * MINUTE;

const beginsWithin = ({ startsAt }: Report, time: number, now: number): boolean =>
  startsAt !== undefined && startsAt - now <= time;

export const dueMaintenance = ({ reports }: NodeState, now: number): Report | undefined =>
  reports.find((report) => beginsWithin(report, MAINTENANCE_WARNING, now));

/** Only the values of our own key mean anything. */
export const namedByPeople = (state: NodeState): MarkValue[] =>
  foreignMarks(state).flatMap(({ key, value }) => (key === BAD_TAINT ? parseMarkValue(value) : []));

function reportedMode(report: Report, policy: GroupPolicy, health: Config['health'], now: number): Mode {
  const mode = modeOfReport(report, policy, health);
  const isNear = health.maintenanceLead !== undefined && beginsWithin(report, health.maintenanceLead, now);
  return isNear && waitsForPods(mode) && isWithin('drain', policy.maxMode) ? 'drain' : mode;
}

/** The mode of a person's or another tool's mark outranks reports, except a Spot warning or a scale-in. */
export function askedMode(state: OwnNode, health: Config['health'], now: number): Mode {
  const { reports, policy, stored } = state;
  const modesOf = (heeded: Report[]): Mode[] => heeded.map((report) => reportedMode(report, policy, health, now));
  if (foreignMarks(state).length === 0)
    return harshest(modesOf(reports)) ?? ((remedyHasBegun(state) && stored.mode) || 'wait');
  const named = harshest(namedByPeople(state).flatMap(({ mode }) => mode ?? []));
  const byTaint = atMost(named ?? policy.mode, policy.maxMode);
  return harshest([byTaint, ...modesOf(reports.filter(isUrgent))]) ?? byTaint;
}

/** No reboot cures what AWS's own notices announce. */
export const remedyOfReport = (report: Report, policy: GroupPolicy): Remedy =>
  isFallible(report) ? (report.remedy ?? policy.remedy) : 'replace';

/** The remedy that the marks and reports ask for, before a limit or a timeout turns it into `replace`. */
export function wishedRemedy(state: OwnNode): Remedy {
  const { reports, policy, stored, urgent } = state;
  const named = namedByPeople(state);
  if (named.length > 0) return highestRemedy(named.flatMap(({ remedy }) => remedy ?? [])) ?? policy.remedy;
  // Another tool's taint names no remedy, so it does not change one that has begun.
  if (foreignMarks(state).length > 0) return (remedyHasBegun(state) && stored.remedy) || policy.remedy;
  if (quarantinedAt(state) !== undefined) return stored.remedy ?? 'replace';
  if (urgent) return 'replace';
  const begun = rebootOf(state) && stored.remedy;
  return (
    highestRemedy([...reports.map((report) => remedyOfReport(report, policy)), ...(begun ? [begun] : [])]) ?? 'replace'
  );
}

/** A person's `force` is for emergencies, so no window or gate holds it. `mode` is what the marks ask for. */
export const isForcedByPerson = (state: NodeState, mode: Mode | undefined): boolean =>
  mode === 'force' && foreignMarks(state).length > 0;
