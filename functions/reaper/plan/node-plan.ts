import type { PodView } from '../../../shared/kube/pod.js';
import { withDrainClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Mode } from '../../../shared/names/modes.js';
import type { Case, OwnCase } from './case.js';
import type { Decision } from './reasons.js';
import type { Workload } from './workload.js';

/** A call that disrupts pods or changes a group. */
export type Step =
  | { kind: 'evict' | 'delete'; pods: PodView[] }
  | { kind: 'terminate'; shrink: boolean; idle: boolean; done: Decision }
  | { kind: 'enterStandby' | 'exitStandby' | 'completeHook' };

export interface NodePlan {
  subject: Case;
  decision: Decision;
  /** What the node should carry from now on. It also says which taint, cordon and label are ours. */
  record: RemovalRecord;
  dismissReports?: boolean;
  dropIdleTaint?: boolean;
  step?: Step;
  /** The plan changes by itself at this time. */
  dueAt?: number;
  /** It is past a deadline, though its reason is another. */
  isOverdue?: boolean;
  /** Pods that are on their way out. */
  exiting?: PodView[];
}

/** A node that is ours, marked and not held, so its pods decide what happens next. */
export interface Marked {
  subject: OwnCase;
  record: RemovalRecord;
  /** What the marks and reports ask for. */
  asked: Mode;
  markedAt: number;
}

/** A node that needs a slot, or has one. */
export interface Candidate extends Marked {
  /** After timeouts, and after the cases in which a surge is a plain drain. */
  mode: Mode;
  workload: Workload;
  empty: boolean;
  shrink: boolean;
}

/** The drain's deadline must not run out while something else stops the drain. */
export const stopped = (subject: Case, record: RemovalRecord, decision: Decision): NodePlan => ({
  subject,
  decision,
  record: withDrainClock(record, undefined),
});
