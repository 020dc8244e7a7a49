import type { NodeEdit, Taint } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { withDrainClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Mode } from '../../../shared/names/modes.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { EvictionRules, NodePods } from './node-pods.js';
import type { NodeState, OwnNode } from './node-state.js';
import type { Decision } from './reasons.js';

/** A call that disrupts pods or changes a group. */
export type Step =
  | { kind: 'evict' | 'delete'; pods: PodView[] }
  /** These three look at the pods once more, by `rules`, and then do what the remedy says. */
  | { kind: 'terminate'; rules: EvictionRules; done: Decision; shrink: boolean }
  | { kind: 'reboot' | 'quarantine'; rules: EvictionRules; done: Decision }
  | { kind: 'enterStandby'; usesSurplus: boolean }
  | { kind: 'exitStandby' | 'completeHook' };

export interface NodePlan {
  state: NodeState;
  decision: Decision;
  /** What the node should carry from now on. It also says which taint, cordon and label are ours. */
  next: RemovalRecord;
  dismissReports?: boolean;
  /** Taints to take off besides our own, and annotations to write besides the record. */
  dropTaints?: Taint[];
  annotations?: NodeEdit['annotations'];
  step?: Step;
  /** The plan changes by itself at this time. */
  dueAt?: number;
  /** It is past a deadline, though its reason is another. */
  isOverdue?: boolean;
  /** Pods that are on their way out. */
  exiting?: PodView[];
  /** Pods that keep the node, and are told so. */
  keptBy?: PodView[];
  /** What to say before the decision. */
  caveat?: string;
}

/** A node that is ours, marked and not held, so its pods decide what happens next. */
export interface Marked {
  state: OwnNode;
  next: RemovalRecord;
  asked: Asked;
  markedAt: number;
}

/** A node that needs a slot, or has one. */
export interface Candidate extends Marked {
  /** After timeouts, and after the cases in which no replacement can come first. */
  mode: Mode;
  rules: EvictionRules;
  nodePods: NodePods;
  empty: boolean;
  shrink: boolean;
}

/** The drain's deadline must not run out while something else stops the drain. */
export const stopped = (state: NodeState, record: RemovalRecord, decision: Decision): NodePlan => ({
  state,
  decision,
  next: withDrainClock(record, undefined),
});

export interface Asked {
  /** The mode before any timeout has escalated it. */
  mode: Mode;
  remedy: Remedy;
  /** Why the remedy is `replace`, though another was asked for. */
  replacedBecause?: string;
}
