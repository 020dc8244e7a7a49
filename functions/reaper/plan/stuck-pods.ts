import type { PodView } from '../../../shared/kube/pod.js';
import { isProtected } from '../../../shared/kube/pod.js';
import { hasNotStartedFor } from '../../../shared/kube/start-failures.js';
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import { withRefusals } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { closureFor } from '../guards/windows.js';
import type { PlanContext } from '../model/context.js';
import { quietUntil } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import { isOwn, type OwnNode } from '../model/node-state.js';
import { traitsOf, withSentence } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';
import { nameRefusals } from '../pods/eviction-order.js';
import { isStuck } from '../signals/like-pods.js';

/**
 * A pod with no controller would not come back, and one that tolerates the cordon could come back here. An eviction
 * counts towards a Job's `backoffLimit`, which would put its running pods at risk.
 */
const mayMove = (pod: PodView, now: number): boolean =>
  pod.controller !== undefined &&
  !pod.belongsToNode &&
  !pod.toleratesCordon &&
  !isProtected(pod, now) &&
  !pod.hasRunningSibling;

/** A node that waits for jobs or for a slot has not been asked yet, but its gates stand before any eviction. */
const hasGateToPass = ({ policy }: OwnNode, next: RemovalRecord): boolean =>
  policy.gates.some(({ name, at, podSelector }) => {
    const applies = at === 'beforeEmptying' && (!podSelector || next.selectedGates?.includes(name));
    return applies && !next.gates?.some((gate) => gate.name === name && gate.passedAt !== undefined);
  });

/**
 * Adds the eviction of pods that are stuck through a fault of the node, so that they can run elsewhere. They have
 * started nothing, so this needs no slot. The plan is for a node that no guard holds, except for want of a slot.
 */
export function withStuckPodsEvicted(plan: NodePlan, { pods }: Snapshot, context: PlanContext): NodePlan {
  const { state, next, decision, step } = plan;
  const { config, now } = context;
  const { stuckPods } = config.health;
  const observed = pods.get(state.node.name);
  const isHeld = decision.action === 'hold' && traitsOf(decision).awaits !== 'capacity';
  const isClosed = next.cordon !== undefined && state.node.cordoned && !next.idle;
  if (!stuckPods || step || isHeld || !isClosed || !isOwn(state) || !Array.isArray(observed)) return plan;

  const stuck = observed.filter(
    (pod) => isStuck(pod) && hasNotStartedFor(pod, stuckPods.for, now) && mayMove(pod, now),
  );
  if (stuck.length === 0 || hasGateToPass(state, next) || (!holdsSlot(next) && closureFor(state.policy, now)))
    return plan;
  const quietAt = quietUntil({ ...context, state }, next);
  if (now < quietAt) return { ...plan, dueAt: Math.min(quietAt, plan.dueAt ?? quietAt) };
  // The plan of a node that waits has dropped all refusals. Writing them again would start pass after pass.
  const refusals = (state.stored.refusals ?? []).filter(({ uid }) => stuck.some((pod) => pod.uid === uid));
  const refused = nameRefusals(refusals);
  return {
    ...plan,
    next: withRefusals(next, refusals),
    decision: refused ? withSentence(decision, `Cannot evict the stuck ${refused}; each sweep tries again.`) : decision,
    step: { kind: 'evictStuck', pods: stuck, restarts: [] },
  };
}
