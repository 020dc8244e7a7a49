import { hasTaint, type NodeView } from '../kube/node.js';
import type { Group } from './group.js';
import { isMember, type Machine } from './machine.js';

/** EKS puts it on every node of a zone under a zonal shift, and cordons them. */
const ZONAL_SHIFT_TAINT = 'eks-arc-zonal-shift/impaired-zone';

export const shiftedZones = (nodes: readonly NodeView[]): string[] => [
  ...new Set(nodes.flatMap((node) => (node.zone && hasTaint(node, ZONAL_SHIFT_TAINT) ? node.zone : []))),
];

const countIn = (machines: readonly Machine[], zone: string | undefined): number =>
  machines.filter((machine) => machine.zone === zone).length;

/** Whether taking a machine out of `zone` would leave the group so uneven that it ends one in another zone. */
export const wouldUnbalance = (
  { rebalancesZones, zones }: Group,
  staying: readonly Machine[],
  zone: string | undefined,
): boolean =>
  rebalancesZones && zone !== undefined && zones.some((other) => countIn(staying, other) > countIn(staying, zone));

/** Whether one more machine in `zone` would make the group so uneven that it ends one there. */
export function wouldOverfill({ rebalancesZones, zones, machines }: Group, zone: string | undefined): boolean {
  const members = [...machines.values()].filter(isMember);
  return (
    rebalancesZones && zone !== undefined && zones.some((other) => countIn(members, other) < countIn(members, zone))
  );
}
