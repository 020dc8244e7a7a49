import { allMarkKeys, policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import { hasTaint } from '../../../shared/kube/node.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { PodNotice } from './demand.js';
import { type Demand, place } from './packing.js';
import { decide } from './reasons.js';
import { planScaling, sizeLimits } from './scaling.js';
import type { SitePlan } from './site-plan.js';
import { futureBin, type LiveBin, learnTemplate, liveBin } from './supply.js';
import { moveClaim, moveIdleness, type NodeChange, trackEmptiness } from './tenancy.js';

/** Fills live nodes: first a workload's own, then free ones, then idle ones. Gives the pods that are left. */
function fillLiveNodes(demands: readonly Demand[], bins: readonly LiveBin[]): Demand[] {
  const own = bins.filter(({ idle }) => !idle);
  const rest = demands.filter(
    (demand) =>
      !place(
        demand,
        own.filter(({ workload }) => workload === demand.workload),
      ),
  );
  // An empty node that its own workload has no use for is free for the next.
  for (const bin of bins) if (bin.empty && !bin.wanted) bin.workload = undefined;
  const idleLast = [...own, ...bins.filter(({ idle }) => idle)];
  return rest.filter((demand) => !place(demand, idleLast));
}

/** Claims, idleness and scaling for one pool, written into the plans of its groups. Gives what to tell its pods. */
export function planCapacity(
  pool: Pool,
  plans: readonly SitePlan[],
  demands: readonly Demand[],
  config: Config,
  now: number,
): PodNotice[] {
  const markKeys = allMarkKeys(config);
  const policy = policyOf(config, pool);
  const note = (plan: SitePlan, { reason, message }: NodeChange): number =>
    plan.decisions.push(decide(pool.name, plan.site.group.name, reason, message));
  const onDemand = plans.length === 1 ? pool.onDemand : undefined;

  const stocks = plans.map((plan) => {
    const { site, memory, drafts } = plan;
    memory.template = learnTemplate(site, memory.template, markKeys, now);
    return { plan, bins: drafts.flatMap((draft) => liveBin(site, draft, memory.template, markKeys, now) ?? []) };
  });
  const unplaced = fillLiveNodes(
    demands,
    stocks.flatMap(({ bins }) => bins),
  );

  return stocks.flatMap(({ plan, bins }) => {
    const { site, memory } = plan;
    const { group, nodes } = site;
    const leaving = nodes.filter((node) => hasTaint(node, IDLE_TAINT) && isMember(machineOf(group, node)));
    let spare = onDemand ? group.desired - leaving.length - sizeLimits(site, onDemand).min : 0;
    for (const bin of bins) {
      trackEmptiness(bin, site, now);
      const claimed = moveClaim(bin, policy, now);
      if (typeof claimed === 'number') plan.dueAt = Math.min(plan.dueAt ?? claimed, claimed);
      else if (claimed) note(plan, claimed);
      const idled = onDemand && moveIdleness(bin, pool, spare > 0, now);
      if (idled) note(plan, idled);
      if (idled?.reason === 'NodeIdle') spare--;
    }
    if (pool.onDemand && !onDemand)
      note(plan, {
        reason: 'SeveralGroups',
        message: `An on-demand pool sizes one group, but ${plans.length} match; narrow its match.`,
      });
    if (!onDemand) return [];

    const { desired, notices, outcomes } = planScaling(
      site,
      pool,
      memory,
      unplaced,
      () => futureBin(site, pool, memory.template, markKeys),
      now,
    );
    plan.desired = desired;
    if (desired !== undefined) memory.asked = { desired, at: now };
    for (const outcome of outcomes) note(plan, outcome);
    return notices;
  });
}
