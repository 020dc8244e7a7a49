import { DAY, HOUR, timestamp } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { isForcedByPerson } from '../signals/asked.js';
import { type Closure, closureAt } from './calendar.js';
import type { TurnFacts } from './guard.js';

/** Every node of a group asks the same question, and time zones are slow. */
const answers = new WeakMap<GroupPolicy, { now: number; closure?: Closure }>();

export function closureFor(policy: GroupPolicy, now: number): Closure | undefined {
  if (policy.windows.length === 0 && policy.freezes.length === 0) return undefined;
  if (answers.get(policy)?.now !== now) answers.set(policy, { now, closure: closureAt(policy, now) });
  return answers.get(policy)?.closure;
}

/** AWS's date is near, and the next opening would leave no time for a removal before it. */
function awsComesFirst({ state, config, now }: TurnFacts, { opensAt }: Closure): boolean {
  const latest = Math.min(opensAt.toMillis(), now + DAY) + Math.max(config.health.maintenanceLead ?? 0, HOUR);
  return state.reports.some(({ startsAt }) => startsAt !== undefined && startsAt <= latest);
}

export function outsideWindow(facts: TurnFacts): string | undefined {
  const { state, candidate, now } = facts;
  const closure = closureFor(state.policy, now);
  const isForced = isForcedByPerson(state, candidate.asked.mode);
  if (!closure || isForced || !state.node.ready || state.idle || awsComesFirst(facts, closure)) return undefined;

  const { opensAt, freeze } = closure;
  const cause = freeze ? `is held by a freeze${freeze.reason ? ` (${freeze.reason})` : ''}` : 'is outside its windows';
  const localTime = opensAt.toFormat('ccc HH:mm z', { locale: 'en-US' });
  return `Group ${state.group.name} ${cause}. Removals start again at ${timestamp(opensAt.toMillis())} (${localTime}).`;
}

/** A run can die between recording its call to enter Standby and making it. The window may have closed since. */
export function standbyOutsideWindow(facts: TurnFacts): string | undefined {
  return facts.state.phase === 'awaitingReplacement' && !isStandby(facts.state.machine)
    ? outsideWindow(facts)
    : undefined;
}
