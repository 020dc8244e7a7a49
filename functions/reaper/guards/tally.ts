import { groupBy } from '../../../shared/basics/collections.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { isGoing, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { type Mode, waitsForPods } from '../../../shared/names/modes.js';
import type { ReportTally, Tainted } from '../model/context.js';
import type { GroupNode } from '../model/node-state.js';
import { isTaintedForReport } from '../model/node-state.js';
import type { Snapshot } from '../model/snapshot.js';
import { updateOutages } from './outage-state.js';

/** A node that is not Ready comes first, then one whose pods must leave, then one whose pods may finish. */
export const severityOf = ({ ready }: NodeView, mode: Mode): number => (ready ? Number(!waitsForPods(mode)) : 2);

const asTainted = ({ node, stored }: GroupNode, mode = stored.mode ?? 'wait'): Tainted => ({
  severity: severityOf(node, mode),
  onlyWaits: waitsForPods(mode) || stored.status?.action === 'wait' || stored.status?.action === 'hold',
});

const hasOurTaint = (state: GroupNode): boolean => !state.urgent && isTaintedForReport(state);

export function tallyReports(states: readonly GroupNode[], snapshot: Snapshot): ReportTally {
  const living = states.filter((state) => !isGoing(state) && quarantinedAt(state) === undefined);
  const byGroup = [...groupBy(living, ({ group }) => group)];
  return {
    outages: updateOutages(living, snapshot),
    sizes: new Map(byGroup.map(([group, members]) => [group, members.length])),
    tainted: new Map(
      byGroup.map(([group, members]) => [group, members.filter(hasOurTaint).map((each) => asTainted(each))]),
    ),
  };
}

export function countTaint({ tainted }: ReportTally, state: GroupNode, mode: Mode): void {
  if (!state.urgent) tainted.get(state.group)?.push(asTainted(state, mode));
}
