// Who gets which nodes of one pool, and how large its groups must be. The stages are in the order of planCapacity.
import { lookUp } from '../../../shared/basics/collections.js';
import type { Claim } from '../../../shared/claims/claim.js';
import { policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import type { GroupMemory, PoolMemory } from '../../../shared/state/pools.js';
import type { Batch, PoolsSnapshot } from '../snapshot.js';
import { allocate, type Grant } from './allocation.js';
import { claimReport, heldClaim, typeRefusal } from './claim-reports.js';
import { obstacle, type Room } from './fit.js';
import { planHandover } from './handover.js';
import type { ClaimReport, GroupPlan, Notice } from './parts.js';
import { type Finding, traitsOf } from './reasons.js';
import { afterFailure, isResting, type Reviewed, review } from './setbacks.js';
import { planSizes, type Sizing } from './sizing.js';
import { type Stock, stocksOf } from './stock.js';
import { trackEmptiness } from './tenancy.js';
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
  const { memory, template, next, trouble } = stock;
  const hasMisfit = workloads.some(({ demands }) => demands.some((demand) => obstacle(demand, next)));
  return {
    ...memory,
    template: template && { ...template, misfits: hasMisfit ? template.misfits : undefined },
    asked: resize ? { desired: resize.desired, at: now } : memory.asked,
    failedAt: trouble ? now : memory.failedAt,
  };
}

export function planCapacity(
  pool: Pool,
  shaped: readonly GroupPlan[],
  requests: Requests,
  snapshot: PoolsSnapshot,
  config: Config,
): PoolPlan {
  const { now, ledger, groups } = snapshot;
  const known = lookUp(ledger.pools, pool.name) ?? { setbacks: {}, starting: [] };
  const stocks = stocksOf(pool, shaped, snapshot, config).map((stock) => withEmptiness(stock, snapshot));
  const unserved = requests.claims.flatMap((claim) => {
    const refusal = typeRefusal(claim, stocks);
    return refusal ? heldClaim(claim, 'Invalid', refusal, groups) : [];
  });
  const claims = requests.claims.filter((claim) => !unserved.some((report) => report.claim === claim));

  const asking = workloadsOf(pool, stocks, requests.queue, claims, known.starting);
  const reviewed = review(pool, asking, stocks, known.setbacks, now);
  const { grants, supply } = allocate(pool, reviewed.workloads, stocks, now);
  const { targets, starting, dueAt } = planHandover(pool, stocks, grants, policyOf(config, pool).quietPeriod, now);
  const refusals = grants.flatMap(({ shortfall, refused }) => [
    ...(shortfall ? [shortfall] : []),
    ...refused.map(({ finding }) => finding),
  ]);
  const sizes = planSizes(
    pool,
    stocks,
    supply,
    refusals.some((finding) => traitsOf(finding).cannotLaunch),
    now,
  );

  const joined = (plan: GroupPlan): GroupPlan[] =>
    [...sizes]
      .filter(([{ group }]) => group === plan.group)
      .map(([stock, sizing]) => ({
        ...plan,
        memory: groupMemory(stock, sizing, asking, now),
        targets: plan.targets.map((target) => targets.get(target.node.name) ?? target),
        resize: sizing.resize,
        findings: sizing.finding ? [...plan.findings, sizing.finding] : plan.findings,
      }));
  const batchesOf = ({ id }: Claim): Batch[] => requests.queue.filter(({ claim }) => claim === id);
  const doubts = new Map(
    requests.queue.flatMap(({ claim, likeness }) => {
      const notice = reviewed.notices.get(likeness);
      return notice ? [[claim, notice.finding] as const] : [];
    }),
  );
  return {
    groups: shaped.flatMap(joined),
    notices: [
      ...noticesOf(pool, grants, reviewed),
      ...unserved.flatMap(({ claim, finding }) => batchesOf(claim).map(({ pods }) => ({ pods, finding }))),
    ],
    claims: [
      ...unserved,
      ...grants.flatMap((grant) =>
        grant.workload.claim ? claimReport(grant.workload.claim, grant, doubts.get(grant.workload.id)) : [],
      ),
    ],
    memory: { setbacks: { ...reviewed.setbacks, ...claimSetbacks(pool, grants, known.setbacks, now) }, starting },
    dueAt,
  };
}
