// What is added to every node's plan, whichever stage has made it.

import { plain } from '../../../shared/basics/text.js';
import type { Taint } from '../../../shared/kube/node.js';
import { looksIdle, staysShielded } from '../../../shared/lifecycle/life.js';
import { withConditions, withShields } from '../../../shared/lifecycle/notes.js';
import { NO_RECORD } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import { BAD_TAINT, SCALE_DOWN_DISABLED } from '../../../shared/names/keys.js';
import { parseMarkValue } from '../../../shared/names/mark-value.js';
import { dueMaintenance } from './asked.js';
import type { Marked, NodePlan } from './node-plan.js';
import { type Decision, traitsOf } from './reasons.js';
import { firedConditions } from './signals.js';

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
export function departureFrom({ subject: { group }, asked }: Marked): string | undefined {
  const lacksStandby = asked.mode === 'rotate' && !group.provider.hasStandby;
  return (
    asked.replacedBecause ?? (lacksStandby ? `${group.provider.name} has no Standby, so rotate is wait.` : undefined)
  );
}

/** They come first, because a sentence may end with a command. */
function withCaveats(plan: NodePlan, departure: string | undefined): NodePlan {
  const { subject, decision, step, caveat } = plan;
  const caveats = [...new Set(subject.marks.flatMap(warningsAbout)), departure, caveat].filter(Boolean);
  const say = (said: Decision): Decision => ({ ...said, message: [...caveats, said.message].join(' ') });
  return { ...plan, decision: say(decision), step: step && 'done' in step ? { ...step, done: say(step.done) } : step };
}

/** The annotations that keep other tools from removing a node that we hold. */
function shieldsFor({ subject, record, step, decision }: NodePlan, { provider }: Group): string[] {
  // A PreferNoSchedule mark leaves the node open while its jobs are waited for, and a hold meanwhile changes nothing.
  const isHeld = record.cordon !== undefined || decision.action === 'wait' || staysShielded(record);
  const willLookIdle = step !== undefined && ['enterStandby', 'reboot', 'quarantine'].includes(step.kind);
  return [
    ...(isHeld ? provider.shieldsFor(subject.node) : []),
    ...(willLookIdle || looksIdle(record) ? [SCALE_DOWN_DISABLED] : []),
  ];
}

const stillWaits = (decision: Decision): boolean =>
  ['wait', 'hold', 'surge'].includes(decision.action) || traitsOf(decision).awaits === 'budget';

export function finishPlan(plan: NodePlan, departure: string | undefined, now: number): NodePlan {
  const { subject, decision } = plan;
  const { node, group, weighed, phase } = subject;
  let { record } = plan;
  if (decision.action !== 'release') record = withConditions(record, firedConditions(weighed));
  if (group && record !== NO_RECORD && phase !== 'leaving')
    record = withShields(record, node, subject.record, shieldsFor(plan, group));
  const isLate = dueMaintenance(subject, now) !== undefined && stillWaits(decision);
  return withCaveats({ ...plan, record, isOverdue: plan.isOverdue || isLate }, departure);
}
