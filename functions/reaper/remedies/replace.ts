import { isInOurStandby, mayHaveShrunk, wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import type { Candidate } from '../plan/node-plan.js';
import { decide } from '../plan/reasons.js';
import type { RemedyPlanner, Turn } from './remedy.js';

/** What terminating does to the group's size, and the words for it. */
function capacityEffect(
  { subject, record, shrink }: Candidate,
  { cannotShrink }: Turn,
): [shrinks: boolean, words: string] {
  const { name, provider } = subject.group;
  if (!provider.keepsSize) return [false, `${provider.name} launches a node if pods need room`];
  if (isInOurStandby(subject)) return [false, 'its replacement is already there'];
  if (!shrink) return [false, `group ${name} replaces it`];
  // That call has either shrunk the group, or made it launch a machine that a decrement would make one too many.
  if (wasAskedToTerminate(subject) && !record.idle)
    return [
      false,
      `group ${name} is not shrunk${mayHaveShrunk(subject) ? ' again' : ''}, because an earlier call may have worked`,
    ];
  if (cannotShrink) return [false, `group ${name} ${cannotShrink}`];
  return [true, `group ${name} shrinks by one`];
}

export const REPLACE: RemedyPlanner = {
  ending(candidate, turn) {
    const { id } = candidate.subject.machine;
    const [shrink, effect] = capacityEffect(candidate, turn);
    return {
      soon: decide('Empty', `No pod runs here. Terminating ${id} after the quiet period; ${effect}.`),
      step: {
        kind: 'terminate',
        shrink,
        terms: candidate.terms,
        done: decide('Terminated', `Terminated ${id}; ${effect}.`),
      },
    };
  },
};
