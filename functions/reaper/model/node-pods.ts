import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { Returning } from '../../../shared/lifecycle/record.js';
import type { Mode } from '../../../shared/names/modes.js';

/** The rules for one node's pods. */
export interface EvictionRules {
  mode: Mode;
  evictLast: GroupPolicy['evictLast'];
  sparesProtected: boolean;
  /** Service pods are not waited for, and leave only as fast as their workloads can spare them. */
  movesServices: boolean;
  /** How long a pod may start nothing with no sign of failure. Undefined if no pod is ever given up. */
  startTimeout?: number;
  /** No kubelet will finish a pod's deletion. */
  isDead: boolean;
  /** When the Spot warning came. All pods then leave at once, because there is no time for tiers. */
  warnedAt?: number;
  /** The end of the quiet period. A pod that was bound later got past the cordon. */
  closedAt?: number;
  returning: readonly Returning[];
}

export interface NodePods {
  /** All that keep the node, also those whose turn has not come. */
  running: PodView[];
  /** To evict or delete now. */
  removable: PodView[];
  exiting: PodView[];
  /** Left to end by themselves. */
  awaited: PodView[];
  /** They never started, and do not keep the node. */
  givenUp: PodView[];
  /** Other pods may depend on the removable ones, which therefore stay until the quiet period is over. */
  isLateTier: boolean;
}
