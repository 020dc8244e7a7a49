import { formatDuration } from '../../../shared/basics/time.js';
import type { GroupPolicy, Pool } from '../../../shared/config/schema.js';
import { podName } from '../../../shared/kube/pod.js';
import { IDLE_TAINT, UNCLAIMED, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import type { Site } from '../snapshot.js';
import type { PoolReason } from './reasons.js';
import type { LiveBin } from './supply.js';

export interface NodeChange {
  reason: PoolReason;
  message: string;
}

/** Keeps the draft's `emptySince` true. A job that came and went between two sweeps counts too. */
export function trackEmptiness({ draft, empty }: LiveBin, { tenants }: Site, now: number): void {
  const lastEnd = Math.max(
    0,
    ...(tenants.get(draft.node.name) ?? []).map((pod) => (pod.belongsToNode ? 0 : pod.endedAt)),
  );
  draft.record.emptySince = empty ? Math.max(draft.record.emptySince ?? now, Math.min(lastEnd, now)) : undefined;
}

/** Moves an empty node's claim one step. Gives a time instead if the next step must wait for it. */
export function moveClaim(bin: LiveBin, { quietPeriod }: GroupPolicy, now: number): NodeChange | number | undefined {
  const { draft, claim, workload, wanted, empty, name } = bin;
  if (!empty || claim === undefined || (wanted && claim === workload)) return undefined;
  const setClaim = (value: string | undefined): void => {
    draft.taints = draft.taints.map((taint) => (taint.key === WORKLOAD_TAINT ? { ...taint, value } : taint));
  };
  if (claim !== UNCLAIMED) {
    setClaim(UNCLAIMED);
    draft.record.emptySince = now;
    return { reason: 'Unclaimed', message: `Node ${name} is empty and free for the next workload.` };
  }
  if (!wanted) return undefined;
  // The scheduler can still bind a pod of the last workload for a moment after its claim is gone.
  const quietUntil = (draft.record.emptySince ?? now) + quietPeriod;
  if (now < quietUntil) return quietUntil;
  setClaim(workload);
  const [first] = bin.tenants;
  return { reason: 'Claimed', message: `Node ${name} is claimed for the workload of ${first && podName(first)}.` };
}

/** Puts the idle taint on or takes it off. `mayShrink` says whether the group can lose one more node. */
export function moveIdleness(
  bin: LiveBin,
  { onDemand }: Pool,
  mayShrink: boolean,
  now: number,
): NodeChange | undefined {
  const { draft, idle, wanted, empty, name } = bin;
  if (!onDemand) return undefined;
  if (idle && (wanted || !empty)) {
    draft.taints = draft.taints.filter(({ key }) => key !== IDLE_TAINT);
    draft.record.emptySince &&= now;
    return { reason: 'NodeNeeded', message: `Node ${name} stays: a pod needs it.` };
  }
  const { emptySince = now } = draft.record;
  if (idle || wanted || !empty || !mayShrink || now - emptySince < onDemand.idleTimeout) return undefined;
  draft.taints = [...draft.taints, { key: IDLE_TAINT, effect: 'NoSchedule' }];
  return {
    reason: 'NodeIdle',
    message: `Node ${name} has had no pod for ${formatDuration(onDemand.idleTimeout)}; the reaper shrinks it away.`,
  };
}
