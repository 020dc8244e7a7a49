// How one node goes from owner to owner, and in the end goes idle. Each step gives the node's next target.
import { formatDuration, wholeSecond } from '../../../shared/basics/time.js';
import { IDLE_TAINT, UNCLAIMED, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import { landedBy } from '../../../shared/run/read-backs.js';
import type { PoolRecord } from '../../../shared/state/pools.js';
import type { Requester } from '../demand/requesters.js';
import type { ExistingNode } from '../fit/fit.js';
import { withOwnerLabels, withoutOwnerLabels } from '../model/owner-labels.js';
import type { NodeTarget } from '../model/plan-parts.js';
import type { PoolReason } from '../model/reasons.js';
import { type GroupView, isBusy, type PoolsSnapshot } from '../model/snapshot.js';

const withRecord = (target: NodeTarget, record: Partial<PoolRecord>): NodeTarget => ({
  ...target,
  record: { ...target.record, ...record },
});

const withFinding = (target: NodeTarget, reason: PoolReason, rest: string): NodeTarget => ({
  ...target,
  findings: [...target.findings, { reason, message: `Node ${target.node.name} ${rest}` }],
});

const taintedFor = (target: NodeTarget, value: string | undefined): NodeTarget => ({
  ...target,
  taints: target.taints.map((taint) => (taint.key === WORKLOAD_TAINT ? { ...taint, value } : taint)),
});

/** Records since when the node is empty: from its last pod's end, even if that pod came and went between two sweeps. */
export function trackEmptiness(
  { group, live }: ExistingNode,
  lastSweepAt: number | undefined,
  now: number,
): NodeTarget {
  const { target, owner } = live;
  const { emptySince, used } = target.record;
  const ends = (group.pods.get(target.node.name) ?? []).map((pod) => (pod.belongsToNode ? 0 : pod.endedAt));
  const lastEnd = Math.min(Math.max(0, ...ends), now);
  const wasUsed = live.isBusy || lastEnd >= wholeSecond(emptySince ?? now);
  const tracked = withRecord(target, { used: used || (owner !== undefined && wasUsed) || undefined });
  if (live.isBusy) return withRecord(tracked, { emptySince: undefined });
  // An end from before the last sweep cannot be the last one, as that sweep saw a pod. That pod was deleted unseen.
  const firstSeen = lastEnd >= wholeSecond(lastSweepAt ?? now) ? lastEnd : now;
  return withRecord(tracked, { emptySince: Math.max(emptySince ?? firstSeen, lastEnd) });
}

/** A node that is marked or cordoned is no candidate, but its pods still show that it is not idle. */
export function trackUse(target: NodeTarget, group: GroupView, now: number): NodeTarget {
  return isBusy(group, target.node, now) ? withRecord(target, { emptySince: undefined }) : target;
}

export type QuietUntil = (target: NodeTarget) => number;

/** The scheduler can still bind a pod of the last owner for a moment after its taint is gone. */
export const quietPeriodEnd =
  (quietPeriod: number, { readBacks, now }: PoolsSnapshot): QuietUntil =>
  ({ node, record: { quietSince = 0, emptySince = now } }) =>
    Math.max(landedBy(readBacks, node.uid, quietSince, now), emptySince) + quietPeriod;

export const freed = (target: NodeTarget, now: number, idleTimeout?: number): NodeTarget =>
  withFinding(
    withRecord(withoutOwnerLabels(taintedFor(target, UNCLAIMED)), { quietSince: now, idleTimeout }),
    'Unclaimed',
    'is empty and free for the next workload.',
  );

export function claimed(target: NodeTarget, { id, title, labels, claim }: Requester, now: number): NodeTarget {
  // A claim's idle timeout starts afresh, since it may keep a node that it has no pod for.
  const record = { quietSince: undefined, idleTimeout: undefined, ...(claim && { emptySince: now }) };
  return withFinding(
    withRecord(withOwnerLabels(taintedFor(target, id), labels), record),
    'Claimed',
    `now belongs to the ${title}.`,
  );
}

export function released(target: NodeTarget, now: number): NodeTarget {
  const taints = target.taints.filter(({ key }) => key !== IDLE_TAINT);
  return withFinding(
    withRecord({ ...target, taints }, { emptySince: target.record.emptySince && now }),
    'NodeNeeded',
    'stays: a pod needs it.',
  );
}

export const idled = (target: NodeTarget, idleTimeout: number): NodeTarget =>
  withFinding(
    { ...target, taints: [...target.taints, { key: IDLE_TAINT, effect: 'NoSchedule' }] },
    'NodeIdle',
    `has had no pod for ${formatDuration(idleTimeout)}; the reaper shrinks it away.`,
  );
