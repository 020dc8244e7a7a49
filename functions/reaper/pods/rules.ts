// The rules by which a node's pods leave, and which pods they would leave on it.

import { MINUTE } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import { silentSince } from '../../../shared/kube/node.js';
import { isProtected, isUnfinishedWorkload, type PodView } from '../../../shared/kube/pod.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { type Mode, mayMoveServices } from '../../../shared/names/modes.js';
import type { NodePlan } from '../model/node-plan.js';
import type { EvictionRules } from '../model/node-pods.js';
import { isOwn, type OwnNode } from '../model/node-state.js';
import { runningPods, sortPods } from './eviction-order.js';

/** After this long with no word from its kubelet, a node is taken for dead. */
const DEAD_AFTER = 10 * MINUTE;

export function evictionRulesOf(
  { node, policy, reports, urgent, marks }: OwnNode,
  record: RemovalRecord,
  mode: Mode,
  now: number,
): EvictionRules {
  return {
    mode,
    evictLast: policy.evictLast,
    // Only a person's own force, or the end of the machine, overrides a pod's protection; a timeout never does.
    sparesProtected: record.mode !== 'force' && !urgent,
    // It goes by the mode that was asked for, so that no timeout makes a move less careful.
    movesServices: policy.moveServices && !urgent && mayMoveServices(record.mode ?? mode),
    startTimeout: node.ready && marks.length > 0 ? policy.startTimeout : undefined,
    isDead: now - (silentSince(node) ?? now) >= DEAD_AFTER,
    warnedAt: reports.find(({ signal }) => signal === 'spot')?.time,
    returning: record.returning ?? [],
  };
}

/** The rules for a Ready node whose removal has yet to begin, to tell beforehand what a mode would do with its pods. */
export const expectedRules = (policy: GroupPolicy, mode: Mode): EvictionRules => ({
  mode,
  evictLast: policy.evictLast,
  sparesProtected: mode !== 'force',
  movesServices: policy.moveServices && mayMoveServices(mode),
  isDead: false,
  returning: [],
});

/** The pods that keep the node of a plan, whatever else holds it. */
export function blockingPods({ state, next }: NodePlan, pods: readonly PodView[], now: number): PodView[] {
  if (!isOwn(state)) return pods.filter((pod) => isUnfinishedWorkload(pod, now));
  return runningPods(pods, evictionRulesOf(state, next, next.mode ?? 'wait', now), now);
}

/** Service pods that the mode would wait for, though they never end. A protected one is taken to be a job. */
export function endlessPods(pods: readonly PodView[], mode: Mode, policy: GroupPolicy, now: number): PodView[] {
  const { awaited } = sortPods(pods, expectedRules(policy, mode), now);
  return awaited.filter((pod) => pod.service && !isProtected(pod, now));
}
