// Our estimate of whether pods fit a node. It only proposes; setbacks.ts lets the scheduler overrule it.
import { lookUp, type StringMap } from '../../../shared/basics/collections.js';
import { formatTaint, repelsPods, type Taint } from '../../../shared/kube/node.js';
import { acceptsNode, selects, tolerates } from '../../../shared/kube/selectors.js';
import { ZONE_LABEL } from '../../../shared/names/keys.js';
import { lacked, lacksDevice, minus, type Resources } from '../resources.js';
import type { Batch, Footprint, GroupView } from '../snapshot.js';
import type { NodeTarget } from './parts.js';

/** What is known about a room only once it is a node. */
export interface LiveNode {
  target: NodeTarget;
  /** The value of its workload taint, unless that is `unclaimed`. */
  owner?: string;
  isIdle: boolean;
  isWarmingUp: boolean;
}

/** Room on a node that exists, is booting or could be launched. */
export interface Room {
  group: GroupView;
  live?: LiveNode;
  /** Without those that a workload brings. */
  labels: StringMap;
  /** If not, it may have any label that is not listed. */
  hasAllLabels: boolean;
  /** Those that it may turn out to have. Empty if unknown. */
  zones: string[];
  instanceTypes: string[];
  taints: Taint[];
  /** Undefined while its size is unknown. */
  allocatable?: Resources;
  /** By DaemonSets and by its pods. */
  used: Resources;
  pods: readonly Footprint[];
}

export type LiveRoom = Room & { live: LiveNode };

/** A batch, as one workload asks for it. */
export interface Demand extends Batch {
  /** A node gets these once it is the workload's. */
  workloadLabels: StringMap;
  /** On trial: the scheduler has refused the nodes that joined before this time. */
  refusedBefore?: number;
}

/** Whether it is too early to say how many of the pods fit. */
export const isUnsized = ({ requests }: Batch, { allocatable, live }: Room): boolean =>
  !allocatable || (live?.isWarmingUp === true && lacksDevice(requests, allocatable));

function acceptsLabels({ placement, workloadLabels }: Demand, room: Room, zone: string | undefined): boolean {
  const labels: StringMap = { ...workloadLabels, ...room.labels, ...(zone && { [ZONE_LABEL]: zone }) };
  const isKnown = (key: string): boolean => room.hasAllLabels || lookUp(labels, key) !== undefined;
  return acceptsNode(placement, labels, room.live?.target.node.name, isKnown);
}

/** Why the pods cannot go into the room, however empty it is. */
function mismatch(demand: Demand, room: Room): string | undefined {
  const { placement, zones: volumeZones, refusedBefore = 0 } = demand;
  if (room.live && room.live.target.node.createdAt < refusedBefore) return 'the scheduler has refused the node';
  const taint = room.taints.find((each) => repelsPods(each) && !tolerates(placement.tolerations, each));
  if (taint) return `it does not tolerate ${formatTaint(taint)}`;
  const zones = room.zones.length > 0 ? room.zones.filter((zone) => volumeZones?.includes(zone) ?? true) : [undefined];
  if (zones.length === 0) return `its volume is in another zone, ${volumeZones?.join(' or ')}`;
  return zones.some((zone) => acceptsLabels(demand, room, zone))
    ? undefined
    : 'its node selector or affinity rules the nodes out';
}

const avoids = (pod: Footprint, other: Footprint): boolean =>
  pod.avoids.some(
    ({ labelSelector, namespaces, namespaceSelector }) =>
      (namespaceSelector || (namespaces?.length ? namespaces : [pod.namespace]).includes(other.namespace)) &&
      selects(labelSelector, other.labels),
  );

const clash = (a: Footprint, b: Footprint): boolean =>
  a.hostPorts.some((port) => b.hostPorts.includes(port)) || avoids(a, b) || avoids(b, a);

function crowding(pod: Footprint, free: Resources, others: Iterable<Footprint>): string | undefined {
  const lack = lacked(pod.requests, free);
  if (lack) return `it asks for more ${lack} than a node has free`;
  for (const other of others) if (clash(pod, other)) return 'it clashes with a pod on the node';
  return undefined;
}

const freeIn = ({ allocatable = {}, used }: Room): Resources => minus(allocatable, used);

/** Why not even one of the pods can go into the room, or undefined if it can. */
export const obstacle = (demand: Demand, room: Room): string | undefined =>
  mismatch(demand, room) ?? (isUnsized(demand, room) ? undefined : crowding(demand, freeIn(room), room.pods));

/** A room, as one workload fills it. */
export class Filling {
  /** The batches that have a pod here in this plan. */
  readonly demands = new Set<Demand>();
  private free: Resources;

  constructor(readonly room: Room) {
    this.free = freeIn(room);
  }

  /** Gives how many of `most` pods went in. A room of unknown size takes them all, until it shows its size. */
  add(demand: Demand, most: number): number {
    const isOpenEnded = isUnsized(demand, this.room);
    const hasSpace = (): boolean =>
      isOpenEnded || !(crowding(demand, this.free, this.room.pods) ?? crowding(demand, this.free, this.demands));
    if (!hasSpace() || mismatch(demand, this.room)) return 0;
    let added = 0;
    do {
      this.demands.add(demand);
      if (isOpenEnded) return most;
      this.free = minus(this.free, demand.requests);
    } while (++added < most && hasSpace());
    return added;
  }
}
