// A roll cordons no more nodes than it has slots. A slot moves within one plan, but its last node stays cordoned until
// a write has reopened it, and that write can fail.
import { MINUTE } from '../../../shared/basics/time.js';
import { holdsSlot, isGoing } from '../../../shared/lifecycle/life.js';
import type { Slot } from '../../../shared/state/ledger.js';
import type { Candidate } from '../model/node-plan.js';
import { hasTurnInRoll } from '../model/node-state.js';
import type { GroupState } from './group-state.js';

/** A node that can no longer be written must not stop the roll. */
const REOPENING_PATIENCE = 2 * MINUTE;

/** The nodes of each group's roll that have their turn, by their own records or by this plan. */
export class RollTurns {
  private readonly counts = new Map<GroupState, number>();

  /** Gives whether the candidate may use its slot now. If that begins a turn, the turn is counted. */
  admit({ next }: Candidate, slot: Slot, groupState: GroupState, now: number): boolean {
    if (!next.planned || holdsSlot(next)) return true;
    const { members, entry } = groupState;
    const turns =
      this.counts.get(groupState) ??
      [...members.values()].filter((each) => hasTurnInRoll(each) && !isGoing(each)).length;
    const isAdmitted = turns < entry.limit || now - slot.startedAt >= REOPENING_PATIENCE;
    this.counts.set(groupState, turns + Number(isAdmitted));
    return isAdmitted;
  }
}
