import type { MetricValues } from '../../../shared/names/metrics.js';
import { type PoolDecision, traitsOf } from '../model/reasons.js';
import type { PoolsSnapshot } from '../model/snapshot.js';

export const poolMetrics = ({ queue, groups }: PoolsSnapshot, decisions: readonly PoolDecision[]): MetricValues => ({
  WaitingPods: queue.reduce((sum, { pods }) => sum + pods.length, 0),
  PoolNodes: groups.reduce((sum, { pool, nodes }) => sum + (pool ? nodes.length : 0), 0),
  CannotLaunchPools: new Set(decisions.filter((decision) => traitsOf(decision).cannotLaunch).map(({ name }) => name))
    .size,
});
