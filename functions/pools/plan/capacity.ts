// Who gets which nodes of one pool, and how large its groups must be. The stages are in the order of planCapacity.
import { lookUp } from '../../../shared/basics/collections.js';
import { policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import type { Backoffs, GroupMemory, PoolMemory } from '../../../shared/state/pools.js';
import { allocate, type Grant } from '../allocate/allocate.js';
import { planSizes, type Sizing } from '../allocate/sizing.js';
import { claimReport, withoutTheirType } from '../assign/claim-reports.js';
import { planHandover } from '../assign/handover.js';
import { quietPeriodEnd, trackEmptiness, trackUse } from '../assign/node-steps.js';
import { afterFailure, isBackingOff, type Reviewed, review } from '../demand/backoff.js';
import { type Requester, requestersOf } from '../demand/requesters.js';
import { type NodeCandidate, obstacle } from '../fit/fit.js';
import { capacitiesOf, type GroupCapacity, type PoolContext } from '../fit/group-capacity.js';
import type { ClaimReport, GroupPlan, PodMessage } from '../model/plan-parts.js';
import { type Finding, traitsOf } from '../model/reasons.js';
import type { Batch, PoolsSnapshot, Requests } from '../model/snapshot.js';

export interface PoolPlan {
  groups: GroupPlan[];
  podMessages: PodMessage[];
  claims: ClaimReport[];
  memory?: PoolMemory;
  /** Times at which the plan changes by itself. */
  dueAt: number[];
}

const withEmptiness = (capacity: GroupCapacity, { ledger, now }: PoolsSnapshot): GroupCapacity => ({
  ...capacity,
  existing: capacity.existing.map((node) => ({
    ...node,
    live: { ...node.live, target: trackEmptiness(node, ledger.lastSweep?.at, now) },
  })),
});

function podMessagesOf({ name }: Pool, grants: readonly Grant[], { podMessages }: Reviewed): PodMessage[] {
  const promise = ({ live, group }: NodeCandidate): Finding =>
    live
      ? { reason: 'AwaitingNode', message: `A node of pool ${name} is being made ready for the pod.` }
      : { reason: 'ScaledUp', message: `Launching a node in pool ${name}.`, groupId: group.id };
  const subsets = grants.flatMap(({ placed, refused }) => [
    ...placed.map((subset) => ({ ...subset, finding: promise(subset.node) })),
    ...refused,
  ]);
  return [...podMessages.values(), ...subsets.filter(({ demand }) => !podMessages.has(demand.schedulingHash))];
}

/** A claim that could launch only a part of its count lets that part idle away before it tries again. */
function claimBackoffs({ pool, now }: PoolContext, grants: readonly Grant[], known: Backoffs): Backoffs {
  const entries = grants.flatMap(({ requester: { claim, held, toStartWith }, wasPartial, whyShort }) => {
    if (!claim || held >= toStartWith) return [];
    const past = lookUp(known, claim.id);
    const hasFailed = wasPartial && whyShort && traitsOf(whyShort).cannotLaunch && !isBackingOff(past, now);
    const backoff = hasFailed ? afterFailure(past, (past?.times ?? 0) + 1, pool, now) : past;
    return backoff ? [[claim.id, backoff] as const] : [];
  });
  return Object.fromEntries(entries);
}

function groupMemory(capacity: GroupCapacity, { resize }: Sizing, requesters: Requester[], now: number): GroupMemory {
  const { shaped, template, next, launchProblem } = capacity;
  const { memory } = shaped;
  const hasMisfit = requesters.some(({ demands }) => demands.some((demand) => obstacle(demand, next)));
  return {
    ...memory,
    template: template && { ...template, misfits: hasMisfit ? template.misfits : undefined },
    ...(resize && { asked: { desired: resize.desired, at: now }, resizedAt: now }),
    failedAt: launchProblem ? now : memory.failedAt,
  };
}

const awaitsLaunch = ({ whyShort, refused }: Grant): boolean =>
  [whyShort, ...refused.map(({ finding }) => finding)].some((finding) => finding && traitsOf(finding).cannotLaunch);

function claimReports(grants: readonly Grant[], queue: readonly Batch[], { podMessages }: Reviewed): ClaimReport[] {
  const findingOf = ({ schedulingHash }: Batch): Finding | undefined => podMessages.get(schedulingHash)?.finding;
  const byClaim = new Map(queue.filter(findingOf).map((batch) => [batch.claim, findingOf(batch)]));
  return grants.flatMap((grant) => {
    const { claim } = grant.requester;
    return claim ? claimReport(claim, grant, byClaim.get(claim.id)) : [];
  });
}

export function planCapacity(
  pool: Pool,
  shaped: GroupPlan[],
  { queue, claims }: Requests,
  snapshot: PoolsSnapshot,
  config: Config,
): PoolPlan {
  const { now, ledger } = snapshot;
  const known = lookUp(ledger.pools, pool.name) ?? { setbacks: {}, starting: [] };
  const capacities = capacitiesOf(pool, shaped, snapshot, config).map((capacity) => withEmptiness(capacity, snapshot));
  const context = { pool, capacities, now };
  const unserved = withoutTheirType(context, { queue, claims }, snapshot.groups);
  const served = claims.filter((claim) => !unserved.claims.some((report) => report.claim === claim));

  const requesters = requestersOf(context, { queue, claims: served }, known.starting);
  const reviewed = review(context, requesters, known.setbacks);
  const { grants, source } = allocate(context, reviewed.requesters);
  const quietUntil = quietPeriodEnd(policyOf(config, pool).quietPeriod, snapshot);
  const { targets, starting, dueAt } = planHandover(context, grants, quietUntil);
  const sizes = planSizes(source, grants.some(awaitsLaunch));

  return {
    groups: [...sizes].map(([capacity, sizing]) => ({
      ...capacity.shaped,
      memory: groupMemory(capacity, sizing, requesters, now),
      targets: capacity.shaped.targets.map(
        (target) => targets.get(target.node.name) ?? trackUse(target, capacity.group, now),
      ),
      resize: sizing.resize,
      resizeHold: sizing.resizeHold,
      findings: [...capacity.shaped.findings, ...(sizing.finding ? [sizing.finding] : [])],
    })),
    podMessages: [...podMessagesOf(pool, grants, reviewed), ...unserved.podMessages],
    claims: [...claimReports(grants, queue, reviewed), ...unserved.claims],
    memory: { setbacks: { ...reviewed.backoffs, ...claimBackoffs(context, grants, known.setbacks) }, starting },
    dueAt,
  };
}
