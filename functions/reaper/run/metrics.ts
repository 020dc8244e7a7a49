import type { Config } from '../../../shared/config/schema.js';
import { holdsSlot, isGoing, isInOurStandby, quarantinedAt, standbyAskedAt } from '../../../shared/lifecycle/life.js';
import type { MetricValues } from '../../../shared/names/metrics.js';
import { FORGOTTEN_PAUSE } from '../../../shared/names/metrics.js';
import { endOfPause } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { isFailing } from '../../../shared/state/ledger.js';
import type { NodePlan } from '../model/node-plan.js';
import type { Outcome } from '../model/outcome.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';

/**
 * A machine that we have taken out of service costs money until someone acts. That is at once if removals have been
 * switched off under it, and after `waitTimeout` if anything else holds it in Standby.
 */
function isAbandoned({ state, decision }: NodePlan, { dryRun }: Config, now: number): boolean {
  const { policy, phase, stored, impact } = state;
  if (!policy || isGoing(state)) return false;
  const isSwitchedOff = dryRun || !policy.enabled;
  if (phase === 'quarantined') return isSwitchedOff && now >= (quarantinedAt(state) ?? now) + policy.quarantine.for;
  if (isSwitchedOff) return isInOurStandby(state) || (holdsSlot(stored) && impact !== 'none');
  return (
    decision.action === 'hold' && isInOurStandby(state) && now - (standbyAskedAt(state) ?? now) > policy.waitTimeout
  );
}

/** How the cluster stands after a pass. */
export function standingMetrics(
  outcomes: readonly Outcome[],
  ledger: Ledger,
  { controls, now }: Snapshot,
  config: Config,
): MetricValues {
  const failing = Object.values(ledger.groups).filter(isFailing).length;
  const forgotten = ledger.pauses.filter((pause) => !endOfPause(controls, pause) && now - pause.at > FORGOTTEN_PAUSE);
  const countOf = (test: (outcome: Outcome) => boolean): number => outcomes.filter(test).length;
  const isOverdue = ({ plan }: Outcome): boolean =>
    plan.isOverdue ||
    isAbandoned(plan, config, now) ||
    traitsOf(plan.decision).concern === 'overdue' ||
    hasLastingCallFailure(ledger, plan.state);
  return {
    MarkedNodes: countOf(({ plan: { state } }) => state.marks.length > 0 && state.phase !== 'leaving'),
    OverdueNodes: countOf(isOverdue),
    OutageHeldNodes: countOf(({ decision }) => traitsOf(decision).concern === 'outage'),
    FaultyRecords: countOf(({ plan }) => plan.state.unreadable !== undefined),
    PausedGroups: failing + ledger.pauses.length,
    UnattendedPauses: failing + forgotten.length,
  };
}

/** What a whole run did, from the last word on each node. */
export function runMetrics(outcomes: readonly Outcome[]): MetricValues {
  const done = outcomes.filter(({ result }) => result === 'done');
  return { TerminatedNodes: done.filter(({ plan }) => plan.step?.kind === 'terminate').length };
}
