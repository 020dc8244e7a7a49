// Scaling believes the scheduler. Pods that stay unschedulable beside a node that they should fit stop keeping that
// node, and get one trial launch at a time, with a growing pause between the trials.
import { lookUp } from '../../../shared/basics/collections.js';
import { wholeSecond } from '../../../shared/basics/time.js';
import type { Pool } from '../../../shared/config/schema.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { tolerates } from '../../../shared/kube/selectors.js';
import type { PoolMemory, Setback } from '../../../shared/state/pools.js';
import { lacksDevice, parseResources } from '../resources.js';
import { type Demand, type LiveRoom, obstacle } from './fit.js';
import type { Notice } from './parts.js';
import { backOff, SCHEDULER_PATIENCE } from './patience.js';
import { poolSize, type Stock } from './stock.js';
import type { Workload } from './workloads.js';

/** One more failure. The pause begins when the nodes of this attempt have idled away. */
export function afterFailure(past: Setback | undefined, pauses: number, { onDemand }: Pool, now: number): Setback {
  const pause = pauses > 0 ? (onDemand?.idleTimeout ?? 0) + backOff(pauses) : 0;
  return { times: (past?.times ?? 0) + 1, at: now, retryAt: now + pause };
}

export const isResting = (setback: Setback | undefined, now: number): boolean => now < (setback?.retryAt ?? 0);

/** Whether the scheduler could put one of the pods there this instant, if our estimate is right. */
function isOpenTo(demand: Demand, room: LiveRoom): boolean {
  const { node, isReshaped } = room.live.target;
  const isTolerated = node.taints.every(
    (taint) => !repelsPods(taint) || tolerates(demand.placement.tolerations, taint),
  );
  if (!demand.hasJoined || isReshaped || !node.ready || node.cordoned || !isTolerated || obstacle(demand, room))
    return false;
  const awaitsDriver = demand.claimsDevices && room.pods.length === 0;
  return !room.live.isWarmingUp || !(awaitsDriver || lacksDevice(demand.requests, parseResources(node.allocatable)));
}

interface Judgement {
  /** What is still asked for. */
  demand?: Demand;
  setback?: Setback;
  /** Why the pods wait, if the scheduler has overruled us. */
  doubt?: string;
}

interface Evidence {
  pool: Pool;
  mayGrow: boolean;
  /** When the newest node joined. */
  lastJoinedAt: number;
  now: number;
}

/** One pod of the batch, for a node that the scheduler has not refused yet. If there can be none, for any node. */
function onTrial(demand: Demand, { at }: Setback, { mayGrow, lastJoinedAt }: Evidence): Demand {
  const refusedBefore = wholeSecond(at);
  return {
    ...demand,
    pods: demand.pods.slice(0, 1),
    ...((mayGrow || lastJoinedAt >= refusedBefore) && { refusedBefore }),
  };
}

function judge(demand: Demand, rooms: readonly LiveRoom[], past: Setback | undefined, evidence: Evidence): Judgement {
  const { pool, now } = evidence;
  if (demand.missingVolumeClaim) return { doubt: `The volume claim ${demand.missingVolumeClaim} does not exist.` };
  const overruled = `A node of pool ${pool.name} seemed to fit, but the pod was not scheduled there.`;
  if (isResting(past, now)) return { setback: past, doubt: overruled };

  const refuted = past?.times ? past : undefined;
  const asking = refuted ? { demand: onTrial(demand, refuted, evidence), doubt: overruled } : { demand };
  if (!rooms.some((room) => isOpenTo(asking.demand, room)))
    return { ...asking, setback: refuted && { ...refuted, besideSince: undefined } };
  const besideSince = past?.besideSince ?? now;
  if (now - besideSince < SCHEDULER_PATIENCE)
    return { ...asking, setback: { times: 0, at: now, ...past, besideSince } };

  // The first trial comes at once: another node is often all that such a pod needs.
  const setback = afterFailure(past, past?.times ?? 0, pool, now);
  return {
    demand: isResting(setback, now) ? undefined : onTrial(demand, setback, evidence),
    setback,
    doubt: overruled,
  };
}

export interface Reviewed {
  /** With only the demands that still count. */
  workloads: Workload[];
  setbacks: PoolMemory['setbacks'];
  /** For the pods that the scheduler has overruled us about, by likeness. */
  notices: Map<string, Notice>;
}

export function review(
  pool: Pool,
  workloads: readonly Workload[],
  stocks: readonly Stock[],
  known: PoolMemory['setbacks'],
  now: number,
): Reviewed {
  const evidence = {
    pool,
    now,
    mayGrow: stocks.some(
      ({ booting, closed, group }) =>
        booting > 0 || (!closed && group.desired < group.max && poolSize(stocks) < (pool.onDemand?.max ?? 0)),
    ),
    lastJoinedAt: Math.max(0, ...stocks.flatMap(({ live }) => live.map((room) => room.live.target.node.createdAt))),
  };
  // The scheduler has placed a pod of this likeness since the setback, so the trouble is over.
  const isOver = new Set(
    stocks
      .flatMap(({ group }) => [...group.pods.values()].flat())
      .filter(({ likeness, boundAt = 0 }) => boundAt >= wholeSecond(lookUp(known, likeness)?.at ?? now))
      .map(({ likeness }) => likeness),
  );
  const setbacks: Reviewed['setbacks'] = {};
  const notices: Reviewed['notices'] = new Map();
  const stillAsked = (asked: Demand, { rooms }: Workload): Demand[] => {
    const { likeness, pods, schedulerSays } = asked;
    const { demand, setback, doubt } = judge(
      asked,
      rooms,
      isOver.has(likeness) ? undefined : lookUp(known, likeness),
      evidence,
    );
    if (setback) setbacks[likeness] = setback;
    if (doubt)
      notices.set(likeness, {
        pods,
        finding: { reason: 'Unschedulable', message: `${doubt} The scheduler says: ${schedulerSays}` },
      });
    return demand ? [demand] : [];
  };
  return {
    workloads: workloads.map((workload) => ({
      ...workload,
      demands: workload.demands.flatMap((demand) => stillAsked(demand, workload)),
      resting: workload.claim && isResting(lookUp(known, workload.claim.id), now),
    })),
    setbacks,
    notices,
  };
}
