// Our estimate of whether pods fit a node. When the scheduler disagrees, demand/backoff.ts lets it win.
import { lookUp, type StringMap } from '../../../shared/basics/collections.js';
import { formatTaint, repelsPods, type Taint } from '../../../shared/kube/node.js';
import { acceptsNode, selects, tolerates } from '../../../shared/kube/selectors.js';
import { ZONE_LABEL } from '../../../shared/names/keys.js';
import type { NodeTarget } from '../model/plan-parts.js';
import { lacked, lacksDevice, minus, type Resources } from '../model/resources.js';
import type { Batch, Footprint, GroupView } from '../model/snapshot.js';

/** What is known only of a node that exists. */
export interface LiveFacts {
  target: NodeTarget;
  /** The value of its workload taint, unless that is `unclaimed`. */
  owner?: string;
  /** A pod keeps it. */
  isBusy: boolean;
  /** It has the idle taint. */
  isIdle: boolean;
  isWarmingUp: boolean;
}

/** A node that pods could go to: it exists, is booting or could be launched. */
export interface NodeCandidate {
  group: GroupView;
  live?: LiveFacts;
  /** Without the labels that come and go with the node's owner. */
  labels: StringMap;
  /** If false, the node may also have labels that are not listed. */
  hasAllLabels: boolean;
  /** The zones that the node may be in. Empty if unknown. */
  zones: string[];
  instanceTypes: string[];
  taints: Taint[];
  /** Undefined while its size is unknown. */
  allocatable?: Resources;
  /** What DaemonSets and the node's other pods request. */
  used: Resources;
  pods: readonly Footprint[];
}

export type ExistingNode = NodeCandidate & { live: LiveFacts };

/** A batch of waiting pods, with what its requester adds. */
export interface Demand extends Batch {
  /** A node gets these labels once it belongs to the requester. */
  workloadLabels: StringMap;
  /** Set for a trial launch: the scheduler has refused the nodes that joined before this time. */
  refusedBefore?: number;
}

/** Whether it is too early to say how many of the pods fit. */
export const isUnsized = ({ requests }: Batch, { allocatable, live }: NodeCandidate): boolean =>
  !allocatable || (live?.isWarmingUp === true && lacksDevice(requests, allocatable));

function acceptsLabels({ placement, workloadLabels }: Demand, node: NodeCandidate, zone: string | undefined): boolean {
  const labels: StringMap = { ...workloadLabels, ...node.labels, ...(zone && { [ZONE_LABEL]: zone }) };
  const isKnown = (key: string): boolean => node.hasAllLabels || lookUp(labels, key) !== undefined;
  return acceptsNode(placement, labels, node.live?.target.node.name, isKnown);
}

/** Why the pods cannot go onto the node, however empty it is. */
function mismatch(demand: Demand, node: NodeCandidate): string | undefined {
  const { placement, zones: volumeZones, refusedBefore = 0 } = demand;
  if (node.live && node.live.target.node.createdAt < refusedBefore) return 'the scheduler has refused the node';
  const taint = node.taints.find((each) => repelsPods(each) && !tolerates(placement.tolerations, each));
  if (taint) return `it does not tolerate ${formatTaint(taint)}`;
  const zones = node.zones.length > 0 ? node.zones.filter((zone) => volumeZones?.includes(zone) ?? true) : [undefined];
  if (zones.length === 0) return `its volume is in another zone, ${volumeZones?.join(' or ')}`;
  return zones.some((zone) => acceptsLabels(demand, node, zone))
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

function whyTooFull(pod: Footprint, free: Resources, others: Iterable<Footprint>): string | undefined {
  const lack = lacked(pod.requests, free);
  if (lack) return `it asks for more ${lack} than a node has free`;
  for (const other of others) if (clash(pod, other)) return 'it clashes with a pod on the node';
  return undefined;
}

const freeIn = ({ allocatable = {}, used }: NodeCandidate): Resources => minus(allocatable, used);

/** Why not even one of the pods can go onto the node, or undefined if one can. */
export const obstacle = (demand: Demand, node: NodeCandidate): string | undefined =>
  mismatch(demand, node) ?? (isUnsized(demand, node) ? undefined : whyTooFull(demand, freeIn(node), node.pods));

/** A candidate node as a bin, into which one requester's pods are packed. */
export class Bin {
  /** The batches that have a pod here in this plan. */
  readonly demands = new Set<Demand>();
  private free: Resources;

  constructor(readonly node: NodeCandidate) {
    this.free = freeIn(node);
  }

  /** Packs up to `most` pods, and gives how many fitted. A node of unknown size takes them all. */
  add(demand: Demand, most: number): number {
    const isOpenEnded = isUnsized(demand, this.node);
    const hasSpace = (): boolean =>
      isOpenEnded || !(whyTooFull(demand, this.free, this.node.pods) ?? whyTooFull(demand, this.free, this.demands));
    if (!hasSpace() || mismatch(demand, this.node)) return 0;
    let added = 0;
    do {
      this.demands.add(demand);
      if (isOpenEnded) return most;
      this.free = minus(this.free, demand.requests);
    } while (++added < most && hasSpace());
    return added;
  }
}
