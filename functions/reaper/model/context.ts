import type { Config } from '../../../shared/config/schema.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Controls, Outage } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { NodeState, OwnNode } from './node-state.js';

/** What is the same for every node of one plan. */
export interface PlanContext {
  now: number;
  config: Config;
  ledger: Ledger;
  controls: Controls;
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
