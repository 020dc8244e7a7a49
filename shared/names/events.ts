/** The events on the stack's bus. Published as `eks-node-medic/events`, so this file imports only types. */
import type { Mode } from './modes.js';

export type { Mode };

export const NODE_UNHEALTHY = 'Node Unhealthy';
export const NODE_HEALTHY = 'Node Healthy';
export const NODE_DECISION = 'Node Decision';
export const POOL_DECISION = 'Pool Decision';
export const WAKE = 'Wake';

export type NodeHealthDetail = ({ node: string; instanceId?: string } | { node?: string; instanceId: string }) & {
  /** A short code, such as `MountFailing`. */
  reason?: string;
  message?: string;
  /** Capped by `health.maxMode`. */
  mode?: Mode;
};

/** What a checker sends. */
export interface NodeHealthEvent {
  source: string;
  'detail-type': typeof NODE_UNHEALTHY | typeof NODE_HEALTHY;
  detail: NodeHealthDetail;
}

export type NodeAction = 'terminate' | 'drain' | 'surge' | 'wait' | 'hold' | 'skip' | 'mark' | 'release';
export type PoolAction = 'none' | 'update' | 'scale' | 'claim' | 'idle' | 'release' | 'hold';

export interface Decision<Action> {
  /** Of the node, or of the pool or pod rule. */
  name: string;
  action: Action;
  reason: string;
  message: string;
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
  detail: Decision<NodeAction> & Origin & { instanceId?: string; mode?: Mode };
}

/** Published when a pool is changed or held. */
export interface PoolDecisionEvent {
  source: 'node-medic';
  'detail-type': typeof POOL_DECISION;
  detail: Decision<PoolAction> & Origin;
}

export type OutcomeEvent = NodeDecisionEvent | PoolDecisionEvent;
