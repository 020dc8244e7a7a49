import type { Pool } from '../../../shared/config/pools.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Condition, NodeView, Taint } from '../../../shared/kube/node.js';
import type { Impact } from '../../../shared/lifecycle/impact.js';
import type { Life } from '../../../shared/lifecycle/life.js';
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import { isOwnTaint, NO_RECORD } from '../../../shared/lifecycle/record.js';
import type { Machine } from '../../../shared/machines/machine.js';
import type { Standby } from '../../../shared/state/ledger.js';
import type { Report, ReportLog } from '../../../shared/state/reports.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { ObservedGroup } from './snapshot.js';

/** All that one plan knows about one node. */
export interface NodeState extends Life {
  node: NodeView;
  impact: Impact;
  /** The ledger's note of our Standby, which outlives the Node object. */
  standbyNote?: Standby;
  log: ReportLog;
  /** Which of `stored` and `log` could not be read, and why. */
  unreadable?: { annotation: string; cause: string };
  group?: ObservedGroup;
  pool?: Pool;
  /** Undefined if it has no group, or its group's pool cannot be told. */
  policy?: GroupPolicy;
  /** Another node claims the same instance. */
  duplicated: boolean;
  marks: Taint[];
  idle: boolean;
  /** Every report on the node that is not withdrawn, including damped, muted and dismissed ones. */
  reportStatuses: ReportStatus[];
  /** The reports that count. */
  reports: Report[];
  /** When it was first marked, if its reports went away for a while and have come back. */
  flappingSince?: number;
  /** The machine goes whatever we do. */
  urgent: boolean;
}

/** A node whose machine is in one of the cluster's groups. */
export interface GroupNode extends NodeState {
  group: ObservedGroup;
  machine: Machine;
}

/** A node of a group whose policy is known, so that we may act on the node. */
export interface OwnNode extends GroupNode {
  policy: GroupPolicy;
}

/** A machine that waits for our hook goes whatever its record said, so its record starts afresh. */
export const isHeldAsUnreadable = ({ unreadable, awaitsDrain }: NodeState): boolean =>
  unreadable !== undefined && !awaitsDrain;

export const needsDecision = ({ marks, idle, reports, stored, unreadable }: NodeState): boolean =>
  marks.length > 0 || idle || reports.length > 0 || stored !== NO_RECORD || unreadable !== undefined;

export const isInGroup = (state: NodeState): state is GroupNode => state.group !== undefined;

export const isOwn = (state: NodeState): state is OwnNode => state.policy !== undefined;

export const foreignMarks = ({ marks, stored }: NodeState): Taint[] =>
  marks.filter((taint) => !isOwnTaint(taint, stored));

/** The reports that say that something is wrong with the node, as a roll does not. */
export const unplannedReports = ({ reports }: NodeState): Report[] => reports.filter((report) => !isPlanned(report));

/** Only reports speak against the node: nobody has marked it, and AWS is not taking the machine. */
export const restsOnReports = (state: NodeState): boolean =>
  unplannedReports(state).length > 0 && !state.urgent && foreignMarks(state).length === 0;

/** The node carries our taint, and not just because it is in the queue of a roll. */
export const isTaintedForReport = ({ marks, stored }: NodeState): boolean =>
  !stored.planned && marks.some((taint) => isOwnTaint(taint, stored));

/** A report that has not been withdrawn, and whether it counts. A `damped` one has yet to last for its `for`. */
export type ReportStatus = { report: Report; condition?: Condition } & (
  | { state: 'standing' }
  | { state: 'damped'; until: number }
  | { state: 'muted'; since: number; until: number }
  | { state: 'dismissed'; since: number }
);

/** The node's own record says that its turn in a roll has come. */
export const hasTurnInRoll = ({ stored }: NodeState): boolean => stored.planned !== undefined && holdsSlot(stored);
