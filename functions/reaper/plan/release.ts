import { DESCRIBE_LAG } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { type Case, foreignMarks } from './case.js';
import type { NodePlan } from './node-plan.js';
import { type NodeReason, verdict } from './reasons.js';

/** Whether a terminate call went out lately and its outcome is not known. */
export const mayBeTerminating = ({ record }: Case, now: number): boolean =>
  record.terminateAskedAt !== undefined && now - record.terminateAskedAt < DESCRIBE_LAG;

export const outcomeUnknown = (subject: Case): NodePlan => ({
  subject,
  record: subject.record,
  verdict: verdict(
    'OutcomeUnknown',
    'A terminate call got no answer. The node stays cordoned for up to 5 minutes, until Auto Scaling shows the outcome.',
  ),
});

/** Undoes what we did to a node, and only that. */
export function release(subject: Case, now: number, reason: NodeReason, cause: string): NodePlan {
  // Uncordoning would let pods land on a machine that may be shutting down.
  if (mayBeTerminating(subject, now)) return outcomeUnknown(subject);
  const { record, group, machine } = subject;
  const { standbyAskedAt } = record;
  const mayBeInStandby = standbyAskedAt !== undefined && (isStandby(machine) || now - standbyAskedAt < DESCRIBE_LAG);
  const standbyNote = mayBeInStandby ? ` Leaving Standby makes group ${group?.name} one node larger.` : '';
  return {
    subject,
    verdict: verdict(reason, `${cause}${standbyNote}`),
    record: mayBeInStandby ? { group: record.group, standbyAskedAt } : undefined,
    dismissReports: reason === 'Unmarked' && record.markedAt !== undefined,
    dropIdleTaint: reason === 'IdleReleased' && subject.idle,
    step: mayBeInStandby && machine?.state === 'standby' ? { kind: 'exitStandby' } : undefined,
  };
}

/** The release that is due because a mark or a report has gone, if any. */
export function releaseIfUnwanted(subject: Case, now: number): NodePlan | undefined {
  const { record, marks, idle, reports } = subject;
  const isMarked = marks.length > 0 || idle;
  if (!isMarked && record.idle)
    return release(subject, now, 'IdleReleased', 'The node is no longer idle, so it stays.');
  const wasCancelled =
    !isMarked && (record.markedAt !== undefined || (record.standbyAskedAt !== undefined && reports.length === 0));
  if (wasCancelled)
    return release(
      subject,
      now,
      'Unmarked',
      'The mark was taken off: the removal is cancelled and the reports so far are dismissed.',
    );
  const hasOnlyOurTaint = marks.length > 0 && foreignMarks(subject).length === 0;
  if (reports.length === 0 && (!isMarked || hasOnlyOurTaint))
    return release(subject, now, 'Recovered', 'No report stands any more, so the node stays.');
  return undefined;
}
