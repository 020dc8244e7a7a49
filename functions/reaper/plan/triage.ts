import { repelsPods } from '../../../shared/kube/node.js';
import { hookSeenAt, remedyHasBegun, wasAskedToTerminate, wasEndedByUs } from '../../../shared/lifecycle/life.js';
import { withHookClock, withMarkSeen } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { suggest, suggestMedic } from '../../../shared/names/commands.js';
import { isPlanned } from '../../../shared/state/reports.js';
import { firstHold, type Hold } from '../guards/guards.js';
import { countTaint } from '../guards/tally.js';
import type { NodeFacts, PlanContext } from '../model/context.js';
import type { Asked, Marked, NodePlan } from '../model/node-plan.js';
import { stopped, withoutSlotIfServing } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { foreignMarks, isHeldAsUnreadable, isOwn, restsOnReports, unplannedReports } from '../model/node-state.js';
import { decide } from '../model/reasons.js';
import { restoreQuarantine } from '../remedies/quarantine.js';
import { outcomeUnknown, releaseIfUnwanted } from '../remedies/release.js';
import { askedOf, REMEDY_PLANNERS } from '../remedies/remedies.js';
import { describeReports } from '../signals/report-status.js';
import { asMarked, markedSince } from './marking.js';

/** A hold can last for days, so the slot goes to another node if it can. */
const held = (state: NodeState, record: RemovalRecord, { decision, keeps }: Hold): NodePlan =>
  stopped(state, keeps === 'slot' ? record : withoutSlotIfServing(state, record), decision);

function untouched(state: NodeState, hold: Hold, now: number, asked?: Asked): NodePlan {
  if (hold.keeps === 'record') return { state, decision: hold.decision, next: state.stored };
  const { marks, group, awaitsDrain } = state;
  const markedAt = state.stored.markedAt ?? (marks.length > 0 ? markedSince(state, now) : undefined);
  // A remedy that has begun stays on record until it can go on.
  const { mode, remedy } = asked && !remedyHasBegun(state) ? asked : state.stored;
  const seen = { group: group?.name ?? state.stored.group, markedAt, mode, remedy };
  return held(state, withHookClock(withMarkSeen(state.stored, seen), awaitsDrain, now), hold);
}

function planIfLeaving(state: NodeState): NodePlan | undefined {
  const { node, stored, phase, machine } = state;
  const wasAsked = wasAskedToTerminate(state);
  if (phase !== 'leaving' && (machine || !wasAsked)) return undefined;
  const cause = wasAsked && !wasEndedByUs(state) ? 'Our terminate call got no answer, but it worked: ' : '';
  const progress = machine ? 'is already terminating' : 'is terminated';
  const decision = decide('Terminating', `${cause}${node.instanceId} ${progress}; the node goes with it.`);
  return { state, next: stored, decision };
}

/** Auto Scaling has decided to end the instance, so even a pause cannot keep it past the deadline. */
function hookDeadline(state: NodeState, now: number): NodePlan | undefined {
  const { stored, policy, awaitsDrain } = state;
  if (!awaitsDrain || !policy || now - (hookSeenAt(state) ?? now) < policy.drainTimeout) return undefined;
  const decision = decide(
    'HookCompleted',
    'drainTimeout has passed, so Auto Scaling may now end the instance with the pods that remain.',
  );
  return { state, next: stored, decision, step: { kind: 'completeHook' } };
}

function followRemedy(state: NodeState, context: PlanContext): NodePlan | undefined {
  const { stored, phase } = state;
  if (!isOwn(state)) return undefined;
  if (phase !== 'rebooting' && phase !== 'quarantined') return restoreQuarantine({ ...context, state });
  return REMEDY_PLANNERS[stored.remedy ?? 'replace'].follow?.({ ...context, state });
}

/** Puts our taint on. The node's pods are read in the next pass. */
function taintForReports({ state, config, now }: NodeFacts, { next, asked }: Marked): NodePlan {
  const { node, reports } = state;
  const message = `${next.planned ? `Queued for ${asked.mode}` : `Marked for ${next.taint?.value}`}: ${describeReports(reports)}.`;
  const cancel = suggestMedic(config, 'To cancel', 'unmark', node.name);
  return { state, next, decision: decide('Reported', message, cancel), dueAt: now };
}

/** For a node whose reports, if it has any, need no new taint or have been let through by the guards. */
function triageMarked(facts: NodeFacts, hold?: Hold): NodePlan | Marked {
  const { state, now } = facts;
  const marked = asMarked(state, askedOf(facts), now);
  if (state.marks.length === 0 && marked.next.planned) return taintForReports(facts, marked);
  const anyHold = hold ?? firstHold('emptying', facts);
  return anyHold ? held(state, marked.next, anyHold) : marked;
}

function triageOwn(facts: NodeFacts): NodePlan | Marked {
  const { state, tally, now } = facts;
  const { marks, reports, phase } = state;
  const asked = askedOf(facts);
  const fullHold = firstHold('everything', facts);
  if (fullHold) return untouched(state, fullHold, now, asked);
  // The machine may be shutting down, so it can be neither rebooted nor kept yet.
  if (phase === 'outcomeUnknown' && asked.remedy !== 'replace')
    return { ...outcomeUnknown(state, now), next: asMarked(state, asked, now).next };

  const isOpen = marks.length === 0 || !(marks.some(repelsPods) || remedyHasBegun(state));
  const needsOurTaint = isOpen && unplannedReports(state).length > 0;
  const outageHold =
    (needsOurTaint || restsOnReports(state)) && !remedyHasBegun(state) ? firstHold('reports', facts) : undefined;
  if (!needsOurTaint) return triageMarked(facts, outageHold);

  const hold = outageHold ?? firstHold('marking', facts);
  if (!hold) {
    countTaint(tally, state, asked.mode);
    return taintForReports(facts, asMarked(state, asked, now));
  }
  const isByPerson = foreignMarks(state).length > 0;
  const staysQueued = isByPerson || (reports.some(isPlanned) && (marks.length > 0 || !outageHold));
  if (!staysQueued) return untouched(state, hold, now, asked);
  // The node keeps its place in the queue, as if the reports that the guards hold were not there. No roll goes on in an outage.
  const queued = { ...facts, state: { ...state, reports: reports.filter(isPlanned) } };
  return { ...triageMarked(queued, isByPerson ? undefined : outageHold), state };
}

/** Everything that can be decided without looking at the node's pods. */
export function triage(state: NodeState, context: PlanContext): NodePlan | Marked {
  const { node, unreadable } = state;
  const { now } = context;
  if (unreadable && isHeldAsUnreadable(state)) {
    const afresh = suggest('To start afresh', 'kubectl', 'annotate', 'node', node.name, `${unreadable.annotation}-`);
    return {
      state,
      next: state.stored,
      decision: decide('UnreadableRecord', `Cannot go on: ${unreadable.cause}.`, afresh),
    };
  }
  const decided =
    planIfLeaving(state) ??
    hookDeadline(state, now) ??
    followRemedy(state, context) ??
    releaseIfUnwanted(state, context);
  if (decided) return decided;

  const notOurs = firstHold('ownership', { ...context, state });
  // Those guards hold every node that has no group or no policy.
  return notOurs ? untouched(state, notOurs, now) : triageOwn({ ...context, state: state as OwnNode });
}
