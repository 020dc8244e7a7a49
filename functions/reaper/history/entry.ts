// What the history says about a plan.

import { plain } from '../../../shared/basics/text.js';
import { isGoing, quarantinedAt, slotTakenAt, wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import {
  IDLE_TAINT,
  IMAGE_LABEL,
  INSTANCE_TYPE_LABEL,
  MISSING_NODES_SOURCE,
  NOTE_ANNOTATION,
  PRODUCT,
} from '../../../shared/names/keys.js';
import { type Cause, type HistoryEntry, rollThread, shortened } from '../../../shared/state/history.js';
import { isFallible } from '../../../shared/state/reports.js';
import { rollAnnotation } from '../../../shared/state/roll.js';
import { peek } from '../../../shared/state/stored.js';
import type { NodePlan, Step } from '../model/node-plan.js';
import type { NodeState } from '../model/node-state.js';
import { foreignMarks, isOwn } from '../model/node-state.js';
import type { MachineStep } from '../plan/machine-steps.js';
import { rollTimeOf } from '../signals/planned.js';

type HistoryOutcome = HistoryEntry['outcome'];

const OUTCOMES_OF_STEPS: Partial<Record<Step['kind'], HistoryOutcome>> = {
  terminate: 'terminated',
  reboot: 'rebooted',
  quarantine: 'quarantined',
};

function outcomeOf({ state, step, decision }: NodePlan): HistoryOutcome | undefined {
  const { stored, urgent, phase } = state;
  const ofStep = step && OUTCOMES_OF_STEPS[step.kind];
  if (ofStep) return ofStep;
  const isCalledOff = stored.markedAt !== undefined && !stored.idle && phase !== 'rebooting' && !isGoing(state);
  if (decision.action === 'release') return isCalledOff ? 'cancelled' : undefined;
  const isLeftToAws = urgent && isOwn(state) && phase !== 'leaving' && !wasAskedToTerminate(state);
  return isLeftToAws ? 'interrupted' : undefined;
}

/** A machine ends only once, but it can be marked many times. A mark that flaps keeps its age, and gets a new taint. */
function idOf(instanceId: string, outcome: HistoryOutcome, { markedAt, taint }: RemovalRecord): string {
  if (outcome === 'terminated' || outcome === 'interrupted') return instanceId;
  return `${instanceId}/${outcome}/${(outcome === 'cancelled' && taint?.timeAdded) || markedAt}`;
}

const asCause = ({ source, reason, message }: Cause): Cause => ({ source, reason, message });

const causesOfMark = (state: NodeState): Cause[] => [
  ...state.reports.map(asCause),
  ...foreignMarks(state).map(({ key }) => ({ source: key, reason: 'Marked' })),
  ...(state.idle ? [{ source: IDLE_TAINT, reason: 'Idle' }] : []),
];

/** Why it was cancelled, then the reports that no longer count. */
function causesOfCancellation({ state, decision }: NodePlan): Cause[] {
  const { log, reportStatuses, stored } = state;
  const withdrawals = log.reports.filter(({ healthy, time }) => healthy && time >= (stored.markedAt ?? 0));
  const silenced = reportStatuses.filter(({ state }) => state !== 'dismissed').map(({ report }) => report);
  return [{ source: PRODUCT, reason: decision.reason }, ...[...withdrawals, ...silenced].map(asCause)];
}

/** The entry for what the plan is about to do, if that belongs in the history. */
export function entryFor(plan: NodePlan, now: number): HistoryEntry | undefined {
  const { state } = plan;
  const { node, group, reports, marks } = state;
  const outcome = outcomeOf(plan);
  if (!outcome || !node.instanceId) return undefined;
  const isCancelled = outcome === 'cancelled';
  const isReplaced = outcome === 'terminated' && quarantinedAt(state) === undefined;
  const record = isCancelled ? state.stored : plan.next;
  // A cancelled roll has lost its annotation, but it gave the node's mark its own time.
  const rollTime = rollTimeOf(state) ?? (record.planned === 'roll' ? record.markedAt : undefined);
  const groupName = group?.name ?? record.group;
  return shortened({
    id: idOf(node.instanceId, outcome, record),
    unconfirmed: true,
    suspected: (isReplaced && reports.some(isFallible)) || undefined,
    // A mark that is still on at a cancellation is our own taint, which we take off because its reports are withdrawn.
    recovered: (isCancelled && marks.length > 0 && !record.planned) || undefined,
    thread: rollTime === undefined ? undefined : rollThread(rollTime),
    node: node.name,
    instanceId: node.instanceId,
    group: groupName && plain(groupName, 255),
    outcome,
    mode: record.mode,
    remedy: record.remedy ?? 'replace',
    causes: isCancelled ? causesOfCancellation(plan) : causesOfMark(state),
    note: node.annotations[NOTE_ANNOTATION] ?? peek(rollAnnotation, node)?.reason,
    markedAt: Math.min(Math.max(record.markedAt ?? now, node.createdAt), now),
    startedAt: slotTakenAt(record),
    endedAt: now,
    podsEvicted: record.podsEvicted ?? 0,
    zone: node.zone,
    instanceType: node.labels[INSTANCE_TYPE_LABEL],
    image: state.machine?.image ?? node.labels[IMAGE_LABEL] ?? state.machine?.launchedFrom,
  });
}

const CAUSES_WITHOUT_NODE = {
  NodeDeleted: { source: PRODUCT, message: 'its Node was deleted while it was in Standby' },
  NodeMissing: { source: MISSING_NODES_SOURCE, message: 'it had no Node throughout joinTimeout' },
};

/** A machine with no Node has only its id for a name. */
export function entryForMachine(step: MachineStep, now: number): HistoryEntry | undefined {
  if (step.kind !== 'terminateNodeless') return undefined;
  const { id, zone, launchedFrom, image = launchedFrom } = step.machine;
  return {
    id,
    unconfirmed: true,
    node: id,
    instanceId: id,
    group: plain(step.group.name, 255),
    outcome: 'terminated',
    remedy: 'replace',
    causes: [{ reason: step.cause, ...CAUSES_WITHOUT_NODE[step.cause] }],
    markedAt: now,
    endedAt: now,
    podsEvicted: 0,
    zone,
    image,
  };
}
