// The parts of a plan. Each stage gives some of them, and plan.ts joins them.
import type { StringMap } from '../../../shared/basics/collections.js';
import type { Claim, ClaimState } from '../../../shared/claims/claim.js';
import type { NodeView, Taint } from '../../../shared/kube/node.js';
import type { GroupMemory, PoolRecord } from '../../../shared/state/pools.js';
import type { GroupView, WaitingPod } from '../snapshot.js';
import type { Difference } from './diff.js';
import type { Finding } from './reasons.js';

/** A node as it will be after this sweep. */
export interface NodeTarget {
  readonly node: NodeView;
  readonly taints: Taint[];
  readonly labels: StringMap;
  readonly record: PoolRecord;
  /** It gets or loses a taint or label of its pool. */
  readonly isReshaped: boolean;
  /** The claim's tags that its instance should have, if it may have others. */
  readonly tags?: StringMap;
  /** True only once the node has been written. */
  readonly findings: readonly Finding[];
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
  /** Why it is left alone. */
  readonly hold?: Finding;
  /** Of its tags and its managed configuration. */
  readonly change?: Difference;
  /** That change and those of its nodes, in words. */
  readonly reshaping?: string;
  readonly targets: readonly NodeTarget[];
  readonly resize?: Resize;
  /** True whatever becomes of the changes. */
  readonly findings: readonly Finding[];
}

/** What some waiting pods are told. */
export interface Notice {
  pods: readonly WaitingPod[];
  finding: Finding;
}

/** How a claim stands. */
export interface ClaimReport {
  claim: Claim;
  state: ClaimState;
  nodes: number;
  finding: Finding;
  /** It has had all its `count`, so `start: Now` is spent for this generation. */
  hasStarted: boolean;
}
