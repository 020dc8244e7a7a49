import {
  hookSeenAt,
  isPastRecovery,
  standbyAskedAt,
  wasAskedToTerminate,
  wasEndedByUs,
} from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withHookClock, withSighting } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { medicCommand } from '../../../shared/names/commands.js';
import { countTaint } from '../guards/census.js';
import type { NodeFacts, Scene } from '../guards/guard.js';
import { firstHold, type Hold } from '../guards/guards.js';
import { askedOf, REMEDY_PLANNERS } from '../remedies/remedies.js';
import type { Asked } from './asked.js';
import { type Case, isHeldAsUnreadable, isOwn, type OwnCase, restsOnReports } from './case.js';
import { asMarked, markedSince } from './marking.js';
import { type Marked, type NodePlan, stopped } from './node-plan.js';
import { decide } from './reasons.js';
import { outcomeUnknown, releaseIfUnwanted } from './release.js';
import { describeReports } from './signals.js';

/** A hold can last for days, so the slot goes to another node, unless the machine may be out of service already. */
function held(subject: Case, record: RemovalRecord, { decision, keeps }: Hold): NodePlan {
  const needsSlot =
    keeps === 'slot' ||
    standbyAskedAt(subject) !== undefined ||
    wasAskedToTerminate(subject) ||
    isPastRecovery(subject);
  return stopped(subject, needsSlot ? record : after.giveSlotBack(record), decision);
}

function untouched(subject: Case, hold: Hold, now: number, asked?: Asked): NodePlan {
  if (hold.keeps === 'record') return { subject, decision: hold.decision, record: subject.record };
  const { marks, group, awaitsDrain } = subject;
  const markedAt = marks.length > 0 ? markedSince(subject, now) : subject.record.markedAt;
  // A remedy that has begun stays on record until it can go on.
  const { mode, remedy } = asked && !isPastRecovery(subject) ? asked : subject.record;
  const sighting = { group: group?.name ?? subject.record.group, markedAt, mode, remedy };
  return held(subject, withHookClock(withSighting(subject.record, sighting), awaitsDrain, now), hold);
}

function onItsWayOut(subject: Case): NodePlan | undefined {
  const { node, record, phase, machine } = subject;
  const wasAsked = wasAskedToTerminate(subject);
  if (phase !== 'leaving' && (machine || !wasAsked)) return undefined;
  const cause = wasAsked && !wasEndedByUs(subject) ? 'Our terminate call got no answer, but it worked: ' : '';
  const state = machine ? 'is already terminating' : 'is terminated';
  const decision = decide('Terminating', `${cause}${node.instanceId} ${state}; the node goes with it.`);
  return { subject, record, decision };
}

/** Auto Scaling has decided to end the instance, so even a pause cannot keep it past the deadline. */
function hookDeadline(subject: Case, now: number): NodePlan | undefined {
  const { record, policy, awaitsDrain } = subject;
  if (!awaitsDrain || !policy || now - (hookSeenAt(subject) ?? now) < policy.drainTimeout) return undefined;
  const decision = decide(
    'HookCompleted',
    'drainTimeout has passed, so Auto Scaling may now end the instance with the pods that remain.',
  );
  return { subject, record, decision, step: { kind: 'completeHook' } };
}

function followRemedy(subject: Case, scene: Scene): NodePlan | undefined {
  const { record, phase } = subject;
  if (!isOwn(subject) || (phase !== 'rebooting' && phase !== 'quarantined')) return undefined;
  return REMEDY_PLANNERS[record.remedy ?? 'replace'].follow?.({ ...scene, subject });
}

function triageOwn(facts: NodeFacts): NodePlan | Marked {
  const { subject, config, census, now } = facts;
  const { node, marks, reports, phase } = subject;
  const asked = askedOf(facts);
  const handsOff = firstHold('everything', facts);
  if (handsOff) return untouched(subject, handsOff, now, asked);

  const marked = asMarked(subject, asked, now);
  // The machine may be shutting down, so it can be neither rebooted nor kept yet.
  if (phase === 'outcomeUnknown' && asked.remedy !== 'replace')
    return { ...outcomeUnknown(subject), record: marked.record };

  const distrust = restsOnReports(subject) && !isPastRecovery(subject) ? firstHold('reports', facts) : undefined;
  const needsOurTaint = marks.length === 0 && reports.length > 0;
  if (!needsOurTaint) {
    const hold = distrust ?? firstHold('emptying', facts);
    return hold ? held(subject, marked.record, hold) : marked;
  }

  const hold = distrust ?? firstHold('marking', facts);
  if (hold) return untouched(subject, hold, now, asked);
  countTaint(census, subject, asked.mode);
  const message = `Marked for ${marked.record.taint?.value}: ${describeReports(reports)}. To cancel: ${medicCommand(config, 'unmark', node.name)}`;
  return { subject, record: marked.record, decision: decide('Reported', message), dueAt: now };
}

/** Everything that can be decided without looking at the node's pods. */
export function triage(subject: Case, scene: Scene): NodePlan | Marked {
  const { node, unreadable } = subject;
  const { now } = scene;
  if (unreadable && isHeldAsUnreadable(subject)) {
    const message = `Cannot go on: ${unreadable.cause}. To start afresh: kubectl annotate node ${node.name} ${unreadable.annotation}-`;
    return { subject, record: subject.record, decision: decide('UnreadableRecord', message) };
  }
  const settled =
    onItsWayOut(subject) ??
    hookDeadline(subject, now) ??
    followRemedy(subject, scene) ??
    releaseIfUnwanted(subject, now);
  if (settled) return settled;

  const notOurs = firstHold('ownership', { ...scene, subject });
  // Those guards hold every node that has no group or no policy.
  return notOurs ? untouched(subject, notOurs, now) : triageOwn({ ...scene, subject: subject as OwnCase });
}
