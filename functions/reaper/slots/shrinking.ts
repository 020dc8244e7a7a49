import { isGoing, mayBeGoing, mayHaveShrunk } from '../../../shared/lifecycle/life.js';
import { type Group, membersOf } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { wouldUnbalance } from '../../../shared/machines/zones.js';
import type { NodePlan } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import type { GroupState } from './group-state.js';

/** Keeps count, within one plan, of how far each group can still shrink. */
export class Shrinking {
  private readonly planned = new Map<Group, number>();
  /** Machines that a Describe may still show as serving, though they are going. */
  private readonly ending = new Set<Machine>();
  /** Those that this plan takes out of Standby. */
  private readonly returning = new Set<Machine>();

  constructor(groupStates: readonly GroupState[]) {
    for (const { group, members } of groupStates) {
      const unseen = [...members.values()].filter(
        (member) => mayHaveShrunk(member) && mayBeGoing(member) && member.machine.state === 'serving',
      );
      this.planned.set(group, unseen.filter(isGoing).length);
      for (const { machine } of unseen) this.ending.add(machine);
    }
  }

  /** With `prefer` a pool's minimum is spread over several groups, and the pools function keeps to it. */
  minimumOf({ group, pool }: OwnNode): number {
    return Math.max(group.min, pool?.prefer.length === 0 ? (pool.onDemand?.min ?? 0) : 0);
  }

  isAtMinimum(state: OwnNode): boolean {
    return state.group.desired - (this.planned.get(state.group) ?? 0) <= this.minimumOf(state);
  }

  unbalancesZones({ group, machine, idle }: OwnNode): boolean {
    const members = membersOf(group);
    const staying = members.filter((each) => each === machine || !this.ending.has(each));
    const returning = [...this.returning].filter(({ id }) => group.machines.has(id));
    // Launches can fail for days, and an idle node would be kept all that time.
    const launches = idle ? 0 : group.desired - members.length;
    return wouldUnbalance(group, [...staying, ...returning], machine.zone, launches);
  }

  /** Someone has lowered its size, and AWS may have chosen this very machine. A decrement would then cost another. */
  private isScalingIn({ group }: OwnNode): boolean {
    // Machines that we have ended count too: a Describe that still shows them has the size from before.
    return !group.weighted && membersOf(group).length > group.desired;
  }

  /** As the end of a sentence about the group. */
  obstacleFor(state: OwnNode): string | undefined {
    if (this.isScalingIn(state)) return 'is already scaling in, so its size is not lowered again';
    if (this.isAtMinimum(state)) return 'is at its minimum size, so it is replaced instead';
    return this.unbalancesZones(state) ? 'would be left with uneven zones, so it is replaced instead' : undefined;
  }

  noteReturn(machine: Machine): void {
    this.returning.add(machine);
  }

  /** Drains end in any order, so for the zones a machine counts only from its terminate call. */
  note({ group, machine }: OwnNode, { step }: NodePlan): void {
    this.planned.set(group, (this.planned.get(group) ?? 0) + 1);
    if (step?.kind === 'terminate' && step.shrink) this.ending.add(machine);
  }
}
