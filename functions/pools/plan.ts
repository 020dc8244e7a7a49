import { lookUp } from '../../shared/basics/collections.js';
import { count } from '../../shared/basics/text.js';
import type { Config } from '../../shared/config/schema.js';
import type { PoolsLedger } from '../../shared/state/pools.js';
import { type Capacity, planCapacity } from './plan/capacity.js';
import { type PodNotice, queueFor } from './plan/demand.js';
import type { GroupPlan } from './plan/group-plan.js';
import { planGroups } from './plan/groups.js';
import { decide, isStanding, type PoolDecision, traitsOf } from './plan/reasons.js';
import type { PoolsSnapshot } from './snapshot.js';

export interface PoolsPlan {
  plans: GroupPlan[];
  notices: PodNotice[];
  decisions: PoolDecision[];
  /** Saved before any change is made, so that a crash cannot leave something that we forget is ours. */
  groups: PoolsLedger['groups'];
}

/** A pool in dry run keeps its decisions, as drift, and loses its changes. */
function onlyReport(plan: GroupPlan, { ledger }: PoolsSnapshot): GroupPlan {
  const { group, memory, decisions } = plan;
  const applied = lookUp(ledger.groups, group.id)?.applied ?? [];
  const asDrift = (decision: PoolDecision): PoolDecision =>
    isStanding(decision)
      ? decision
      : decide(decision.name, decision.group, 'Drift', `With dryRun off: ${decision.message}`);
  return { group, memory: { ...memory, applied, asked: undefined }, targets: [], decisions: decisions.map(asDrift) };
}

/** Joins what the stages say about one group. */
function join(plan: GroupPlan, capacity: Capacity | undefined): GroupPlan {
  const { group } = plan;
  const { pool } = group;
  if (!pool) return plan;
  const found = capacity?.findings.map(({ reason, message }) => decide(pool.name, group.name, reason, message)) ?? [];
  const decisions = [...plan.decisions, ...found];
  const isInSync = !decisions.some((decision) => isStanding(decision) || traitsOf(decision).reshapes);
  const size = `${count(group.nodes.length, 'node')}, ${group.desired} desired.`;
  return {
    ...plan,
    memory: { ...plan.memory, ...capacity?.memory },
    targets: plan.targets.map((target) => capacity?.targets.get(target.node.name) ?? target),
    desired: capacity?.desired,
    dueAt: capacity?.dueAt,
    decisions: isInSync ? [...decisions, decide(pool.name, group.name, 'InSync', size)] : decisions,
  };
}

/** What every group and node needs so that the pools are as configured and their pods find room. Pure. */
export function planPools(snapshot: PoolsSnapshot, config: Config): PoolsPlan {
  const shaped = planGroups(snapshot, config);
  const pools = config.pools.map((pool) => {
    const plans = shaped.filter(({ group }) => group.pool === pool);
    const { queue, notices } = queueFor(pool, snapshot.pending);
    const hasCapacity = plans.every(({ change }) => change) && (pool.onDemand || pool.exclusiveBy);
    const capacities = hasCapacity ? planCapacity(pool, plans, queue, config, snapshot.now) : [];
    return {
      capacities,
      notices: pool.dryRun ? [] : [...notices, ...capacities.flatMap(([, capacity]) => capacity.notices)],
      decisions: plans.length === 0 ? [decide(pool.name, undefined, 'NoGroup', 'No group matches yet.')] : [],
    };
  });
  const capacities = new Map(pools.flatMap((pool) => pool.capacities));
  // With no live pool the function may not write, even to take back what a removed pool put on.
  const isReadOnly = config.pools.every(({ dryRun }) => dryRun);
  const plans = shaped
    .map((plan) => join(plan, capacities.get(plan.group.id)))
    .map((plan) => (isReadOnly || plan.group.pool?.dryRun ? onlyReport(plan, snapshot) : plan));
  const remembered = plans.filter(({ group, memory }) => group.pool || memory.applied.length > 0);
  return {
    plans,
    notices: pools.flatMap(({ notices }) => notices),
    decisions: [...plans, ...pools].flatMap(({ decisions }) => decisions),
    groups: Object.fromEntries(remembered.map(({ group, memory }) => [group.id, memory])),
  };
}
