import { lookUp } from '../../shared/basics/collections.js';
import { count } from '../../shared/basics/text.js';
import type { Config } from '../../shared/config/schema.js';
import type { PoolsLedger } from '../../shared/state/pools.js';
import { planCapacity } from './plan/capacity.js';
import { demandFor, type PodNotice } from './plan/demand.js';
import { planGroups } from './plan/groups.js';
import { decide, isStanding, type PoolDecision } from './plan/reasons.js';
import type { SitePlan } from './plan/site-plan.js';
import type { PoolsSnapshot } from './snapshot.js';

export interface PoolsPlan {
  sites: SitePlan[];
  notices: PodNotice[];
  decisions: PoolDecision[];
  /** Saved before any change is made, so that a crash cannot leave something that we forget is ours. */
  groups: PoolsLedger['groups'];
}

/** A pool in dry run keeps its decisions, as drift, and loses its changes. */
function onlyReport(plan: SitePlan, { ledger }: PoolsSnapshot): SitePlan {
  const { site, memory, decisions } = plan;
  const applied = lookUp(ledger.groups, site.group.id)?.applied ?? [];
  const asDrift = (decision: PoolDecision): PoolDecision =>
    isStanding(decision)
      ? decision
      : decide(decision.name, decision.group, 'Drift', `With dryRun off: ${decision.message}`);
  return { site, memory: { ...memory, applied, asked: undefined }, drafts: [], decisions: decisions.map(asDrift) };
}

/** What every group and node needs so that the pools are as configured and their pods find room. Pure. */
export function planPools(snapshot: PoolsSnapshot, config: Config): PoolsPlan {
  const shaped = planGroups(snapshot, config);
  const notices: PodNotice[] = [];
  const unmatched: PoolDecision[] = [];
  for (const pool of config.pools) {
    const plans = shaped.filter(({ site }) => site.pool === pool);
    const { demands, notices: refused } = demandFor(pool, snapshot.pending);
    const isWhole = plans.every(({ change }) => change);
    const told =
      isWhole && (pool.onDemand || pool.exclusiveBy) ? planCapacity(pool, plans, demands, config, snapshot.now) : [];
    if (!pool.dryRun) notices.push(...refused, ...told);
    if (plans.length === 0) unmatched.push(decide(pool.name, undefined, 'NoGroup', 'No group matches yet.'));
    for (const { site, decisions } of plans) {
      const size = `${count(site.nodes.length, 'node')}, ${site.group.desired} desired.`;
      if (!decisions.some(isStanding) && !decisions.some(({ reason }) => reason === 'Updated'))
        decisions.push(decide(pool.name, site.group.name, 'InSync', size));
    }
  }
  // With no live pool the function may not write, even to take back what a removed pool put on.
  const isReadOnly = config.pools.every(({ dryRun }) => dryRun);
  const sites = shaped.map((plan) => (isReadOnly || plan.site.pool?.dryRun ? onlyReport(plan, snapshot) : plan));
  const remembered = sites.filter(({ site, memory }) => site.pool || memory.applied.length > 0);
  return {
    sites,
    notices,
    decisions: [...sites.flatMap(({ decisions }) => decisions), ...unmatched],
    groups: Object.fromEntries(remembered.map(({ site, memory }) => [site.group.id, memory])),
  };
}
