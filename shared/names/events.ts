/** The events on the stack's bus. Published as `eks-node-medic/events`, so this file imports only types. */
import type { GateAnswer } from './gates.js';
import type { Mode } from './modes.js';
import type { Remedy } from './remedies.js';

export type { GateAnswer, Mode, Remedy };

export const NODE_UNHEALTHY = 'Node Unhealthy';
export const NODE_HEALTHY = 'Node Healthy';
export const NODE_GATE = 'Node Gate';
export const NODE_DECISION = 'Node Decision';
export const NODE_HISTORY = 'Node History';
export const POOL_DECISION = 'Pool Decision';
export const WAKE = 'Wake';

type NodeAddress = { node: string; instanceId?: string } | { node?: string; instanceId: string };

export type NodeHealthDetail = NodeAddress & {
  /** A short code, such as `MountFailing`. */
  reason?: string;
  message?: string;
  /** Capped by `health.maxMode`. */
  mode?: Mode;
  remedy?: Remedy;
};

/** What a checker sends. */
export interface NodeHealthEvent {
  source: string;
  'detail-type': typeof NODE_UNHEALTHY | typeof NODE_HEALTHY;
  detail: NodeHealthDetail;
}

export type NodeGateDetail = NodeAddress & {
  /** The gate's name, as the question has it. */
  gate: string;
  state: GateAnswer;
  /** With `failed`, the node's status shows it. */
  message?: string;
};

/** What a gate's owner sends. */
export interface NodeGateEvent {
  source: string;
  'detail-type': typeof NODE_GATE;
  detail: NodeGateDetail;
}

export const NODE_ACTIONS = [
  'terminate',
  'reboot',
  'quarantine',
  'drain',
  'surge',
  'wait',
  'hold',
  'skip',
  'mark',
  'release',
] as const;
export type NodeAction = (typeof NODE_ACTIONS)[number];
export type PoolAction = 'none' | 'update' | 'scale' | 'claim' | 'idle' | 'release' | 'hold';

export interface Decision<Action> {
  /** Of the node, or of the pool or pod rule. */
  name: string;
  action: Action;
  reason: string;
  message: string;
  /** The commands that `message` offers, as data. */
  suggestions?: { purpose: string; argv: string[] }[];
}

interface Origin {
  cluster: string;
  dryRun: boolean;
  group?: string;
}

/** Published when the reason for a node changes. */
export interface NodeDecisionEvent {
  source: 'node-medic';
  'detail-type': typeof NODE_DECISION;
  detail: Decision<NodeAction> &
    Origin & {
      instanceId?: string;
      mode?: Mode;
      remedy?: Remedy;
      /** The gate that holds the node. The reason `AwaitingGate` asks its owner for an answer. */
      gate?: string;
    };
}

/** Published when a pool is changed or held. */
export interface PoolDecisionEvent {
  source: 'node-medic';
  'detail-type': typeof POOL_DECISION;
  detail: Decision<PoolAction> & Origin;
}

/** `interrupted`: AWS ended the machine while we were emptying it. */
export const HISTORY_OUTCOMES = ['terminated', 'interrupted', 'rebooted', 'quarantined', 'cancelled'] as const;

/** One entry of `node-medic history -o json`. Times are in ISO 8601. */
export interface HistoryRecord {
  node: string;
  instanceId: string;
  group: string | null;
  outcome: (typeof HISTORY_OUTCOMES)[number];
  /** False until the outcome is known. On the bus it is always true. */
  confirmed: boolean;
  mode: Mode | null;
  remedy: Remedy;
  causes: { source: string; reason: string; message?: string }[];
  note: string | null;
  markedAt: string;
  /** When the node got its slot, if it did. */
  startedAt?: string;
  endedAt: string;
  podsEvicted: number;
  zone: string | null;
  instanceType: string | null;
  image: string | null;
}

/** Published for each removal, reboot, quarantine and cancellation. */
export interface NodeHistoryEvent {
  source: 'node-medic';
  'detail-type': typeof NODE_HISTORY;
  detail: HistoryRecord & { cluster: string };
}

export type OutcomeEvent = NodeDecisionEvent | PoolDecisionEvent;
