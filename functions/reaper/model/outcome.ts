import { MINUTE } from '../../../shared/basics/time.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { NodePlan } from './node-plan.js';
import type { NodeState } from './node-state.js';
import type { Decision } from './reasons.js';

/** A call that still fails after this long is not a transient fault. */
const LASTING = 2 * MINUTE;
/** Keeps the ledger small when every call fails. */
const MOST_CALL_FAILURES = 1000;

/** What became of one node's plan. This is what gets published and counted, never the plan. */
export interface Outcome {
  plan: NodePlan;
  decision: Decision;
  /** `raced`: the node had changed, or AWS was busy. `untried`: a dry run, or its turn has not come. */
  result: 'done' | 'failed' | 'raced' | 'untried';
}

/** What became of a node's plan, and what that means for the run. */
export interface NodeResult {
  outcome: Outcome;
  /** A group changed, or the node got emptier. */
  progressed?: boolean;
  /** The node changed under its plan, and is worth planning again at once. */
  hasChanged?: boolean;
  /** When it is worth looking at the node again, whatever its plan says. */
  retryAt?: number;
  /** How long after the snapshot the write landed that starts a quiet period. The plan's `dueAt` is early by that much. */
  lag?: number;
}

export const untried = (plan: NodePlan): Outcome => ({ plan, decision: plan.decision, result: 'untried' });

export const hasLastingCallFailure = ({ setbacks }: Ledger, { node }: NodeState): boolean =>
  setbacks?.[node.uid]?.lasting === true;

/** Saying that a node is held, or waits out a quiet period, does not show that its next step would work. */
const clearsFailure = ({ result, decision, plan }: Outcome): boolean =>
  result === 'done' && decision.action !== 'hold' && plan.dueAt === undefined;

/** The ledger that tells the next plan which nodes' calls fail. */
export function withCallFailures(ledger: Ledger, outcomes: readonly Outcome[], now: number): Ledger {
  const setbacks = outcomes.flatMap((outcome) => {
    const { uid } = outcome.plan.state.node;
    const known = ledger.setbacks?.[uid];
    if (outcome.result !== 'failed') return known && !clearsFailure(outcome) ? [[uid, known] as const] : [];
    const since = known?.since ?? now;
    return [[uid, { since, lasting: now - since >= LASTING }] as const];
  });
  return {
    ...ledger,
    setbacks: setbacks.length > 0 ? Object.fromEntries(setbacks.slice(0, MOST_CALL_FAILURES)) : undefined,
  };
}
