import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { DELETION_SLACK, type PodView } from '../../../shared/kube/pod.js';
import { isKeptByPods, type NodePlan } from '../model/node-plan.js';
import type { NodeResult } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';
import type { Plan } from '../plan/plan.js';

/** What is due later than this is left to a later sweep. */
const LONGEST_WAIT = MINUTE;
/** After a step, how long its effects are looked for: a quick exit, a quick replacement. */
const AFTER_PROGRESS = 3 * SECOND;
/** After an eviction, how long its replacement pod gets to refill the disruption budget. */
const BUDGET_PATIENCE = 10 * SECOND;
/** A pod is waited for if its grace period ends this soon. Covers the default of 30 s. */
const EXIT_PATIENCE = 35 * SECOND;
/** With two minutes of Spot notice, the next sweep may be too late. */
const URGENT_BUDGET_PATIENCE = 30 * SECOND;
/** After a move, how long its new pod gets to turn Ready. */
const WORKLOAD_PATIENCE = 45 * SECOND;
const SHORTEST_POLL = 20;
const LONGEST_POLL = 2 * SECOND;

/** Until when the run keeps polling for this node. */
function patience({ decision, exiting = [], state }: NodePlan, progressAt: number, now: number): number {
  const exitsBy = ({ deadline = now }: PodView): number =>
    deadline - now <= EXIT_PATIENCE ? deadline + AFTER_PROGRESS : progressAt + AFTER_PROGRESS;
  const ends = exiting.map(exitsBy);
  if (traitsOf(decision).awaits === 'budget')
    ends.push(progressAt + (state.urgent ? URGENT_BUDGET_PATIENCE : BUDGET_PATIENCE));
  if (traitsOf(decision).awaits === 'workload') ends.push(progressAt + WORKLOAD_PATIENCE);
  if (traitsOf(decision).awaits === 'capacity') ends.push(progressAt + AFTER_PROGRESS);
  return Math.max(0, ...ends);
}

/** The plans with `dueAt` moved by `lag`. A node whose call has failed is held, so its plan is left out. */
const standingPlans = (results: readonly NodeResult[]): NodePlan[] =>
  results.flatMap(({ outcome: { plan, decision }, lag = 0 }) =>
    decision.action === plan.decision.action ? { ...plan, dueAt: plan.dueAt && plan.dueAt + lag } : [],
  );

/** From this time on, some node is due for a slot or its remedy, so the groups of an earlier pass will not do. */
export function freshGroupsDueAt(results: readonly NodeResult[]): number {
  // A plan that could not be written stays due, and would cost a Describe in every pass.
  const written = standingPlans(results.filter(({ outcome }) => outcome.result === 'done'));
  return Math.min(...written.flatMap((plan) => (isKeptByPods(plan) ? [] : (plan.dueAt ?? []))));
}

/** When to look again, or undefined if no progress is seconds away. `progressAt` is the run's last disruptive step. */
export function nextPassAt(
  results: readonly NodeResult[],
  { settlesAt, ledger }: Plan,
  progressAt: number,
  now: number,
): number | undefined {
  const plans = standingPlans(results);
  const someoneWaits = plans.some(({ decision }) => traitsOf(decision).awaits === 'capacity');
  const overdueExits = plans.flatMap(({ exiting = [] }) =>
    exiting.map(({ deadline = now }) => deadline + DELETION_SLACK + 1),
  );
  const times = [
    ...results.flatMap(({ retryAt }) => retryAt ?? []),
    ...plans.flatMap(({ dueAt }) => dueAt ?? []).filter((at) => at - now <= LONGEST_WAIT),
    ...[...overdueExits, ...(someoneWaits ? settlesAt : [])].filter((at) => at - now <= BUDGET_PATIENCE),
  ];
  const awaitsWorkloads = Object.values(ledger.groups).some(({ slots }) => slots.some(({ workloads }) => workloads));
  if (
    (awaitsWorkloads && now < progressAt + WORKLOAD_PATIENCE) ||
    plans.some((node) => now < patience(node, progressAt, now))
  ) {
    // The longer nothing has happened, the less likely it is to happen in the next moment.
    times.push(now + Math.min(Math.max((now - progressAt) / 2, SHORTEST_POLL), LONGEST_POLL));
  }
  return times.length > 0 ? Math.min(...times) : undefined;
}
