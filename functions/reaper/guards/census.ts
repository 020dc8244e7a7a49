import { groupBy } from '../../../shared/basics/collections.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import { isGoing } from '../../../shared/lifecycle/life.js';
import { isOwnTaint } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Member } from '../plan/case.js';
import { showsSymptom } from '../plan/signals.js';

/** Every node is unready for a moment after it registers. */
const BOOT_TIME = 5 * MINUTE;

/** How far suspicion has spread, for the limits on what reports may do. */
export interface Census {
  failingGroups: Set<Group>;
  failingZones: Set<string | undefined>;
  /** Nodes that are not going. */
  sizes: Map<Group, number>;
  /** Nodes that have our taint for a report. A plan adds those that it marks. */
  taints: Map<Group, number>;
}

const hasOurTaint = ({ marks, record, urgent }: Member): boolean =>
  !urgent && marks.some((taint) => isOwnTaint(taint, record));

export function takeCensus(cases: readonly Member[], health: Config['health'], now: number): Census {
  const living = cases.filter((subject) => !isGoing(subject));
  // A condition counts before it has lasted, or the first node of a failing zone would go before the rest are seen.
  const isSuspect = ({ node, reports, urgent }: Member): boolean =>
    !urgent && (reports.length > 0 || (now - node.createdAt > BOOT_TIME && showsSymptom(node, health)));
  const isFailing = (members: Member[]): boolean => members.filter(isSuspect).length > Math.max(2, members.length / 2);
  const failing = <Key>(parts: Map<Key, Member[]>): Set<Key> =>
    new Set([...parts].filter(([, members]) => isFailing(members)).map(([key]) => key));

  const byGroup = groupBy(living, ({ group }) => group);
  return {
    failingGroups: failing(byGroup),
    failingZones: failing(groupBy(living, ({ node }) => node.zone)),
    sizes: new Map([...byGroup].map(([group, members]) => [group, members.length])),
    taints: new Map([...byGroup].map(([group, members]) => [group, members.filter(hasOurTaint).length])),
  };
}

export function countTaint({ taints }: Census, { group, urgent }: Member): void {
  if (!urgent) taints.set(group, (taints.get(group) ?? 0) + 1);
}
