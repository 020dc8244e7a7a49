import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { PodAffinityTerm, PodSpec } from 'kubernetes-types/core/v1.js';
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import type { StringMap } from '../../../shared/basics/collections.js';
import type { Claim } from '../../../shared/claims/claim.js';
import type { Pool } from '../../../shared/config/schema.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { isUnfinishedWorkload, type PodView } from '../../../shared/kube/pod.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Owner } from '../../../shared/pods/asking.js';
import { leavesWhenIdle } from '../../../shared/pods/idle.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import type { PoolsLedger } from '../../../shared/state/pools.js';
import type { Resources } from './resources.js';

/** What a pod takes up on a node. */
export interface Footprint {
  namespace: string;
  labels: StringMap;
  requests: Resources;
  hostPorts: string[];
  /** Its required anti-affinity by host. */
  avoids: PodAffinityTerm[];
  /** Equal for pods that the scheduler treats alike. */
  schedulingHash: string;
  /** Whom the pod's node is kept for, in a pool with `exclusiveBy`. */
  owner?: Owner;
}

/** A pod on a node. */
export interface BoundPod extends PodView, Footprint {
  endedAt: number;
  /** It names a pool or a claim. */
  asksForPool: boolean;
  /** None of its pool's NoExecute taints would ever evict it. */
  toleratesNoExecute: boolean;
}

export interface WaitingPod {
  namespace: string;
  name: string;
  uid: string;
  createdAt: number;
}

/** Unschedulable pods that are alike. Planning works on batches, so a long queue of like pods is cheap. */
export interface Batch extends Footprint {
  /** Oldest first. */
  pods: WaitingPod[];
  /** The name of the pool, and of the claim, that they ask for. */
  pool?: string;
  claim?: string;
  priority: number;
  /** With the tolerations that joining gives. */
  placement: Pick<PodSpec, 'nodeSelector' | 'affinity' | 'tolerations'>;
  /** Whether one of the pods has those tolerations already. */
  hasJoined: boolean;
  /** They ask for dynamically allocated devices, which a node's size does not show. */
  claimsDevices: boolean;
  volumeClaims: string[];
  missingVolumeClaim?: string;
  /** The zones that their volumes allow. Undefined means any. */
  zones?: string[];
  schedulerSays: string;
}

/** What a rule or a pool adds to one pod. */
export interface PodUpdate {
  namespace: string;
  name: string;
  resourceVersion?: string;
  /** The labels, annotations and tolerations to patch, as JSON. Pods that are alike can share the one string. */
  changes: string;
  /** The names of the rules, or of the pool, that add something. */
  causes: string[];
}

/** A group with its pool and its nodes. */
export interface GroupView extends Group {
  pool?: Pool;
  nodes: NodeView[];
  /** Set if something about the group could not be read. The group is then left alone. */
  readError?: string;
  /** By node name. Read only where a decision depends on them. */
  pods: Map<string, BoundPod[]>;
  launchFailure?: string;
  evictLast?: readonly LabelSelector[];
}

export const unfinishedOn = ({ pods }: GroupView, { name }: NodeView, now: number): BoundPod[] =>
  pods.get(name)?.filter((pod) => isUnfinishedWorkload(pod, now)) ?? [];

/** Whether a pod keeps the node. One that asks for the pool always does, or its successor would launch another node. */
export const isBusy = (group: GroupView, node: NodeView, now: number): boolean =>
  unfinishedOn(group, node, now).some((pod) => pod.asksForPool || !leavesWhenIdle(pod, group.evictLast ?? [], now));

/** The pods and claims that ask for one pool, and are allowed to. */
export interface Requests {
  queue: Batch[];
  claims: Claim[];
}

export type ClaimList = { known: true; claims: Claim[] } | { known: false; cause: string };

export interface PoolsSnapshot {
  /** Taken before the first read, so every fact here is at least this fresh. */
  now: number;
  /** Of the lists of nodes and of unbound pods, for watches. */
  versions: { nodes: string; pods: string };
  groups: GroupView[];
  /** Nodes that someone else manages. */
  otherNodes: NodeView[];
  /** Zones that a zonal shift has closed. */
  shiftedZones: string[];
  queue: Batch[];
  /** For unbound pods that lack the tolerations for their pool. */
  joins: PodUpdate[];
  claimList: ClaimList;
  /** Read only when a taint is about to be added. */
  daemonSets: DaemonSet[];
  ledger: PoolsLedger;
  readBacks: ReadBacks;
}
