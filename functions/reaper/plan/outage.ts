import { groupBy } from '../../../shared/basics/collections.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import { isOwnTaint } from '../../../shared/state/removal.js';
import { type GroupCase, isGone } from './case.js';
import { type Verdict, verdict } from './reasons.js';
import { showsSymptom } from './signals.js';

/** Every node is unready for a moment after it registers. */
const BOOT_TIME = 5 * MINUTE;

/** The limits on what reports and conditions may do. They never apply to a taint that someone else put on. */
export interface ReportGuard {
  outage(subject: GroupCase): Verdict | undefined;
  /** Counts one more taint of ours in the node's group, or says why there is no room for it. */
  reserveTaint(subject: GroupCase): Verdict | undefined;
}

export function reportGuard(cases: readonly GroupCase[], health: Config['health'], now: number): ReportGuard {
  const living = cases.filter((subject) => !isGone(subject));
  // A condition counts before it has lasted, or the first node of a failing zone would go before the rest are seen.
  const isSuspect = ({ node, reports, urgent }: GroupCase): boolean =>
    !urgent && (reports.length > 0 || (now - node.createdAt > BOOT_TIME && showsSymptom(node, health)));
  const inOutage = <Key>(parts: Map<Key, GroupCase[]>): Set<Key> =>
    new Set(
      [...parts]
        .filter(([, members]) => members.filter(isSuspect).length > Math.max(2, members.length / 2))
        .map(([key]) => key),
    );

  const byGroup = groupBy(living, ({ group }) => group);
  const failingGroups = inOutage(byGroup);
  const failingZones = inOutage(groupBy(living, ({ node }) => node.zone));
  const hasOurTaint = ({ marks, record, urgent }: GroupCase): boolean =>
    !urgent && marks.some((taint) => isOwnTaint(taint, record));
  const taints = new Map([...byGroup].map(([group, members]) => [group, members.filter(hasOurTaint).length]));

  return {
    outage({ node, group }) {
      const zoneFails = node.zone !== undefined && failingZones.has(node.zone);
      if (!failingGroups.has(group) && !zoneFails) return undefined;
      const place = failingGroups.has(group) ? `group ${group.name}` : `zone ${node.zone}`;
      return verdict(
        'Outage',
        `More than half of ${place} is suspect: an outage or a broken checker. The reports are kept, and acted on once fewer are suspect. To dismiss them: node-medic unmark ${node.name}. If this node really is bad: node-medic mark ${node.name}`,
      );
    },
    reserveTaint({ node, group }) {
      const limit = Math.max(2, Math.floor((byGroup.get(group)?.length ?? 0) / 5));
      const used = taints.get(group) ?? 0;
      if (used >= limit) {
        return verdict(
          'TooManyMarks',
          `Group ${group.name} has its limit of ${limit} taints from reports. This node is marked when one of those has gone, or by: node-medic mark ${node.name}`,
        );
      }
      taints.set(group, used + 1);
      return undefined;
    },
  };
}
