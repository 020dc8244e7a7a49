// When the outage guard trips for a group or a zone, and when it lifts.
import { groupBy } from '../../../shared/basics/collections.js';
import { HOUR, MINUTE } from '../../../shared/basics/time.js';
import type { Outage } from '../../../shared/state/controls.js';
import type { HistoryEntry } from '../../../shared/state/history.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { GroupNode, ReportStatus } from '../model/node-state.js';
import { unplannedReports } from '../model/node-state.js';
import type { Snapshot } from '../model/snapshot.js';

/** Every node is unready for a moment after it registers. */
const BOOT_TIME = 5 * MINUTE;
/** For this long a removed node goes on counting as suspect. So does a silenced report, once the guard has tripped. */
const MEMORY = HOUR;
/** The guard lifts after this long with too few suspects. */
export const OUTAGE_CALM_TIME = 10 * MINUTE;

/** A group or a zone. */
interface OutageScope extends Pick<Outage, 'kind' | 'name'> {
  members: readonly GroupNode[];
  /** Suspects that were removed from it lately. */
  removed: readonly HistoryEntry[];
  known?: Outage;
}

function isSuspect({ node, reportStatuses, urgent }: GroupNode, hasTripped: boolean, now: number): boolean {
  const counts = (each: ReportStatus): boolean => {
    if (isPlanned(each.report)) return false;
    if (each.state === 'standing') return true;
    // A report counts before it has lasted, or the first node of a failing zone would go before the rest are seen.
    if (each.state === 'damped') return !each.condition || now - node.createdAt > BOOT_TIME;
    return hasTripped && now - each.since < MEMORY;
  };
  return !urgent && reportStatuses.some(counts);
}

function isMostlySuspect({ members, removed, known }: OutageScope, hasTripped: boolean, now: number): boolean {
  const gone = removed.filter(({ endedAt }) => endedAt > (known?.resumedAt ?? 0)).length;
  const suspects = members.filter((member) => isSuspect(member, hasTripped, now)).length;
  return suspects + gone > Math.max(2, (members.length + gone) / 2);
}

function judge(place: OutageScope, now: number): Outage | undefined {
  const { kind, name, members, known } = place;
  if (known && known.resumedAt === undefined) {
    if (isMostlySuspect(place, true, now)) return { ...known, calmSince: undefined };
    const calmSince = known.calmSince ?? now;
    return now - calmSince < OUTAGE_CALM_TIME ? { ...known, calmSince } : undefined;
  }
  const hasReportToHold = members.some((member) => unplannedReports(member).length > 0 && !member.urgent);
  if (hasReportToHold && isMostlySuspect(place, false, now)) return { kind, name, since: now };
  return now - (known?.resumedAt ?? 0) < MEMORY ? known : undefined;
}

/** The outages to store from now on. `living` are the members of all groups that are not going. */
export function updateOutages(living: readonly GroupNode[], { controls, history, now }: Snapshot): Outage[] {
  const livingIds = new Set(living.map(({ machine }) => machine.id));
  const removed = history.entries.filter(
    ({ suspected, endedAt, instanceId }) => suspected && now - endedAt < MEMORY && !livingIds.has(instanceId),
  );
  return (['group', 'zone'] as const).flatMap((kind) => {
    const members = groupBy(living, ({ group, node }) => (kind === 'group' ? group.name : node.zone));
    const known = new Map(controls.outages.filter((each) => each.kind === kind).map((each) => [each.name, each]));
    const names = [...new Set([...known.keys(), ...members.keys()])].filter((name) => name !== undefined);
    return names.flatMap((name) => {
      const gone = removed.filter((entry) => entry[kind] === name);
      return judge({ kind, name, members: members.get(name) ?? [], removed: gone, known: known.get(name) }, now) ?? [];
    });
  });
}
