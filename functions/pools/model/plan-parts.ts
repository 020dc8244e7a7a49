// The parts of a plan. Each stage gives some of them, and plan.ts joins them.
import type { StringMap } from '../../../shared/basics/collections.js';
import type { Claim, ClaimState } from '../../../shared/claims/claim.js';
import type { NodeView, Taint } from '../../../shared/kube/node.js';
import type { GroupMemory, PoolRecord } from '../../../shared/state/pools.js';
import type { Difference } from './difference.js';
import type { Finding } from './reasons.js';
import type { GroupView, WaitingPod } from './snapshot.js';

/** A node as it will be after this sweep. */
export interface NodeTarget {
  readonly node: NodeView;
  readonly taints: Taint[];
  readonly labels: StringMap;
  readonly record: PoolRecord;
  /** The node gets or loses a taint or label of its pool. */
  readonly isReshaped: boolean;
  /** The claim's tags that the instance should have. Set only if EC2 must be called. */
  readonly tags?: StringMap;
  /** The claim that the labels and tags come from. */
  readonly claim?: Claim;
  /** Published only once the node has been written. */
  readonly findings: readonly Finding[];
}

/** A write was refused for something that the claim put into it. */
export interface Rejection {
  claim: Claim;
  cause: string;
}

export interface Resize {
  desired: number;
  finding: Finding;
}

/** What to do with one group. */
export interface GroupPlan {
  readonly group: GroupView;
  /** Saved before any of the changes is made. */
  readonly memory: GroupMemory;
  /** Why the group is left alone. */
  readonly hold?: Finding;
  /** The change to the group's tags and to its managed configuration. */
  readonly change?: Difference;
  /** That change and those of its nodes, in words. */
  readonly reshaping?: string;
  readonly targets: readonly NodeTarget[];
  readonly resize?: Resize;
  /** Why the group is not resized yet, though launches were planned. */
  readonly resizeHold?: Finding;
  /** Published whatever becomes of the changes. */
  readonly findings: readonly Finding[];
}

/** What some waiting pods are told. */
export interface PodMessage {
  pods: readonly WaitingPod[];
  finding: Finding;
}

/** How a claim stands. */
export interface ClaimReport {
  claim: Claim;
  state: ClaimState;
  nodes: number;
  finding: Finding;
  /** The claim has had all its `count`, so `start: Now` is spent for this generation. */
  hasStarted: boolean;
}
