import type { StringMap } from '../basics/collections.js';
import { MINUTE } from '../basics/time.js';
import type { NodeView, Taint } from '../kube/node.js';
import type { Machine } from './machine.js';

/** How long a Describe call may still show the state from before a write. AWS publishes no bound. */
export const DESCRIBE_LAG = 5 * MINUTE;

/** How long a new instance may take to become a Ready node. */
export const JOIN_TIMEOUT = 15 * MINUTE;

/** What EKS knows about a managed node group. */
export interface Nodegroup {
  status: string;
  taints: Taint[];
  labels: StringMap;
  tags: StringMap;
}

/** An Auto Scaling group of the cluster: self-managed, or the one behind a managed node group. */
export interface Group {
  /** The Auto Scaling group's name. */
  id: string;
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
  /** Its sizes count weights, vCPUs or memory, not instances. */
  weighted?: boolean;
  /** Those that it may launch. Empty if only its launch template says. */
  instanceTypes?: string[];
  canLaunch: boolean;
  canTerminate: boolean;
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

export const machineOf = (group: Group | undefined, { instanceId }: NodeView): Machine | undefined =>
  instanceId === undefined ? undefined : group?.machines.get(instanceId);

/** Gives a function that finds a node's group. */
export function groupFinder<Found extends Group>(groups: readonly Found[]): (node: NodeView) => Found | undefined {
  const byMachine = new Map<string | undefined, Found>(
    groups.flatMap((group) => [...group.machines.keys()].map((id) => [id, group] as const)),
  );
  return ({ instanceId }) => byMachine.get(instanceId);
}
