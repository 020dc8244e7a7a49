// Guards against changing a group's size in a way that AWS would not follow.
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import type { TurnFacts } from './guard.js';

export function weightedGroup({ state: { group }, candidate }: TurnFacts): string | undefined {
  if (!candidate.shrink || !group.weighted) return undefined;
  return `Group ${group.name} counts weights, not instances, so it cannot safely be made one node smaller. Set removal.shrink: false for it.`;
}

/** A node that may be replaced instead is never held for its group's size. Any other is asked at its turn, and when it is empty. */
function lastingRefusal({
  state,
  candidate,
  shrinkRefusal,
  entry,
  groupHasRoom,
}: TurnFacts): ShrinkRefusal | undefined {
  const isAsked = holdsSlot(state.stored) ? candidate.empty : candidate.next.idle || groupHasRoom(entry.limit);
  return candidate.mustShrink && isAsked ? shrinkRefusal : undefined;
}

export function groupAtMinimum(facts: TurnFacts): string | undefined {
  if (lastingRefusal(facts) !== 'minimum') return undefined;
  return `Group ${facts.state.group.name} is at its minimum size, and a roll that shrinks a group never replaces a node. Lower the minimum.`;
}

export function zoneBalance(facts: TurnFacts): string | undefined {
  const { group } = facts.state;
  if (lastingRefusal(facts) !== 'zones') return undefined;
  return `Without it the zones of group ${group.name} would be uneven, and AWS would end a node in another zone. It goes when those have shrunk; or suspend the group's AZRebalance.`;
}

export function groupUnsettled(facts: TurnFacts): string | undefined {
  const { group } = facts.state;
  if (lastingRefusal(facts) !== 'unsettled') return undefined;
  return `Group ${group.name} is still changing its size. The node goes once the group has its desired size.`;
}

export function zonalShift({ state: { node }, shiftedZones }: TurnFacts): string | undefined {
  if (node.zone === undefined || !shiftedZones.includes(node.zone)) return undefined;
  return `Zone ${node.zone} is under a zonal shift; removals there start when it ends.`;
}
