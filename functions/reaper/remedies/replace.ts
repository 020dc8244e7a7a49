import { formatDuration } from '../../../shared/basics/time.js';
import { timeOutsideGates } from '../../../shared/lifecycle/gates.js';
import { isInOurStandby, mayHaveShrunk, wasAskedToTerminate } from '../../../shared/lifecycle/life.js';
import { DESCRIBE_LAG } from '../../../shared/machines/group.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import type { Candidate } from '../model/node-plan.js';
import { decide } from '../model/reasons.js';
import type { RemedyPlanner, Turn } from './remedy.js';

const WHY_NOT_SHRUNK: Partial<Record<ShrinkRefusal, string>> = {
  scalingIn: 'is already scaling in, so its size is not lowered again',
  minimum: 'is at its minimum size, so it is replaced instead',
  zones: 'would be left with uneven zones, so it is replaced instead',
};

/** A group that is changing its size usually settles within the lag of a Describe, and can then be shrunk. */
function awaitsSettledGroup({ state, next }: Candidate, { shrinkRefusal }: Turn, now: number): boolean {
  const couldShrink = shrinkRefusal === 'unsettled' && !isInOurStandby(state) && !wasAskedToTerminate(state);
  return couldShrink && timeOutsideGates(next, ['beforeRemedy'], next.emptiedAt ?? now, now) < DESCRIBE_LAG;
}

/** What terminating does to the group's size, and the words for it. */
function capacityEffect(
  { state, shrink, mustShrink }: Candidate,
  { shrinkRefusal }: Turn,
): [shrinks: boolean, words: string] {
  const { name, provider } = state.group;
  if (!provider.keepsSize) return [false, `${provider.name} launches a node if pods need room`];
  if (isInOurStandby(state)) return [false, 'its replacement is already there'];
  if (!shrink) return [false, `group ${name} replaces it`];
  // If the earlier call worked, the group has shrunk or launched a replacement. A decrement would cost another machine.
  if (wasAskedToTerminate(state) && !mustShrink)
    return [
      false,
      `group ${name} is not shrunk${mayHaveShrunk(state) ? ' again' : ''}, because an earlier call may have worked`,
    ];
  if (shrinkRefusal)
    return [
      false,
      `group ${name} ${WHY_NOT_SHRUNK[shrinkRefusal] ?? 'is still changing its size, so that is not lowered'}`,
    ];
  return [true, `group ${name} shrinks by one`];
}

export const REPLACE: RemedyPlanner = {
  ending(candidate, turn, now) {
    const {
      group,
      machine: { id },
    } = candidate.state;
    if (awaitsSettledGroup(candidate, turn, now)) {
      const message = `No pod runs here, but group ${group.name} is still changing its size. The node shrinks it once that has settled, and is replaced if that takes over ${formatDuration(DESCRIBE_LAG)}.`;
      return { soon: decide('GroupUnsettled', message) };
    }
    const [shrink, effect] = capacityEffect(candidate, turn);
    return {
      soon: decide('Empty', `No pod runs here. Terminating ${id} after the quiet period; ${effect}.`),
      step: {
        kind: 'terminate',
        shrink,
        mustShrink: candidate.mustShrink,
        rules: candidate.rules,
        done: decide('Terminated', `Terminated ${id}; ${effect}.`),
      },
    };
  },
};
