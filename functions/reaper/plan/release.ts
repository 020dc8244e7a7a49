import { isPastRecovery, mayBeInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import type { Group } from '../../../shared/machines/group.js';
import { isStandby, type Machine } from '../../../shared/machines/machine.js';
import { standbyObstacle } from '../../../shared/machines/standby.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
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

type Extras = Pick<NodePlan, 'dismissReports' | 'dropTaints' | 'annotations'>;

const STANDBY_HOLDS = { launchSuspended: 'GroupBusy', maximum: 'GroupAtMaximum', zones: 'ZoneBalance' } as const;

function cannotLeaveStandby(group: Group, machine: Machine): Decision | undefined {
  const obstacle = standbyObstacle(group, machine);
  if (!obstacle) return undefined;
  const message = `The node takes pods again, but its instance stays in Standby, because group ${group.name} ${obstacle.words}. ${obstacle.cure}, or mark the node again.`;
  return decide(STANDBY_HOLDS[obstacle.kind], message);
}

/** Undoes what we did to a node, and only that. */
export function release(subject: Case, now: number, decision: Decision, extras: Extras = {}): NodePlan {
  if (subject.phase === 'outcomeUnknown') return outcomeUnknown(subject);
  const { record, group, machine, phase } = subject;
  if (!group || !machine || !mayBeInOurStandby(subject, now))
    return { ...extras, subject, decision, record: after.release(record) };

  const plan = { ...extras, subject, record: after.releaseInStandby(record) };
  const obstacle = isStandby(machine) ? cannotLeaveStandby(group, machine) : undefined;
  // First the release itself is said, and in the next pass what is left to do.
  if (obstacle) return phase === 'releasing' ? { ...plan, decision: obstacle } : { ...plan, decision, dueAt: now };
  return {
    ...plan,
    decision: decide(decision.reason, `${decision.message} Leaving Standby makes group ${group.name} one node larger.`),
    step: machine.state === 'standby' ? { kind: 'exitStandby' } : undefined,
  };
}

export function releaseIdle(subject: Case, now: number, cause: string): NodePlan {
  const dropTaints = subject.node.taints.filter(({ key }) => key === IDLE_TAINT);
  return release(subject, now, decide('IdleReleased', cause), { dropTaints });
}

/** The release that is due because a mark or a report has gone, if any. */
export function releaseIfUnwanted(subject: Case, now: number): NodePlan | undefined {
  const { record, marks, idle, reports, phase } = subject;
  const isMarked = marks.length > 0 || idle;
  const wasMarked = record.markedAt !== undefined;
  if (!isMarked && record.idle) return releaseIdle(subject, now, 'The node is no longer idle, so it stays.');
  if (!isMarked && phase === 'releasing' && reports.length === 0)
    return release(subject, now, decide('Unmarked', 'The node is back in service.'));
  // A Spot warning may have come after the mark went, and nobody can call it off.
  if (!isMarked && wasMarked && !reports.some(({ signal }) => signal === 'spot')) {
    const message = 'The mark was taken off: the removal is cancelled and the reports so far are dismissed.';
    return release(subject, now, decide('Unmarked', message), { dismissReports: true });
  }
  const hasOnlyOurTaint = marks.length > 0 && foreignMarks(subject).length === 0 && !isPastRecovery(subject);
  if (reports.length === 0 && (!isMarked || hasOnlyOurTaint))
    return release(subject, now, decide('Recovered', 'No report stands any more, so the node stays.'));
  return undefined;
}
