import type { Config } from '../../../shared/config/schema.js';
import { DESCRIBE_LAG } from '../../../shared/machines/group.js';
import { isLeaving } from '../../../shared/machines/machine.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import type { RemovalRecord } from '../../../shared/state/removal.js';

import type { Snapshot } from '../snapshot.js';
import { awaitsOurHook, type Case, foreignMarks, type GroupCase, inGroup } from './case.js';
import { handsOff, neverOurs, notInCluster } from './eligibility.js';
import { type MarkedRecord, markedRecord, markedSince } from './marking.js';
import type { NodePlan } from './node-plan.js';
import type { ReportGuard } from './outage.js';
import { type Verdict, verdict } from './reasons.js';
import { releaseIfUnwanted } from './release.js';
import { describeReports } from './signals.js';

/** A node that is ours, marked and not held, so its pods decide what happens next. */
export interface Marked {
  subject: GroupCase;
  record: MarkedRecord;
}

/** The drain's deadline must not run out while something else stops the drain. */
export const stopped = (subject: Case, record: RemovalRecord, why: Verdict): NodePlan => ({
  subject,
  verdict: why,
  record: { ...record, drainingSince: undefined },
});

/** Only notes that the node is marked, so that taking the mark off can be told from never having had one. */
function untouched(subject: Case, now: number, why: Verdict): NodePlan {
  const { record, marks, group } = subject;
  const markedAt = marks.length > 0 ? markedSince(subject, now) : record.markedAt;
  const keepsSlot =
    why.reason === 'Paused' || record.standbyAskedAt !== undefined || record.terminateAskedAt !== undefined;
  const startedAt = keepsSlot ? record.startedAt : undefined;
  return stopped(subject, { ...record, group: group?.name ?? record.group, markedAt, startedAt }, why);
}

function onItsWayOut(subject: Case, now: number): NodePlan | undefined {
  const { node, record, machine } = subject;
  // An accepted call can still fail later; if the instance outlives the lag, it is asked again.
  const justTerminated =
    record.terminatedAt !== undefined && (machine === undefined || now - record.terminatedAt < DESCRIBE_LAG);
  const leavesByItself = isLeaving(machine) && (!awaitsOurHook(subject) || record.hookCompletedAt !== undefined);
  if (!justTerminated && !leavesByItself) return undefined;
  return {
    subject,
    record,
    verdict: verdict('Terminating', `${node.instanceId} is already terminating; the node goes with it.`),
  };
}

/** Auto Scaling has decided to end the instance, so even a pause cannot keep it past the deadline. */
function hookDeadline(subject: Case, now: number): NodePlan | undefined {
  const { record, policy } = subject;
  if (!awaitsOurHook(subject) || now - (record.hookSeenAt ?? now) < policy.drainTimeout) return undefined;
  const why = verdict(
    'HookCompleted',
    'drainTimeout has passed, so Auto Scaling may now end the instance with the pods that remain.',
  );
  return { subject, record, verdict: why, step: { kind: 'completeHook' } };
}

/** Everything that can be decided without looking at the node's pods. */
export function triage(
  subject: Case,
  { now, ledger }: Snapshot,
  config: Config,
  guard: ReportGuard,
): NodePlan | Marked {
  const { node, marks, reports, urgent, unreadable } = subject;
  if (unreadable) {
    return {
      subject,
      record: undefined,
      verdict: verdict('UnreadableRecord', `Cannot go on: ${unreadable}. Removing the annotation starts afresh.`),
    };
  }
  const settled = onItsWayOut(subject, now) ?? hookDeadline(subject, now) ?? releaseIfUnwanted(subject, now);
  if (settled) return settled;

  const skip = neverOurs(subject);
  if (skip || !inGroup(subject)) return untouched(subject, now, skip ?? notInCluster(subject));

  const record = { ...markedRecord(subject, config.health, now), terminatedAt: undefined };
  const hold = handsOff(subject, ledger);
  if (hold) {
    const plan = untouched(subject, now, hold);
    return { ...plan, record: { ...plan.record, hookSeenAt: record.hookSeenAt } };
  }

  const restsOnReports = reports.length > 0 && !urgent && foreignMarks(subject).length === 0;
  const outage = restsOnReports ? guard.outage(subject) : undefined;
  if (marks.length > 0 || reports.length === 0) return outage ? stopped(subject, record, outage) : { subject, record };

  const refusal = outage ?? (urgent ? undefined : guard.reserveTaint(subject));
  if (refusal) return untouched(subject, now, refusal);
  const message = `Marked for ${record.mode}: ${describeReports(reports)}. To cancel: kubectl taint node ${node.name} ${BAD_TAINT}-`;
  return { subject, record, verdict: verdict('Reported', message), dueAt: now };
}
