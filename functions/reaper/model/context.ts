import type { Config } from '../../../shared/config/schema.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { landedBy } from '../../../shared/run/read-backs.js';
import type { Controls, Outage } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { GroupSizes } from './group-sizes.js';
import type { NodeState, OwnNode } from './node-state.js';
import type { Workloads } from './workloads.js';

/** What is the same for every node of one plan. */
export interface PlanContext {
  now: number;
  config: Config;
  ledger: Ledger;
  controls: Controls;
  readBacks: ReadBacks;
  sizes: GroupSizes;
  workloads: Workloads;
  tally: ReportTally;
  shiftedZones: readonly string[];
  overQuarantineLimit: ReadonlySet<NodeState>;
}

export interface NodeFacts<Subject extends NodeState = OwnNode> extends PlanContext {
  state: Subject;
}

/** A node that has our taint for a report. */
export interface Tainted {
  severity: number;
  /** The node waits for pods or is held, so it may keep its taint for days. */
  onlyWaits: boolean;
}

/** How far suspicion has spread, for the limits on what reports may do. */
export interface ReportTally {
  outages: Outage[];
  /** Nodes that are neither going nor quarantined. */
  sizes: Map<Group, number>;
  /** Grows during a plan, as the plan marks more nodes. */
  tainted: Map<Group, Tainted[]>;
}

/** When a wait ends that began with a write to the node. `sentAt` is the time that the node's record gives. */
export const endOfWait = ({ state, readBacks, now }: NodeFacts, sentAt: number | undefined, length: number): number =>
  landedBy(readBacks, state.node.uid, sentAt ?? now, now) + length;

/** From this time on, the scheduler binds no more pods to the node. */
export const quietUntil = (facts: NodeFacts, { cordon }: RemovalRecord): number =>
  endOfWait(facts, cordon?.at, facts.state.policy.quietPeriod);
