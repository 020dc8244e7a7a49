import type { StringMap } from '../basics/collections.js';
import { MINUTE } from '../basics/time.js';
import type { Taint } from '../kube/node.js';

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
  /** The lifecycle state of each instance, by id. */
  instances: Map<string, string>;
  tags: StringMap;
  suspended: string[];
  zones: string[];
  /** Changes whenever the group may launch another kind of machine. */
  launchSource: string;
  /** Present only after it was asked for. */
  nodegroup?: Nodegroup;
}

export const isLeaving = (state: string | undefined): boolean => /^(Terminat|Detach)/.test(state ?? '');

export const isStandby = (state: string | undefined): boolean => state === 'Standby' || state === 'EnteringStandby';

/** Whether an instance in this state counts towards its group's desired capacity. */
export const isMember = (state: string | undefined): boolean => /^(InService|Pending)/.test(state ?? '');

export const groupsByInstance = (groups: readonly Group[]): Map<string, Group> =>
  new Map(groups.flatMap((group) => [...group.instances.keys()].map((id) => [id, group] as const)));
