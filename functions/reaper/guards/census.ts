import { groupBy } from '../../../shared/basics/collections.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { isGoing, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { isOwnTaint } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import { type Mode, waitsForPods } from '../../../shared/names/modes.js';
import type { Outage } from '../../../shared/state/controls.js';
import type { Member } from '../plan/case.js';
import type { Snapshot } from '../snapshot.js';
import { judgeOutages } from './latch.js';

/** A node that has our taint for a report. */
interface Tainted {
  severity: number;
  /** It may keep its taint for days. */
  onlyWaits: boolean;
}

/** How far suspicion has spread, for the limits on what reports may do. */
export interface Census {
  outages: Outage[];
  /** Nodes that are neither going nor quarantined. */
  sizes: Map<Group, number>;
  /** A plan adds those that it marks. */
  tainted: Map<Group, Tainted[]>;
}

/** A node that is not Ready comes first, then one whose pods must leave, then one whose pods may finish. */
export const severityOf = ({ ready }: NodeView, mode: Mode): number => (ready ? Number(!waitsForPods(mode)) : 2);

const asTainted = ({ node, record }: Member, mode = record.mode ?? 'wait'): Tainted => ({
  severity: severityOf(node, mode),
  onlyWaits: waitsForPods(mode) || record.status?.action === 'wait' || record.status?.action === 'hold',
});

const hasOurTaint = ({ marks, record, urgent }: Member): boolean =>
  !urgent && marks.some((taint) => isOwnTaint(taint, record));

export function takeCensus(cases: readonly Member[], snapshot: Snapshot): Census {
  const living = cases.filter((subject) => !isGoing(subject) && quarantinedAt(subject) === undefined);
  const byGroup = [...groupBy(living, ({ group }) => group)];
  return {
    outages: judgeOutages(living, snapshot),
    sizes: new Map(byGroup.map(([group, members]) => [group, members.length])),
    tainted: new Map(
      byGroup.map(([group, members]) => [group, members.filter(hasOurTaint).map((each) => asTainted(each))]),
    ),
  };
}

export function countTaint({ tainted }: Census, subject: Member, mode: Mode): void {
  if (!subject.urgent) tainted.get(subject.group)?.push(asTainted(subject, mode));
}
