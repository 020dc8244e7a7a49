import type { NodeEdit } from '../../shared/kube/node.js';

/** What an event does to its node. */
export interface EventPlan {
  edit?: NodeEdit;
  /** Why there is no edit. */
  ignored?: string;
  wakesReaper?: boolean;
  /** What was wrong with the node's stored reports. An urgent report is recorded all the same. */
  fault?: string;
}
