import { hookSeenAt, remedyHasBegun, wasAskedToTerminate, wasEndedByUs } from '../../../shared/lifecycle/life.js';
import { withHookClock, withMarkSeen } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { suggest, suggestMedic } from '../../../shared/names/commands.js';
import { firstHold, type Hold } from '../guards/guards.js';
import { countTaint } from '../guards/tally.js';
import type { NodeFacts, PlanContext } from '../model/context.js';
import type { Asked, Marked, NodePlan } from '../model/node-plan.js';
import { stopped, withoutSlotIfFree } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { isHeldAsUnreadable, isOwn, restsOnReports } from '../model/node-state.js';
import { decide } from '../model/reasons.js';
import { restoreQuarantine } from '../remedies/quarantine.js';
import { outcomeUnknown, releaseIfUnwanted } from '../remedies/release.js';
import { askedOf, REMEDY_PLANNERS } from '../remedies/remedies.js';
import { describeReports } from '../signals/report-status.js';
import { asMarked, markedSince } from './marking.js';

/** A hold can last for days, so the slot goes to another node if it can. */
const held = (state: NodeState, record: RemovalRecord, { decision, keeps }: Hold): NodePlan =>
  stopped(state, keeps === 'slot' ? record : withoutSlotIfFree(state, record), decision);

function untouched(state: NodeState, hold: Hold, now: number, asked?: Asked): NodePlan {
  if (hold.keeps === 'record') return { state, decision: hold.decision, next: state.stored };
  const { marks, group, awaitsDrain } = state;
  const markedAt = marks.length > 0 ? markedSince(state, now) : state.stored.markedAt;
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

function triageOwn(facts: NodeFacts): NodePlan | Marked {
  const { state, config, tally, now } = facts;
  const { node, marks, reports, phase } = state;
  const asked = askedOf(facts);
  const fullHold = firstHold('everything', facts);
  if (fullHold) return untouched(state, fullHold, now, asked);

  const marked = asMarked(state, asked, now);
  // The machine may be shutting down, so it can be neither rebooted nor kept yet.
  if (phase === 'outcomeUnknown' && asked.remedy !== 'replace')
    return { ...outcomeUnknown(state, now), next: marked.next };

  const outageHold = restsOnReports(state) && !remedyHasBegun(state) ? firstHold('reports', facts) : undefined;
  const needsOurTaint = marks.length === 0 && reports.length > 0;
  if (!needsOurTaint) {
    const hold = outageHold ?? firstHold('emptying', facts);
    return hold ? held(state, marked.next, hold) : marked;
  }

  const hold = outageHold ?? firstHold('marking', facts);
  if (hold) return untouched(state, hold, now, asked);
  countTaint(tally, state, asked.mode);
  const message = `Marked for ${marked.next.taint?.value}: ${describeReports(reports)}.`;
  const cancel = suggestMedic(config, 'To cancel', 'unmark', node.name);
  return { state, next: marked.next, decision: decide('Reported', message, cancel), dueAt: now };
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
