import type { StringMap } from '../basics/collections.js';
import { MINUTE } from '../basics/time.js';
import type { NodeView, Taint } from '../kube/node.js';
import { clusterTag } from '../names/keys.js';
import { isMember, type Machine } from './machine.js';
import type { ProviderTraits } from './provider.js';

/** How long a Describe call may still show the state from before a write. AWS publishes no bound. */
export const DESCRIBE_LAG = 5 * MINUTE;

/** Whether a call made at `time` may still be missing from a Describe. */
export const isRecent = (time: number | undefined, now: number): boolean =>
  time !== undefined && now - time < DESCRIBE_LAG;

/** What EKS knows about a managed node group. */
export interface Nodegroup {
  status: string;
  taints: Taint[];
  labels: StringMap;
  tags: StringMap;
  /** EKS's own node repair is on. */
  repairs?: boolean;
}

/** A managed node group, a self-managed Auto Scaling group or a NodePool. Its sizes count machines. */
export interface Group {
  /** For Auto Scaling, the name that it knows the group by. */
  id: string;
  provider: ProviderTraits;
  /** The name that people use: the node group's if there is one. */
  name: string;
  managed: boolean;
  min: number;
  max: number;
  desired: number;
  /** By id. */
  machines: Map<string, Machine>;
  tags: StringMap;
  /** The keys of the tags that it puts on its new instances. */
  propagatedTags?: string[];
  /** AWS counts it in weights, vCPUs or memory, so its sizes here are estimates and cannot be set. */
  weighted?: boolean;
  /** Nothing is known of it but its machines, so its sizes say nothing about launches. */
  guessed?: boolean;
  /** Those that it may launch. Empty if only its launch template says. */
  instanceTypes?: string[];
  canLaunch: boolean;
  canTerminate: boolean;
  /** It ends a machine, busy or not, when its zones differ by more than one. */
  rebalancesZones: boolean;
  zones: string[];
  /** Changes whenever the group may launch another kind of machine. */
  launchSource: string;
  /** It launches `$Latest` or `$Default`, which can change without `launchSource` changing. */
  followsTemplate?: boolean;
  /** Whether our termination hook is on it. Undefined if nobody asked. */
  hooked?: boolean;
  /** Present only after it was asked for. */
  nodegroup?: Nodegroup;
}

export const nodePoolId = (name: string): string => `karpenter/${name}`;

/** A group of which nothing is known but its machines. */
export const groupOfMachines = (
  id: string,
  name: string,
  provider: ProviderTraits,
  machines: readonly Machine[],
): Group => ({
  id,
  name,
  provider,
  managed: false,
  guessed: true,
  min: 0,
  max: Number.POSITIVE_INFINITY,
  desired: machines.length,
  machines: new Map(machines.map((machine) => [machine.id, machine])),
  tags: {},
  canLaunch: true,
  canTerminate: true,
  rebalancesZones: false,
  zones: [],
  launchSource: '',
});

/** The only groups that node-medic ever changes. */
export const isOwnedBy = (cluster: string, { tags }: Group): boolean => tags[clusterTag(cluster)] === 'owned';

/** The machines that count towards its desired size. */
export const membersOf = ({ machines }: Group): Machine[] => [...machines.values()].filter(isMember);

export const machineOf = (group: Group | undefined, { instanceId }: NodeView): Machine | undefined =>
  instanceId === undefined ? undefined : group?.machines.get(instanceId);

/** Gives a function that finds a node's group. */
export function groupFinder<Found extends Group>(groups: readonly Found[]): (node: NodeView) => Found | undefined {
  const byMachine = new Map<string | undefined, Found>(
    groups.flatMap((group) => [...group.machines.keys()].map((id) => [id, group] as const)),
  );
  return ({ instanceId }) => byMachine.get(instanceId);
}
