// How one node passes from workload to workload, and in the end goes idle. Each step gives the node's next target.
import { formatDuration, wholeSecond } from '../../../shared/basics/time.js';
import { isUnfinishedWorkload } from '../../../shared/kube/pod.js';
import { IDLE_TAINT, UNCLAIMED, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import type { PoolRecord } from '../../../shared/state/pools.js';
import type { GroupView } from '../snapshot.js';
import type { LiveRoom } from './fit.js';
import type { NodeTarget } from './parts.js';
import type { PoolReason } from './reasons.js';
import { withLabels, withoutWorkload } from './workload-marks.js';
import type { Workload } from './workloads.js';

const noting = (target: NodeTarget, record: Partial<PoolRecord>): NodeTarget => ({
  ...target,
  record: { ...target.record, ...record },
});

const saying = (target: NodeTarget, reason: PoolReason, rest: string): NodeTarget => ({
  ...target,
  findings: [...target.findings, { reason, message: `Node ${target.node.name} ${rest}` }],
});

const taintedFor = (target: NodeTarget, value: string | undefined): NodeTarget => ({
  ...target,
  taints: target.taints.map((taint) => (taint.key === WORKLOAD_TAINT ? { ...taint, value } : taint)),
});

/** Emptiness counts from the last pod's end if that shows, also of a job that came and went between two sweeps. */
export function trackEmptiness(
  { group, pods, live }: LiveRoom,
  lastSweepAt: number | undefined,
  now: number,
): NodeTarget {
  const { target, owner } = live;
  const { emptySince, used } = target.record;
  const ends = (group.pods.get(target.node.name) ?? []).map((pod) => (pod.belongsToNode ? 0 : pod.endedAt));
  const lastEnd = Math.min(Math.max(0, ...ends), now);
  const wasUsed = pods.length > 0 || lastEnd >= wholeSecond(emptySince ?? now);
  const tracked = noting(target, { used: used || (owner !== undefined && wasUsed) || undefined });
  if (pods.length > 0) return noting(tracked, { emptySince: undefined });
  // The last sweep saw a pod, so an earlier end is not the last: a later pod was deleted, at an unknown time.
  const firstSeen = lastEnd >= wholeSecond(lastSweepAt ?? now) ? lastEnd : now;
  return noting(tracked, { emptySince: Math.max(emptySince ?? firstSeen, lastEnd) });
}

/** A node that is marked or cordoned is no room, but its pods still show that it is not idle. */
export function trackUse(target: NodeTarget, { pods }: GroupView, now: number): NodeTarget {
  const isUsed = pods.get(target.node.name)?.some((pod) => isUnfinishedWorkload(pod, now));
  return isUsed ? noting(target, { emptySince: undefined }) : target;
}

/** The scheduler can still bind a pod of the last workload for a moment after its taint is gone. */
export const quietUntil = ({ record }: NodeTarget, quietPeriod: number, now: number): number =>
  Math.max(record.quietSince ?? 0, record.emptySince ?? now) + quietPeriod;

export const freed = (target: NodeTarget, now: number): NodeTarget =>
  saying(
    noting(withoutWorkload(taintedFor(target, UNCLAIMED)), { quietSince: now }),
    'Unclaimed',
    'is empty and free for the next workload.',
  );

export function claimed(target: NodeTarget, { id, title, labels, claim }: Workload, now: number): NodeTarget {
  // A claim's idle timeout starts afresh, since it may keep a node that it has no pod for.
  const record = { quietSince: undefined, ...(claim && { emptySince: now }) };
  return saying(noting(withLabels(taintedFor(target, id), labels), record), 'Claimed', `now belongs to the ${title}.`);
}

export function released(target: NodeTarget, now: number): NodeTarget {
  const taints = target.taints.filter(({ key }) => key !== IDLE_TAINT);
  return saying(
    noting({ ...target, taints }, { emptySince: target.record.emptySince && now }),
    'NodeNeeded',
    'stays: a pod needs it.',
  );
}

export const idled = (target: NodeTarget, idleTimeout: number): NodeTarget =>
  saying(
    { ...target, taints: [...target.taints, { key: IDLE_TAINT, effect: 'NoSchedule' }] },
    'NodeIdle',
    `has had no pod for ${formatDuration(idleTimeout)}; the reaper shrinks it away.`,
  );
