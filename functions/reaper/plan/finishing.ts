// What is added to every node's plan, whichever stage has made it.

import { plain } from '../../../shared/basics/text.js';
import type { Taint } from '../../../shared/kube/node.js';
import { hasAskedForStandby, holdsSlot, isGoing, staysShielded } from '../../../shared/lifecycle/life.js';
import { withConditions, withCordon, withShields } from '../../../shared/lifecycle/notes.js';
import { NO_RECORD } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { parseMarkValue } from '../../../shared/names/mark-value.js';
import type { Marked, NodePlan } from '../model/node-plan.js';
import { appliesRemedy } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { traitsOf } from '../model/reasons.js';
import { dueMaintenance } from '../signals/asked.js';
import { firedConditions } from '../signals/report-status.js';

function warningsAbout({ key, value = '', effect }: Taint): string[] {
  const { mode, remedy } = parseMarkValue(value);
  const isMisspelt = key === BAD_TAINT && !mode && !remedy && !['', 'true', 'false'].includes(value.toLowerCase());
  return [
    ...(effect === 'NoExecute'
      ? ['Warning: the mark is NoExecute, so Kubernetes itself evicts pods past every budget.']
      : []),
    ...(isMisspelt
      ? [`The mark's value "${plain(value, 63)}" is no mode or remedy, so the configured ones apply.`]
      : []),
  ];
}

/** Why the node is not treated quite as its marks ask. */
export function deviationOf({ state: { group }, asked }: Marked): string | undefined {
  const lacksStandby = asked.mode === 'rotate' && !group.provider.hasStandby;
  return (
    asked.replacedBecause ?? (lacksStandby ? `${group.provider.name} has no Standby, so rotate is wait.` : undefined)
  );
}

/** Caveats go before the decision's own sentence, because that may end with a command. */
function withCaveats(plan: NodePlan, deviation: string | undefined): NodePlan {
  const { state, decision, step, caveat } = plan;
  const caveats = [...new Set(state.marks.flatMap(warningsAbout)), deviation, caveat].filter(Boolean);
  const say = (said: Decision): Decision => ({ ...said, message: [...caveats, said.message].join(' ') });
  return { ...plan, decision: say(decision), step: appliesRemedy(step) ? { ...step, done: say(step.done) } : step };
}

/** The annotations that keep autoscalers from removing a node that we hold. An idle node has no job to lose. */
function shieldsFor({ state, next, step, decision }: NodePlan, { provider }: Group): string[] {
  // A PreferNoSchedule mark leaves the node open while its jobs are waited for, and a hold meanwhile changes nothing.
  const isHeld = next.cordon !== undefined || decision.action === 'wait' || staysShielded(next);
  const isInStandby = step?.kind === 'enterStandby' || hasAskedForStandby(next);
  return (isHeld && !next.idle) || isInStandby ? provider.shieldsFor(state.node) : [];
}

const stillWaits = (decision: Decision): boolean =>
  ['wait', 'hold', 'surge'].includes(decision.action) || traitsOf(decision).awaits === 'budget';

export function finishPlan(plan: NodePlan, deviation: string | undefined, now: number): NodePlan {
  const { state, decision } = plan;
  const { node, group, reportStatuses, phase } = state;
  let { next } = plan;
  if (decision.action !== 'release') next = withConditions(next, firedConditions(reportStatuses));
  // A roll cordons no more nodes than it has slots.
  if (next.planned && !holdsSlot(next) && !isGoing(state)) next = withCordon(next, undefined);
  if (group && next !== NO_RECORD && phase !== 'leaving')
    next = withShields(next, node, state.stored, shieldsFor(plan, group));
  const isLate = dueMaintenance(state, now) !== undefined && stillWaits(decision);
  return withCaveats({ ...plan, next, isOverdue: plan.isOverdue || isLate }, deviation);
}
