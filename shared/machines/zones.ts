import { hasTaint, type NodeView } from '../kube/node.js';
import { type Group, membersOf } from './group.js';
import type { Machine } from './machine.js';

/** EKS puts it on every node of a zone under a zonal shift, and cordons them. */
const ZONAL_SHIFT_TAINT = 'eks-arc-zonal-shift/impaired-zone';

export const shiftedZones = (nodes: readonly NodeView[]): string[] => [
  ...new Set(nodes.flatMap((node) => (node.zone && hasTaint(node, ZONAL_SHIFT_TAINT) ? node.zone : []))),
];

const countIn = (machines: readonly Machine[], zone: string | undefined): number =>
  machines.filter((machine) => machine.zone === zone).length;

/**
 * Whether taking a machine out of `zone` would leave the group so uneven that it ends one in another zone. `launches`
 * are due but not shown yet. Each goes to a smallest zone, and at worst to another than this one.
 */
export function wouldUnbalance(
  { rebalancesZones, zones }: Group,
  staying: readonly Machine[],
  zone: string | undefined,
  launches: number,
): boolean {
  if (!rebalancesZones || zone === undefined) return false;
  const own = countIn(staying, zone);
  const others = zones.filter((other) => other !== zone).map((other) => countIn(staying, other));
  if (others.some((size) => size > own)) return true;
  const launchesToLevel = others.reduce((sum, size) => sum + own - size, 0);
  return others.length > 0 && launches > launchesToLevel;
}

/**
 * Whether one more machine in `zone` would make the group so uneven that it ends one there. A scale-in that is due but
 * not shown yet at worst takes its machines from the smallest other zone.
 */
export function wouldOverfill(group: Group, zone: string | undefined): boolean {
  if (!group.rebalancesZones || zone === undefined) return false;
  const members = membersOf(group);
  const leaving = Math.max(0, members.length - group.desired);
  return group.zones.some((other) => other !== zone && countIn(members, other) - leaving < countIn(members, zone));
}
