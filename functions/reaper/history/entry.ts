// What the history says about one node's plan.
import { plain } from '../../../shared/basics/text.js';
import { wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import { IDLE_TAINT, NOTE_ANNOTATION, PRODUCT } from '../../../shared/names/keys.js';
import { type Cause, type HistoryEntry, shortened } from '../../../shared/state/history.js';
import { isFallible } from '../../../shared/state/reports.js';
import { type Case, foreignMarks } from '../plan/case.js';
import type { NodePlan } from '../plan/node-plan.js';

type Outcome = HistoryEntry['outcome'];

function outcomeOf({ subject, step, decision }: NodePlan): Outcome | undefined {
  const { record, urgent } = subject;
  if (step?.kind === 'terminate') return 'terminated';
  if (decision.action === 'release') return record.markedAt === undefined || record.idle ? undefined : 'cancelled';
  return urgent && decision.action !== 'skip' && !wasAskedToTerminate(subject) ? 'interrupted' : undefined;
}

/** A machine ends only once, but it can be marked many times. */
function idOf({ node, record }: Case, outcome: Outcome): string {
  if (outcome === 'terminated' || outcome === 'interrupted') return `${node.instanceId}`;
  return `${node.instanceId}/${outcome}/${record.taint?.timeAdded ?? record.markedAt}`;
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
  const record = isCancelled ? subject.record : plan.record;
  const groupName = group?.name ?? record.group;
  return shortened({
    id: idOf(subject, outcome),
    unconfirmed: true,
    suspected: (outcome === 'terminated' && reports.some(isFallible)) || undefined,
    // A mark that is still on is our own, which goes because its reports have.
    recovered: (isCancelled && marks.length > 0) || undefined,
    node: node.name,
    instanceId: node.instanceId,
    group: groupName && plain(groupName, 255),
    outcome,
    mode: record.mode,
    remedy: 'replace',
    causes: isCancelled ? causesOfCancellation(plan) : causesOfMark(subject),
    note: node.annotations[NOTE_ANNOTATION],
    markedAt: Math.min(Math.max(record.markedAt ?? now, node.createdAt), now),
    endedAt: now,
    podsEvicted: 0,
    zone: node.zone,
    instanceType: node.labels['node.kubernetes.io/instance-type'],
    image: node.labels['eks.amazonaws.com/nodegroup-image'],
  });
}
