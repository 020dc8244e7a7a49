// When the scheduler disagrees with our estimate, the scheduler wins. Pods that stay unschedulable beside a node that
// they should fit stop keeping that node. They get one trial launch at a time, with a growing pause between trials.
import { lookUp } from '../../../shared/basics/collections.js';
import { wholeSecond } from '../../../shared/basics/time.js';
import type { Pool } from '../../../shared/config/schema.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { tolerates } from '../../../shared/kube/selectors.js';
import type { Backoff, Backoffs } from '../../../shared/state/pools.js';
import { type Demand, type ExistingNode, obstacle } from '../fit/fit.js';
import { existingIn, type PoolContext, poolSize } from '../fit/group-capacity.js';
import type { PodMessage } from '../model/plan-parts.js';
import { lacksDevice, parseResources } from '../model/resources.js';
import { pauseAfter, SCHEDULER_WAIT } from '../model/timing.js';
import type { Requester } from './requesters.js';

/** One more failure. The pause begins when the nodes of this attempt have idled away. */
export function afterFailure(past: Backoff | undefined, pauses: number, { onDemand }: Pool, now: number): Backoff {
  const pause = pauses > 0 ? (onDemand?.idleTimeout ?? 0) + pauseAfter(pauses) : 0;
  return { times: (past?.times ?? 0) + 1, at: now, retryAt: now + pause };
}

export const isBackingOff = (backoff: Backoff | undefined, now: number): boolean => now < (backoff?.retryAt ?? 0);

/** Whether the scheduler could put one of the pods there this instant, if our estimate is right. */
function isOpenTo(demand: Demand, candidate: ExistingNode): boolean {
  const { node, isReshaped } = candidate.live.target;
  const isTolerated = node.taints.every(
    (taint) => !repelsPods(taint) || tolerates(demand.placement.tolerations, taint),
  );
  if (!demand.hasJoined || isReshaped || !node.ready || node.cordoned || !isTolerated || obstacle(demand, candidate))
    return false;
  const awaitsDriver = demand.claimsDevices && !candidate.live.isBusy;
  const awaitsDevice = awaitsDriver || lacksDevice(demand.requests, parseResources(node.allocatable));
  return !(candidate.live.isWarmingUp && awaitsDevice);
}

/** A gang scheduler places no pod until it can place all, so its refusal means nothing while nodes are on their way. */
const awaitsNodes = ({ requests }: Demand, context: PoolContext): boolean =>
  context.capacities.some(({ booting }) => booting > 0) ||
  existingIn(context).some(
    ({
      live: {
        isWarmingUp,
        target: { node },
      },
    }) => isWarmingUp && (!node.ready || lacksDevice(requests, parseResources(node.allocatable))),
  );

interface DemandReview {
  /** What is still asked for. */
  demand?: Demand;
  backoff?: Backoff;
  /** Why the pods wait, if the scheduler has overruled us. */
  cause?: string;
}

/** A trial asks for one pod only, on a node that joined after the refusal. If none can come, any node will do. */
function onTrial(demand: Demand, { at }: Backoff, context: PoolContext): Demand {
  const refusedBefore = wholeSecond(at);
  const hasHeadroom = poolSize(context) < (context.pool.onDemand?.max ?? 0);
  const mayGrow = context.capacities.some(
    ({ booting, cannotGrow, group }) => booting > 0 || (!cannotGrow && group.desired < group.max && hasHeadroom),
  );
  const hasNewerNode = existingIn(context).some(({ live }) => live.target.node.createdAt >= refusedBefore);
  return { ...demand, pods: demand.pods.slice(0, 1), ...((mayGrow || hasNewerNode) && { refusedBefore }) };
}

function reviewDemand(context: PoolContext, demand: Demand, ownNodes: ExistingNode[], past?: Backoff): DemandReview {
  const { pool, now } = context;
  if (demand.missingVolumeClaim) return { cause: `The volume claim ${demand.missingVolumeClaim} does not exist.` };
  const overruled = `A node of pool ${pool.name} seemed to fit, but the pod was not scheduled there.`;
  if (isBackingOff(past, now)) return { backoff: past, cause: overruled };

  const failed = past?.times ? past : undefined;
  const asking = failed ? { demand: onTrial(demand, failed, context), cause: overruled } : { demand };
  const hasOpenNode = ownNodes.some((candidate) => isOpenTo(asking.demand, candidate));
  if (!hasOpenNode || (!failed && awaitsNodes(demand, context)))
    return { ...asking, backoff: failed && { ...failed, besideSince: undefined } };
  const besideSince = past?.besideSince ?? now;
  if (now - besideSince < SCHEDULER_WAIT) return { ...asking, backoff: { times: 0, at: now, ...past, besideSince } };

  // The first trial comes at once: another node is often all that such a pod needs.
  const backoff = afterFailure(past, past?.times ?? 0, pool, now);
  return {
    demand: isBackingOff(backoff, now) ? undefined : onTrial(demand, backoff, context),
    backoff,
    cause: overruled,
  };
}

export interface Reviewed {
  /** With only the demands that still count. */
  requesters: Requester[];
  backoffs: Backoffs;
  /** For the pods that the scheduler has overruled us about, by scheduling hash. */
  podMessages: Map<string, PodMessage>;
}

export function review(context: PoolContext, requesters: Requester[], known: Backoffs): Reviewed {
  const { capacities, now } = context;
  // The scheduler has placed a pod with this hash since the last refusal, so the backoff ends.
  const isOver = new Set(
    capacities
      .flatMap(({ group }) => [...group.pods.values()].flat())
      .filter(({ schedulingHash, boundAt = 0 }) => boundAt >= wholeSecond(lookUp(known, schedulingHash)?.at ?? now))
      .map(({ schedulingHash }) => schedulingHash),
  );
  const backoffs: Backoffs = {};
  const podMessages: Reviewed['podMessages'] = new Map();
  const stillAsked = (asked: Demand, { ownNodes }: Requester): Demand[] => {
    const { schedulingHash, pods, schedulerSays } = asked;
    const past = isOver.has(schedulingHash) ? undefined : lookUp(known, schedulingHash);
    const { demand, backoff, cause } = reviewDemand(context, asked, ownNodes, past);
    if (backoff) backoffs[schedulingHash] = backoff;
    if (cause)
      podMessages.set(schedulingHash, {
        pods,
        finding: { reason: 'Unschedulable', message: `${cause} The scheduler says: ${schedulerSays}` },
      });
    return demand ? [demand] : [];
  };
  const reviewed = (requester: Requester): Requester => {
    const { claim, startsNow, toStartWith } = requester;
    const demands = requester.demands.flatMap((demand) => stillAsked(demand, requester));
    // A trial needs one node, whatever the claim's `count` and `min` say.
    const isOnTrial =
      !startsNow &&
      toStartWith > 0 &&
      demands.length > 0 &&
      demands.every(({ schedulingHash }) => podMessages.has(schedulingHash));
    return {
      ...requester,
      ...(isOnTrial && { toStartWith: 1, min: 0 }),
      demands,
      isBackingOff: claim && isBackingOff(lookUp(known, claim.id), now),
    };
  };
  return { requesters: requesters.map(reviewed), backoffs, podMessages };
}
