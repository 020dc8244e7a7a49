import { isInOurStandby, mayHaveShrunk, wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import type { Candidate } from '../model/node-plan.js';
import { decide } from '../model/reasons.js';
import type { RemedyPlanner, Turn } from './remedy.js';

/** What terminating does to the group's size, and the words for it. */
function capacityEffect({ state, next, shrink }: Candidate, { cannotShrink }: Turn): [shrinks: boolean, words: string] {
  const { name, provider } = state.group;
  if (!provider.keepsSize) return [false, `${provider.name} launches a node if pods need room`];
  if (isInOurStandby(state)) return [false, 'its replacement is already there'];
  if (!shrink) return [false, `group ${name} replaces it`];
  // If the earlier call worked, the group has shrunk or launched a replacement. A decrement would cost another machine.
  if (wasAskedToTerminate(state) && !next.idle)
    return [
      false,
      `group ${name} is not shrunk${mayHaveShrunk(state) ? ' again' : ''}, because an earlier call may have worked`,
    ];
  if (cannotShrink) return [false, `group ${name} ${cannotShrink}`];
  return [true, `group ${name} shrinks by one`];
}

export const REPLACE: RemedyPlanner = {
  ending(candidate, turn) {
    const { id } = candidate.state.machine;
    const [shrink, effect] = capacityEffect(candidate, turn);
    return {
      soon: decide('Empty', `No pod runs here. Terminating ${id} after the quiet period; ${effect}.`),
      step: {
        kind: 'terminate',
        shrink,
        rules: candidate.rules,
        done: decide('Terminated', `Terminated ${id}; ${effect}.`),
      },
    };
  },
};
