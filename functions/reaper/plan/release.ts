import { mayBeInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { type Case, foreignMarks } from './case.js';
import type { NodePlan } from './node-plan.js';
import { type Decision, decide } from './reasons.js';

export const outcomeUnknown = (subject: Case): NodePlan => ({
  subject,
  record: subject.record,
  decision: decide(
    'OutcomeUnknown',
    'A terminate call got no answer. The node stays cordoned for up to 5 minutes, until Auto Scaling shows the outcome.',
  ),
});

type Extras = Pick<NodePlan, 'dismissReports' | 'dropIdleTaint'>;

/** Undoes what we did to a node, and only that. */
function release(subject: Case, now: number, { reason, message }: Decision, extras: Extras = {}): NodePlan {
  if (subject.phase === 'outcomeUnknown') return outcomeUnknown(subject);
  const { record, group, machine } = subject;
  if (!mayBeInOurStandby(subject, now))
    return { ...extras, subject, decision: decide(reason, message), record: after.release(record) };
  return {
    ...extras,
    subject,
    decision: decide(reason, `${message} Leaving Standby makes group ${group?.name} one node larger.`),
    record: after.cancelSurge(record),
    step: machine?.state === 'standby' ? { kind: 'exitStandby' } : undefined,
  };
}

export const releaseIdle = (subject: Case, now: number, cause: string): NodePlan =>
  release(subject, now, decide('IdleReleased', cause), { dropIdleTaint: subject.idle });

/** The release that is due because a mark or a report has gone, if any. */
export function releaseIfUnwanted(subject: Case, now: number): NodePlan | undefined {
  const { record, marks, idle, reports, phase } = subject;
  const isMarked = marks.length > 0 || idle;
  const wasMarked = record.markedAt !== undefined;
  if (!isMarked && record.idle) return releaseIdle(subject, now, 'The node is no longer idle, so it stays.');
  if (!isMarked && (wasMarked || (phase === 'releasing' && reports.length === 0))) {
    const message = 'The mark was taken off: the removal is cancelled and the reports so far are dismissed.';
    return release(subject, now, decide('Unmarked', message), { dismissReports: wasMarked });
  }
  const hasOnlyOurTaint = marks.length > 0 && foreignMarks(subject).length === 0;
  if (reports.length === 0 && (!isMarked || hasOnlyOurTaint))
    return release(subject, now, decide('Recovered', 'No report stands any more, so the node stays.'));
  return undefined;
}
