// Guards against changing a group's size in a way that AWS would not follow.
import type { TurnFacts } from './guard.js';

export function weightedGroup({ state: { group }, candidate }: TurnFacts): string | undefined {
  if (!candidate.shrink || !group.weighted) return undefined;
  return `Group ${group.name} counts weights, not instances, so it cannot safely be made one node smaller. Set removal.shrink: false for it.`;
}

/** Only an idle node is held for the zones. A marked node is replaced instead of shrunk. */
export function zoneBalance({ state: { group }, candidate, shrinkRefusal }: TurnFacts): string | undefined {
  if (!candidate.next.idle || shrinkRefusal !== 'zones') return undefined;
  return `Without it the zones of group ${group.name} would be uneven, and AWS would end a node in another zone. It goes when those have shrunk; or suspend the group's AZRebalance.`;
}

export function groupUnsettled({ state: { group }, candidate, shrinkRefusal }: TurnFacts): string | undefined {
  if (!candidate.next.idle || shrinkRefusal !== 'unsettled') return undefined;
  return `Group ${group.name} is still changing its size. The node goes once the group has its desired size.`;
}

export function zonalShift({ state: { node }, shiftedZones }: TurnFacts): string | undefined {
  if (node.zone === undefined || !shiftedZones.includes(node.zone)) return undefined;
  return `Zone ${node.zone} is under a zonal shift; removals there start when it ends.`;
}
