// Who gets which nodes of one pool, and how large its groups must be. The stages are in the order of planCapacity.
import { lookUp } from '../../../shared/basics/collections.js';
import type { Claim } from '../../../shared/claims/claim.js';
import { policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import type { GroupMemory, PoolMemory } from '../../../shared/state/pools.js';
import type { Batch, PoolsSnapshot } from '../snapshot.js';
import { allocate, type Grant } from './allocation.js';
import { claimReport, withoutTheirType } from './claim-reports.js';
import { obstacle, type Room } from './fit.js';
import { planHandover } from './handover.js';
import type { ClaimReport, GroupPlan, Notice } from './parts.js';
import { type Finding, traitsOf } from './reasons.js';
import { afterFailure, isResting, type Reviewed, review } from './setbacks.js';
import { planSizes, type Sizing } from './sizing.js';
import { type Stock, stocksOf } from './stock.js';
import { trackEmptiness, trackUse } from './tenancy.js';
import { type Workload, workloadsOf } from './workloads.js';

export interface PoolPlan {
  groups: GroupPlan[];
  notices: Notice[];
  claims: ClaimReport[];
  memory?: PoolMemory;
  /** Times at which the plan changes by itself. */
  dueAt: number[];
}

/** What asks for the pool, and may. */
export interface Requests {
  queue: Batch[];
  claims: Claim[];
}

const withEmptiness = (stock: Stock, { ledger, now }: PoolsSnapshot): Stock => ({
  ...stock,
  live: stock.live.map((room) => ({
    ...room,
    live: { ...room.live, target: trackEmptiness(room, ledger.lastSweep?.at, now) },
  })),
});

function noticesOf({ name }: Pool, grants: readonly Grant[], reviewed: Reviewed): Notice[] {
  const promise = ({ live, group }: Room): Finding =>
    live
      ? { reason: 'AwaitingNode', message: `A node of pool ${name} is being made ready for the pod.` }
      : { reason: 'ScaledUp', message: `Launching a node in pool ${name}.`, groupId: group.id };
  const shares = grants.flatMap(({ placed, refused }) => [
    ...placed.map((share) => ({ ...share, finding: promise(share.room) })),
    ...refused,
  ]);
  return [...reviewed.notices.values(), ...shares.filter(({ demand }) => !reviewed.notices.has(demand.likeness))];
}

/** A claim that could launch only a part of its count lets that part idle away before it tries again. */
function claimSetbacks(
  pool: Pool,
  grants: readonly Grant[],
  known: PoolMemory['setbacks'],
  now: number,
): PoolMemory['setbacks'] {
  const entries = grants.flatMap(({ workload: { claim, held, start }, wasPartial, shortfall }) => {
    if (!claim || held >= start) return [];
    const past = lookUp(known, claim.id);
    const hasFailed = wasPartial && shortfall && traitsOf(shortfall).cannotLaunch && !isResting(past, now);
    const setback = hasFailed ? afterFailure(past, (past?.times ?? 0) + 1, pool, now) : past;
    return setback ? [[claim.id, setback] as const] : [];
  });
  return Object.fromEntries(entries);
}

function groupMemory(stock: Stock, { resize }: Sizing, workloads: readonly Workload[], now: number): GroupMemory {
  const { shaped, template, next, trouble } = stock;
  const { memory } = shaped;
  const hasMisfit = workloads.some(({ demands }) => demands.some((demand) => obstacle(demand, next)));
  return {
    ...memory,
    template: template && { ...template, misfits: hasMisfit ? template.misfits : undefined },
    asked: resize ? { desired: resize.desired, at: now } : memory.asked,
    failedAt: trouble ? now : memory.failedAt,
  };
}

const awaitsLaunch = ({ shortfall, refused }: Grant): boolean =>
  [shortfall, ...refused.map(({ finding }) => finding)].some((finding) => finding && traitsOf(finding).cannotLaunch);

function claimReports(grants: readonly Grant[], queue: readonly Batch[], { notices }: Reviewed): ClaimReport[] {
  const doubted = queue.filter(({ likeness }) => notices.has(likeness));
  const doubts = new Map(doubted.map(({ claim, likeness }) => [claim, notices.get(likeness)?.finding]));
  return grants.flatMap((grant) => {
    const { claim } = grant.workload;
    return claim ? claimReport(claim, grant, doubts.get(claim.id)) : [];
  });
}

export function planCapacity(
  pool: Pool,
  shaped: readonly GroupPlan[],
  { queue, claims }: Requests,
  snapshot: PoolsSnapshot,
  config: Config,
): PoolPlan {
  const { now, ledger } = snapshot;
  const known = lookUp(ledger.pools, pool.name) ?? { setbacks: {}, starting: [] };
  const stocks = stocksOf(pool, shaped, snapshot, config).map((stock) => withEmptiness(stock, snapshot));
  const unserved = withoutTheirType(claims, stocks, queue, snapshot.groups);
  const served = claims.filter((claim) => !unserved.claims.some((report) => report.claim === claim));

  const workloads = workloadsOf(pool, stocks, queue, served, known.starting);
  const reviewed = review(pool, workloads, stocks, known.setbacks, now);
  const { grants, supply } = allocate(pool, reviewed.workloads, stocks, now);
  const { targets, starting, dueAt } = planHandover(pool, stocks, grants, policyOf(config, pool).quietPeriod, now);
  const sizes = planSizes(pool, stocks, supply, grants.some(awaitsLaunch), now);

  return {
    groups: [...sizes].map(([stock, sizing]) => ({
      ...stock.shaped,
      memory: groupMemory(stock, sizing, workloads, now),
      targets: stock.shaped.targets.map(
        (target) => targets.get(target.node.name) ?? trackUse(target, stock.group, now),
      ),
      resize: sizing.resize,
      findings: [...stock.shaped.findings, ...(sizing.finding ? [sizing.finding] : [])],
    })),
    notices: [...noticesOf(pool, grants, reviewed), ...unserved.notices],
    claims: [...claimReports(grants, queue, reviewed), ...unserved.claims],
    memory: { setbacks: { ...reviewed.setbacks, ...claimSetbacks(pool, grants, known.setbacks, now) }, starting },
    dueAt,
  };
}
