import type { MetricValues } from '../../../shared/names/metrics.js';
import { FORGOTTEN_PAUSE } from '../../../shared/names/metrics.js';
import { endOfPause } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { isFailing } from '../../../shared/state/ledger.js';
import type { Outcome } from '../model/outcome.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';

/** How the cluster stands after a pass. */
export function standingMetrics(
  outcomes: readonly Outcome[],
  ledger: Ledger,
  { controls, now }: Snapshot,
): MetricValues {
  const failing = Object.values(ledger.groups).filter(isFailing).length;
  const forgotten = ledger.pauses.filter((pause) => !endOfPause(controls, pause) && now - pause.at > FORGOTTEN_PAUSE);
  const countOf = (test: (outcome: Outcome) => boolean): number => outcomes.filter(test).length;
  const isOverdue = ({ plan }: Outcome): boolean =>
    plan.isOverdue || traitsOf(plan.decision).concern === 'overdue' || hasLastingCallFailure(ledger, plan.state);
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
