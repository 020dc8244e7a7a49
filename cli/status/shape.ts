// What `status -o json` prints. Times are in ISO 8601, and are left out where a stored one is no real time.
import { timestamp } from '../../shared/basics/time.js';
import type { ClaimState } from '../../shared/claims/claim.js';
import type { Advice, Suggestion } from '../../shared/names/commands.js';
import type { Decision, NodeAction } from '../../shared/names/events.js';
import type { PoolsLedger } from '../../shared/state/pools.js';
import { storedTime } from '../../shared/state/stored.js';
import type { UnwatchedNode } from '../cluster/unwatched.js';

export interface NodeStatus extends Decision<NodeAction> {
  /** The gate that holds the node. */
  gate?: string;
  group: string;
  mode?: string;
  remedy?: string;
  since?: string;
  note?: string;
  reports: { source: string; reason: string; message?: string; time?: string }[];
  blockingPods: string[];
  /** False while the reaper has not written to the node, so that the decision is this command's forecast. */
  recorded: boolean;
}

export interface SlotStatus {
  instanceId: string;
  /** Left out once the node has gone. */
  node?: string;
  since?: string;
  /** The machine has left the group's service, and nothing has taken its place yet. */
  awaitsReplacement: boolean;
  /** The workloads that were moved off the node and are not back yet, such as `Deployment shop/web`. */
  awaitsWorkloads?: string[];
}

/** For a roll, for nodes past `maxAge`, and for nodes that a person marked together. */
export interface RollStatus {
  since?: string;
  /** The sum of `done`, `underWay` and `queued`. */
  total: number;
  done: number;
  /** Nodes that hold a slot. */
  underWay: number;
  queued: number;
  /** The sum of `underWay` and `queued`. */
  remaining: number;
  /** New nodes that are Ready. */
  joined: number;
  /** How many of the remaining nodes have each reason. */
  waitsFor: { reason: string; nodes: number }[];
  /** Known once a new node is Ready. */
  soakEndsAt?: string;
}

export interface GroupStatus {
  name: string;
  slotsUsed: number;
  slotLimit?: number;
  slots: SlotStatus[];
  failedReplacements: number;
  /** What went wrong with the last few of them. */
  failureCauses: string[];
  retryAt?: string;
  roll?: RollStatus;
  /** Nodes that are empty and cordoned, and only wait for a slot. */
  emptyQueued: number;
}

export interface MuteStatus {
  source: string;
  at?: string;
  until?: string;
  reason?: string;
}

export interface OutageStatus {
  kind: 'group' | 'zone';
  name: string;
  since?: string;
  calmSince?: string;
}

/** A report that is damped or muted, and the time from which it counts. */
export interface UncountedReport {
  node: string;
  source: string;
  reason: string;
  state: 'damped' | 'muted';
  until?: string;
}

/** An instance that has had no Node throughout `joinTimeout`. */
export interface MissingNodeStatus extends Advice {
  instanceId: string;
  group: string;
  since?: string;
  /** Why the reaper does not end it. */
  heldBy?: string;
}

export interface SweepStatus {
  at?: string;
  dryRun?: boolean;
  error?: string;
  running: boolean;
}

export interface ClaimRow {
  namespace: string;
  name: string;
  pool?: string;
  state: ClaimState;
  nodes: number;
  reason?: string;
  message: string;
}

export interface StatusReport {
  /** Null if a kubeconfig leads to a cluster that has no deployed configuration. */
  cluster: string | null;
  /** With our own stored state. */
  problems: { message: string; fix: string; suggestions?: Suggestion[] }[];
  lastSweep: SweepStatus;
  lastPoolSweep: SweepStatus;
  pauses: { group?: string; at?: string; until?: string; reason?: string }[];
  mutes: MuteStatus[];
  outages: OutageStatus[];
  uncounted: UncountedReport[];
  unwatched: UnwatchedNode[];
  missingNodes: MissingNodeStatus[];
  groups: GroupStatus[];
  nodes: NodeStatus[];
  pools: PoolsLedger['standing'];
  claims: ClaimRow[];
}

/** Anyone can edit an annotation, and one absurd time must not hide every other row. */
export const shownTime = (time: number | undefined): string | undefined =>
  time !== undefined && storedTime.safeParse(time).success ? timestamp(time) : undefined;
