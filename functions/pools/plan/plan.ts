import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import type { Claim } from '../../../shared/claims/claim.js';
import { servesQueue } from '../../../shared/config/pool-shape.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import { noGroup } from '../allocate/shortages.js';
import { heldClaim } from '../assign/claim-reports.js';
import { batchRouter, claimsUnreadable, type Routed, routeClaim } from '../demand/routing.js';
import type { GroupPlan } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { Batch, PoolsSnapshot, Requests } from '../model/snapshot.js';
import { planGroups } from '../shape/groups.js';
import { type PoolPlan, planCapacity } from './capacity.js';
import { bounded, type Memory } from './memory.js';

/** The plan for one pool, or for all that belongs to none. */
export interface Section extends PoolPlan {
  pool?: Pool;
  /** Why the whole pool gives out no nodes. */
  hold?: Finding;
  /** The plan is not carried out. Its changes are reported as drift. */
  isDryRun: boolean;
}

export interface PoolsPlan {
  sections: Section[];
  /** Saved before any change is made, so that a crash cannot leave something that we forget is ours. */
  memory: Memory;
}

function holdOf(pool: Pool, groups: readonly GroupPlan[], { claimList }: PoolsSnapshot): Finding | undefined {
  if (groups.length === 0) return noGroup(pool);
  if (pool.claims && !claimList.known) return claimsUnreadable(claimList.cause);
  return groups.find(({ hold }) => hold)?.hold;
}

const noRoom = ({ name }: Pool, { schedulerSays }: Batch): Finding => ({
  reason: 'NoRoom',
  message: `Pool ${name} has no onDemand, so it launches no node. The scheduler says: ${schedulerSays}`,
});

function planPool(
  pool: Pool,
  groups: GroupPlan[],
  requests: Requests,
  snapshot: PoolsSnapshot,
  config: Config,
): Omit<Section, 'isDryRun'> {
  const hold = holdOf(pool, groups, snapshot);
  if (!hold && servesQueue(pool)) return planCapacity(pool, groups, requests, snapshot, config);
  // A pod that is only now getting its tolerations has not been tried on the pool's nodes yet.
  const waiting = requests.queue.filter(({ hasJoined }) => hold || hasJoined);
  return {
    groups,
    hold,
    podMessages: waiting.map((batch) => ({ pods: batch.pods, finding: hold ?? noRoom(pool, batch) })),
    claims: requests.claims.flatMap((claim) => (hold ? heldClaim(claim, 'Pending', hold, snapshot.groups) : [])),
    memory: lookUp(snapshot.ledger.pools, pool.name),
    dueAt: [],
  };
}

const accepted = <Item>(routed: readonly Routed<Item>[]): Item[] =>
  routed.flatMap(({ item, refusal }) => (refusal ? [] : [item]));

function memoryOf(sections: readonly Section[], { ledger }: PoolsSnapshot): Memory {
  const groups = sections.flatMap(({ groups: plans, isDryRun }) =>
    plans.map(({ group, memory }) => {
      const untouched = { applied: lookUp(ledger.groups, group.id)?.applied ?? [], asked: undefined };
      return { group, memory: isDryRun ? { ...memory, ...untouched } : memory };
    }),
  );
  const remembered = groups.filter(({ group, memory }) => group.pool || memory.applied.length > 0);
  return bounded({
    groups: Object.fromEntries(remembered.map(({ group, memory }) => [group.id, memory])),
    pools: Object.fromEntries(sections.flatMap(({ pool, memory }) => (pool && memory ? [[pool.name, memory]] : []))),
  });
}

/** What every group and node needs so that the pools are as configured and their pods find nodes. Pure. */
export function planPools(snapshot: PoolsSnapshot, config: Config): PoolsPlan {
  const { claimList } = snapshot;
  const routedClaims = claimList.known
    ? claimList.claims.map((claim) => routeClaim(claim, config.pools, snapshot))
    : [];
  const shapes = groupBy(planGroups(snapshot, config), ({ group }) => group.pool);
  const queues = groupBy(snapshot.queue.map(batchRouter(config.pools, claimList, routedClaims)), ({ pool }) => pool);
  const claimsByPool = groupBy(routedClaims, ({ pool }) => pool);
  // With no live pool the function may not write, even to take back what a removed pool put on.
  const isReadOnly = config.pools.every(({ dryRun }) => dryRun);

  const sections = [...config.pools, undefined].map((pool): Section => {
    const groups = shapes.get(pool) ?? [];
    const queue = queues.get(pool) ?? [];
    const claims: Routed<Claim>[] = claimsByPool.get(pool) ?? [];
    const requests = { queue: accepted(queue), claims: accepted(claims) };
    const plan = pool
      ? planPool(pool, groups, requests, snapshot, config)
      : { groups, podMessages: [], claims: [], dueAt: [] };
    const refusedPods = queue.flatMap(({ item, refusal }) => (refusal ? { pods: item.pods, finding: refusal } : []));
    const refusedClaims = claims.flatMap(({ item, refusal }) =>
      refusal ? heldClaim(item, 'Invalid', refusal, snapshot.groups) : [],
    );
    return {
      ...plan,
      pool,
      isDryRun: isReadOnly || pool?.dryRun === true,
      podMessages: [...refusedPods, ...plan.podMessages],
      claims: [...refusedClaims, ...plan.claims],
    };
  });
  return { sections, memory: memoryOf(sections, snapshot) };
}
