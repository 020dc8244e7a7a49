// The plan for a node whose pods are being evicted.
import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import type { Config } from '../../../shared/config/schema.js';
import { withDrainClock, withEvictions, withRefusals, withWorkloadClock } from '../../../shared/lifecycle/notes.js';
import type { EvictionRefusal, RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Suggestion } from '../../../shared/names/commands.js';
import { suggest } from '../../../shared/names/commands.js';
import { waitsForPods } from '../../../shared/names/modes.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { PlanContext } from '../model/context.js';
import { quietUntil } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { FORCE_GRACE_SECONDS, namePods, nameProtectedPods, nameRefusals, returningAfter } from './eviction-order.js';
import { awaitWorkloads, hasAwaitedWorkloadsTooLong, planMoves } from './services.js';
import { isPastDrainTimeout, offerMode } from './waiting.js';

const WHEN_EMPTY: Record<Remedy, string> = {
  replace: 'The node goes',
  reboot: 'The node is rebooted',
  quarantine: 'The node enters quarantine',
};

const isByBudget = ({ cause }: EvictionRefusal): boolean => cause.includes('disruption budget');

/** The evictions that were refused and are still needed. In `force` a budget's refusal no longer holds. */
const openRefusals = ({ next, nodePods, mode }: Candidate): EvictionRefusal[] =>
  (next.refusals ?? [])
    .filter(({ uid }) => nodePods.removable.some((pod) => pod.uid === uid))
    .filter((refusal) => mode !== 'force' || !isByBudget(refusal));

/** A Deployment's own rollout consults no budget, and starts the new pod first. So it is offered before `force`. */
function waysPastRefusals(candidate: Candidate, config: Config): Suggestion[] {
  const { state, nodePods, mode } = candidate;
  const refused = new Set(
    openRefusals(candidate)
      .filter(isByBudget)
      .map(({ uid }) => uid),
  );
  const pod = nodePods.removable.find(({ uid, deployment }) => deployment && refused.has(uid));
  const restart =
    pod &&
    suggest(
      'To move the pod by a restart of its Deployment',
      'kubectl',
      'rollout',
      'restart',
      `deployment/${pod.deployment}`,
      '--namespace',
      pod.namespace,
    );
  return [
    ...(restart ? [restart] : []),
    ...(mode === 'force' ? [] : [offerMode(state, config, 'To override it', 'force')]),
  ];
}

function draining(candidate: Candidate, record: RemovalRecord, { config, now }: PlanContext): Decision {
  const { state, nodePods, mode, asked } = candidate;
  const leaving = [...nodePods.removable, ...nodePods.exiting];
  const refused = nameRefusals(openRefusals(candidate));
  const awaited = waitsForPods(mode) ? namePods(nodePods.awaited) : `protected ${nameProtectedPods(nodePods.awaited)}`;
  const spared = nodePods.awaited.length > 0 ? ` Also waiting for ${awaited}.` : '';
  const waysOut = waysPastRefusals(candidate, config);
  if (mode !== 'force' && isPastDrainTimeout(record, state.policy, now)) {
    const holders = refused ? `cannot evict ${refused}` : `${namePods(leaving)} has not exited`;
    return decide(
      'DrainTimeout',
      `Past drainTimeout (${formatDuration(state.policy.drainTimeout)}): ${holders}.${spared} Remove the cause.`,
      ...waysOut,
    );
  }
  if (refused)
    return decide(
      'EvictionRefused',
      `Cannot evict ${refused}; each sweep tries again.${spared} Remove the cause.`,
      ...waysOut,
    );
  const gently = candidate.rules.movesServices ? 'Moving' : 'Evicting';
  const how = mode === 'force' ? `Deleting, with at most ${FORCE_GRACE_SECONDS} s of grace,` : gently;
  return decide(
    'Draining',
    `${how} ${count(leaving.length, 'pod')}: ${namePods(leaving)}. ${WHEN_EMPTY[asked.remedy]} when they have exited.${spared}`,
  );
}

export function drain(candidate: Candidate, known: RemovalRecord, context: PlanContext): NodePlan {
  const { state, nodePods, rules, mode } = candidate;
  const { exiting, awaited, isLateTier } = nodePods;
  const facts = { ...context, state };
  const quietAt = quietUntil(facts, known);
  if (isLateTier && nodePods.removable.length > 0 && context.now < quietAt)
    return { state, next: known, decision: draining(candidate, known, context), dueAt: quietAt };

  const { evictions: pods, restarts, early, waits, record: noted } = planMoves(candidate, known, facts);
  const moving = [...pods, ...restarts.map(({ pod }) => pod), ...early];
  if (moving.length === 0 && waits.length > 0) return { ...awaitWorkloads(facts, noted, waits), exiting };

  const going = { ...candidate, nodePods: { ...nodePods, removable: moving } };
  const refusals = openRefusals(going);
  // The drain's clock can end in `force`, so it must not run while the mode still waits for jobs.
  const awaitsJobs = waitsForPods(mode) && awaited.length > 0;
  const timed = awaitsJobs
    ? withWorkloadClock(noted, context.now)
    : withDrainClock(noted, noted.drainingSince ?? context.now);
  const record = withRefusals(timed, refusals);
  return {
    state,
    next: withEvictions(record, record.podsEvicted ?? 0, returningAfter({ ...nodePods, removable: pods }, rules)),
    decision: draining(going, record, context),
    step:
      pods.length + restarts.length > 0 ? { kind: mode === 'force' ? 'delete' : 'evict', pods, restarts } : undefined,
    dueAt: early.length > 0 ? quietAt : undefined,
    isOverdue: hasAwaitedWorkloadsTooLong(facts, record),
    exiting,
    keptBy: [...awaited, ...pods.filter((pod) => refusals.some(({ uid }) => uid === pod.uid))],
  };
}
