import { mayBeInOurStandby, remedyHasBegun } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withCordon } from '../../../shared/lifecycle/notes.js';
import type { Group } from '../../../shared/machines/group.js';
import { isStandby, type Machine } from '../../../shared/machines/machine.js';
import type { SizeRefusal } from '../../../shared/machines/projection.js';
import { standbyObstacle } from '../../../shared/machines/standby.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { PlanContext } from '../model/context.js';
import type { GroupSizes } from '../model/group-sizes.js';
import type { NodePlan } from '../model/node-plan.js';
import type { NodeState } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';
import type { Decision, NodeReason } from '../model/reasons.js';
import { decide, withSentence } from '../model/reasons.js';

export const outcomeUnknown = (state: NodeState, now: number): NodePlan => ({
  state,
  next: withCordon(state.stored, cordonOf(state.node, state.stored.cordon, now)),
  decision: decide(
    'OutcomeUnknown',
    'A terminate call got no answer. The node stays cordoned for up to 5 minutes, until Auto Scaling shows the outcome.',
  ),
});

type Extras = Pick<NodePlan, 'dismissReports' | 'dropTaints' | 'annotations'>;

const STANDBY_HOLDS: Partial<Record<SizeRefusal, NodeReason>> = {
  launchSuspended: 'GroupBusy',
  maximum: 'GroupAtMaximum',
  zones: 'ZoneBalance',
};

function cannotLeaveStandby(group: Group, machine: Machine, sizes: GroupSizes): Decision | undefined {
  const obstacle = standbyObstacle(sizes.ignoring(group, machine), machine);
  if (!obstacle) return undefined;
  const message = `The node takes pods again, but its instance stays in Standby, because group ${group.name} ${obstacle.words}. ${obstacle.cure}, or mark the node again.`;
  return decide(STANDBY_HOLDS[obstacle.kind] ?? 'GroupUnsettled', message);
}

/** Undoes what we did to a node, and only that. */
export function release(
  state: NodeState,
  { sizes, now }: PlanContext,
  decision: Decision,
  extras: Extras = {},
): NodePlan {
  if (state.phase === 'outcomeUnknown') return outcomeUnknown(state, now);
  const { stored, group, machine, phase } = state;
  if (!group || !machine || !mayBeInOurStandby(state, now))
    return { ...extras, state, decision, next: after.release(stored) };

  const plan = { ...extras, state, next: after.releaseInStandby(stored) };
  const obstacle = isStandby(machine) ? cannotLeaveStandby(group, machine, sizes) : undefined;
  // First the release itself is said, and in the next pass what is left to do.
  if (obstacle) return phase === 'releasing' ? { ...plan, decision: obstacle } : { ...plan, decision, dueAt: now };
  return {
    ...plan,
    decision: withSentence(decision, `Leaving Standby makes group ${group.name} one node larger.`),
    step: machine.state === 'standby' ? { kind: 'exitStandby' } : undefined,
  };
}

export function releaseIdle(state: NodeState, context: PlanContext, cause: string): NodePlan {
  const dropTaints = state.node.taints.filter(({ key }) => key === IDLE_TAINT);
  return release(state, context, decide('IdleReleased', cause), { dropTaints });
}

/** The release that is due because a mark or a report has gone, if any. */
export function releaseIfUnwanted(state: NodeState, context: PlanContext): NodePlan | undefined {
  const { stored, marks, idle, reports, phase } = state;
  const isMarked = marks.length > 0 || idle;
  // The idle taint does not stand in for a mark that was taken off.
  const lostItsMark = marks.length === 0 && stored.markedAt !== undefined && !stored.idle;
  if (!isMarked && stored.idle) return releaseIdle(state, context, 'The node is no longer idle, so it stays.');
  if (!isMarked && phase === 'releasing' && reports.length === 0)
    return release(state, context, decide('Unmarked', 'The node is back in service.'));
  // A Spot warning may have come after the mark went, and nobody can call it off.
  if (lostItsMark && !reports.some(({ signal }) => signal === 'spot')) {
    const message = 'The mark was taken off: the removal is cancelled and the reports so far are dismissed.';
    return release(state, context, decide('Unmarked', message), { dismissReports: true });
  }
  const hasOnlyOurTaint = marks.length > 0 && foreignMarks(state).length === 0 && !remedyHasBegun(state);
  // Whether `maxAge` still applies depends on the pool, which a failed read can hide.
  const mayHaveAged = stored.planned === 'maxAge' && state.group !== undefined && !state.policy;
  if (reports.length === 0 && !mayHaveAged && (!isMarked || hasOnlyOurTaint))
    return release(
      state,
      context,
      decide(
        'Recovered',
        stored.planned ? 'Its roll is cancelled, so the node stays.' : 'No report stands any more, so the node stays.',
      ),
    );
  return undefined;
}
