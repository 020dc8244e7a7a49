// What the history says about a plan.

import { plain } from '../../../shared/basics/text.js';
import { isGoing, quarantinedAt, wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { IDLE_TAINT, INSTANCE_TYPE_LABEL, NOTE_ANNOTATION, PRODUCT } from '../../../shared/names/keys.js';
import { type Cause, type HistoryEntry, shortened } from '../../../shared/state/history.js';
import { isFallible } from '../../../shared/state/reports.js';
import { type Case, foreignMarks, isOwn } from '../plan/case.js';
import type { MachineStep } from '../plan/machine-steps.js';
import type { NodePlan, Step } from '../plan/node-plan.js';

type Outcome = HistoryEntry['outcome'];

const OUTCOMES_OF_STEPS: Partial<Record<Step['kind'], Outcome>> = {
  terminate: 'terminated',
  reboot: 'rebooted',
  quarantine: 'quarantined',
};

function outcomeOf({ subject, step, decision }: NodePlan): Outcome | undefined {
  const { record, urgent, phase } = subject;
  const ofStep = step && OUTCOMES_OF_STEPS[step.kind];
  if (ofStep) return ofStep;
  const isCalledOff = record.markedAt !== undefined && !record.idle && phase !== 'rebooting' && !isGoing(subject);
  if (decision.action === 'release') return isCalledOff ? 'cancelled' : undefined;
  const isLeftToAws = urgent && isOwn(subject) && phase !== 'leaving' && !wasAskedToTerminate(subject);
  return isLeftToAws ? 'interrupted' : undefined;
}

/** A machine ends only once, but it can be marked many times. A mark that flaps keeps its age, and gets a new taint. */
function idOf(instanceId: string, outcome: Outcome, { markedAt, taint }: RemovalRecord): string {
  if (outcome === 'terminated' || outcome === 'interrupted') return instanceId;
  return `${instanceId}/${outcome}/${(outcome === 'cancelled' && taint?.timeAdded) || markedAt}`;
}

const asCause = ({ source, reason, message }: Cause): Cause => ({ source, reason, message });

const causesOfMark = (subject: Case): Cause[] => [
  ...subject.reports.map(asCause),
  ...foreignMarks(subject).map(({ key }) => ({ source: key, reason: 'Marked' })),
  ...(subject.idle ? [{ source: IDLE_TAINT, reason: 'Idle' }] : []),
];

/** Why it was cancelled, then the reports that no longer count. */
function causesOfCancellation({ subject, decision }: NodePlan): Cause[] {
  const { log, weighed, record } = subject;
  const withdrawals = log.reports.filter(({ healthy, time }) => healthy && time >= (record.markedAt ?? 0));
  const silenced = weighed.filter(({ state }) => state !== 'dismissed').map(({ report }) => report);
  return [{ source: PRODUCT, reason: decision.reason }, ...[...withdrawals, ...silenced].map(asCause)];
}

/** The entry for what the plan is about to do, if that belongs in the history. */
export function entryFor(plan: NodePlan, now: number): HistoryEntry | undefined {
  const { subject } = plan;
  const { node, group, reports, marks } = subject;
  const outcome = outcomeOf(plan);
  if (!outcome || !node.instanceId) return undefined;
  const isCancelled = outcome === 'cancelled';
  const isReplaced = outcome === 'terminated' && quarantinedAt(subject) === undefined;
  const record = isCancelled ? subject.record : plan.record;
  const groupName = group?.name ?? record.group;
  return shortened({
    id: idOf(node.instanceId, outcome, record),
    unconfirmed: true,
    suspected: (isReplaced && reports.some(isFallible)) || undefined,
    // A mark that is still on is our own, which goes because its reports have.
    recovered: (isCancelled && marks.length > 0) || undefined,
    node: node.name,
    instanceId: node.instanceId,
    group: groupName && plain(groupName, 255),
    outcome,
    mode: record.mode,
    remedy: record.remedy ?? 'replace',
    causes: isCancelled ? causesOfCancellation(plan) : causesOfMark(subject),
    note: node.annotations[NOTE_ANNOTATION],
    markedAt: Math.min(Math.max(record.markedAt ?? now, node.createdAt), now),
    endedAt: now,
    podsEvicted: record.podsEvicted ?? 0,
    zone: node.zone,
    instanceType: node.labels[INSTANCE_TYPE_LABEL],
    image: subject.machine?.image ?? node.labels['eks.amazonaws.com/nodegroup-image'],
  });
}

/** A machine in our Standby is ended even if its Node has been deleted, and then has only its id for a name. */
export function entryForMachine(step: MachineStep, now: number): HistoryEntry | undefined {
  if (step.kind !== 'endStray') return undefined;
  const { id, zone, image } = step.machine;
  return {
    id,
    unconfirmed: true,
    node: id,
    instanceId: id,
    group: plain(step.group.name, 255),
    outcome: 'terminated',
    remedy: 'replace',
    causes: [{ source: PRODUCT, reason: 'NodeDeleted', message: 'its Node was deleted while it was in Standby' }],
    markedAt: now,
    endedAt: now,
    podsEvicted: 0,
    zone,
    image,
  };
}
