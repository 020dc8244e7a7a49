import type { NodeEdit, Taint } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { WorkloadView } from '../../../shared/kube/workload.js';
import { mayLoseSlot } from '../../../shared/lifecycle/impact.js';
import { isInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withDrainClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Mode } from '../../../shared/names/modes.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { EvictionRules, NodePods } from './node-pods.js';
import type { NodeState, OwnNode } from './node-state.js';
import type { Decision } from './reasons.js';

/** Moves a single replica by starting its successor first. */
export interface Restart {
  pod: PodView;
  workload: WorkloadView;
}

export type PodStep = { kind: 'evict' | 'evictStuck' | 'delete'; pods: PodView[]; restarts: Restart[] };

/** Looks at the node's pods once more, by `rules`, and then does what the remedy says. */
export type RemedyStep = { rules: EvictionRules; done: Decision } & (
  | { kind: 'terminate'; shrink: boolean; mustShrink: boolean }
  | { kind: 'reboot' | 'quarantine' }
);

/** A call that disrupts pods, changes a group or asks a gate's owner. */
export type Step =
  | PodStep
  | RemedyStep
  | { kind: 'askGates'; questions: Decision[] }
  | { kind: 'enterStandby'; usesSurplus: boolean }
  | { kind: 'exitStandby' | 'completeHook' };

export const removesPods = (step: Step | undefined): step is PodStep =>
  step?.kind === 'evict' || step?.kind === 'evictStuck' || step?.kind === 'delete';

export const appliesRemedy = (step: Step | undefined): step is RemedyStep =>
  step?.kind === 'terminate' || step?.kind === 'reboot' || step?.kind === 'quarantine';

export interface NodePlan {
  state: NodeState;
  decision: Decision;
  /** What the node should carry from now on. It also says which taint, cordon and label are ours. */
  next: RemovalRecord;
  dismissReports?: boolean;
  /** Changes to the node besides those that its record implies. */
  dropTaints?: Taint[];
  addTaints?: Taint[];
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

export const isKeptByPods = ({ decision }: NodePlan): boolean => ['wait', 'drain'].includes(decision.action);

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
  /** The node must not be replaced: it is idle, or a roll is emptying its group. */
  mustShrink: boolean;
}

/** A node in our Standby has its replacement already, so ending it does not shrink the group. */
export const isToShrink = ({ state, shrink }: Pick<Candidate, 'state' | 'shrink'>): boolean =>
  shrink && !isInOurStandby(state);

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

/** For a node that has no use for its slot just now. The slot stays if the machine may be out of service. */
export const withoutSlotIfServing = ({ impact }: NodeState, record: RemovalRecord): RemovalRecord =>
  mayLoseSlot(impact) ? after.giveSlotBack(record) : record;
