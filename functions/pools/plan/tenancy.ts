import { formatDuration } from '../../../shared/basics/time.js';
import { podName } from '../../../shared/kube/pod.js';
import { IDLE_TAINT, UNCLAIMED, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import type { GroupView } from '../snapshot.js';
import type { Finding } from './reasons.js';
import type { NodeTarget } from './shape.js';
import type { LiveRoom } from './supply.js';

/** A node after one stage of the plan. */
export interface NodeStep {
  target: NodeTarget;
  finding?: Finding;
  /** Its next step must wait for this time. */
  dueAt?: number;
}

const emptySince = (target: NodeTarget, time: number | undefined): NodeTarget => ({
  ...target,
  record: { ...target.record, emptySince: time },
});

/** A job that came and went between two sweeps counts too. */
export function trackEmptiness({ target, empty }: LiveRoom, { pods }: GroupView, now: number): NodeTarget {
  const lastEnd = Math.max(
    0,
    ...(pods.get(target.node.name) ?? []).map((pod) => (pod.belongsToNode ? 0 : pod.endedAt)),
  );
  return emptySince(target, empty ? Math.max(target.record.emptySince ?? now, Math.min(lastEnd, now)) : undefined);
}

/** Moves an empty node's claim one step. */
export function moveClaim(room: LiveRoom, target: NodeTarget, quietPeriod: number, now: number): NodeStep {
  const { claim, workload, wanted, empty, name } = room;
  if (!empty || claim === undefined || (wanted && claim === workload)) return { target };
  const claimedBy = (value: string | undefined): NodeTarget => ({
    ...target,
    taints: target.taints.map((taint) => (taint.key === WORKLOAD_TAINT ? { ...taint, value } : taint)),
  });
  if (claim !== UNCLAIMED) {
    const message = `Node ${name} is empty and free for the next workload.`;
    return { target: emptySince(claimedBy(UNCLAIMED), now), finding: { reason: 'Unclaimed', message } };
  }
  if (!wanted) return { target };
  // The scheduler can still bind a pod of the last workload for a moment after its claim is gone.
  const quietUntil = (target.record.emptySince ?? now) + quietPeriod;
  if (now < quietUntil) return { target, dueAt: quietUntil };
  const [first] = room.pods;
  const message = `Node ${name} is claimed for the workload of ${first && podName(first)}.`;
  return { target: claimedBy(workload), finding: { reason: 'Claimed', message } };
}

/** Puts the idle taint on or takes it off. `mayShrink` says whether the group can lose one more node. */
export function moveIdleness(
  room: LiveRoom,
  target: NodeTarget,
  idleTimeout: number,
  mayShrink: boolean,
  now: number,
): NodeStep {
  const { idle, wanted, empty, name } = room;
  if (idle && (wanted || !empty)) {
    const released = { ...target, taints: target.taints.filter(({ key }) => key !== IDLE_TAINT) };
    const message = `Node ${name} stays: a pod needs it.`;
    return { target: emptySince(released, empty ? now : undefined), finding: { reason: 'NodeNeeded', message } };
  }
  if (idle || wanted || !empty || !mayShrink || now - (target.record.emptySince ?? now) < idleTimeout)
    return { target };
  const message = `Node ${name} has had no pod for ${formatDuration(idleTimeout)}; the reaper shrinks it away.`;
  return {
    target: { ...target, taints: [...target.taints, { key: IDLE_TAINT, effect: 'NoSchedule' }] },
    finding: { reason: 'NodeIdle', message },
  };
}
