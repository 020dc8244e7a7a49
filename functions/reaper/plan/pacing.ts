import { mayLoseSlot } from '../../../shared/lifecycle/impact.js';
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import type { Group } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { sizeRefusal } from '../../../shared/machines/projection.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Slot } from '../../../shared/state/ledger.js';
import type { TurnFacts } from '../guards/guard.js';
import { firstHold } from '../guards/guards.js';
import { outsideWindow } from '../guards/windows.js';
import type { PlanContext } from '../model/context.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import { appliesRemedy, isToShrink, removesPods, stopped } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { decide, withSentence } from '../model/reasons.js';
import { awaitWorkloads } from '../pods/services.js';
import { releaseIdle } from '../remedies/release.js';
import { awaitingRoomFor } from '../slots/evicted-pods.js';
import { Overtaking } from '../slots/overtaking.js';
import { isUnreadyReplacement } from '../slots/replacements.js';
import { RollTurns } from '../slots/roll-turns.js';
import { minimumOf, shrinkRefusalOf, sizeChangeOf } from '../slots/sizes.js';
import type { SlotTable } from '../slots/slot-table.js';
import { Surplus } from '../slots/surplus.js';
import { turnOrder } from '../slots/turn-order.js';
import { advance } from './advance.js';

const hasRoom = (used: number, limit: number, mayOvertake: boolean): boolean => used < limit + Number(mayOvertake);

/**
 * What a slot notes of its replacement. A missing one is no failure for an idle or shrinking node, which is owed none,
 * or for Spot, which may have no capacity. A node that was to shrink its group can still be replaced or quarantined instead.
 */
function replacementNotes(candidate: Candidate, { step }: NodePlan): Partial<Slot> {
  const { state, next } = candidate;
  const isUncounted = (shrinks: boolean): true | undefined => shrinks || state.urgent || next.idle || undefined;
  if (!appliesRemedy(step)) return { uncounted: isUncounted(isToShrink(candidate)) };
  const shrinks = step.kind === 'terminate' && step.shrink;
  return { uncounted: isUncounted(shrinks), shrinks: shrinks || undefined };
}

/** Decides whose turn it is, and plans the next step of every candidate for a slot. */
export class Pacer {
  readonly surplus: Surplus;
  private readonly overtaking: Overtaking;
  private readonly rollTurns = new RollTurns();
  /** By group: nodes that are being emptied to shrink it, and have not reached their terminate call. */
  private readonly shrinksAhead = new Map<Group, number>();

  constructor(
    private readonly slots: SlotTable,
    private readonly context: PlanContext,
  ) {
    this.surplus = new Surplus(context.ledger, context.sizes, context.now);
    this.overtaking = new Overtaking(context.ledger);
  }

  /** Every plan is noted as soon as it is made, because it bears on the plans after it. */
  note(plan: NodePlan): NodePlan {
    this.overtaking.note(plan);
    const [{ group }, change] = [plan.state, sizeChangeOf(plan)];
    if (!group || !change) return plan;
    const { sizes } = this.context;
    // The calls of one plan go out side by side, and any of them can fail.
    const comesLater = sizes.restsOnOtherCalls(group, change);
    if (change.kind === 'exitStandby' && !comesLater) this.surplus.change(group, 1);
    sizes.note(group, change);
    if (!comesLater) return plan;
    const decision = withSentence(plan.decision, 'A node in another zone comes first, so that the zones stay even.');
    return { ...plan, decision, step: undefined };
  }

  planAll(candidates: readonly Candidate[]): NodePlan[] {
    const hasGivenSlotBack = ({ state, next }: Candidate): boolean => holdsSlot(state.stored) && !holdsSlot(next);
    for (const candidate of candidates)
      if (this.losesItsTurn(candidate) || hasGivenSlotBack(candidate)) this.slots.takeBack(candidate.state);
    for (const group of this.slots.groupsWithPlannedSlots()) this.overtaking.notePlanned(group);
    // Removals under way are planned first, so that those behind them know which are stuck.
    const rank = (candidate: Candidate): number =>
      this.losesItsTurn(candidate) ? 2 : Number(!holdsSlot(candidate.next));
    return candidates
      .toSorted((a, b) => rank(a) - rank(b) || turnOrder(a, b))
      .map((candidate) => this.note(this.plan(candidate)));
  }

  /** Our calls for the node keep failing, and its removal has cost nothing so far, so it goes to the end of the queue. */
  private losesItsTurn({ state }: Candidate): boolean {
    return hasLastingCallFailure(this.context.ledger, state) && state.impact === 'none';
  }

  private plan(candidate: Candidate): NodePlan {
    const { state, next } = candidate;
    const { context, slots } = this;
    // The group no longer counts such a machine, so ending it costs the group nothing and needs no slot.
    if (state.awaitsDrain || state.impact === 'replaced') return advance(candidate, {}, context);

    const ownSlot = slots.slotOf(state);
    // A replacement that never turned Ready is removed under the old node's slot. With a slot of its own, the two would
    // deadlock at `maxInFlight: 1`, and at a higher limit it would be taken for a replacement that has arrived.
    // A roll is no sign that the node has failed: the node may just be booting.
    const isFailedReplacement =
      !ownSlot && !next.planned && candidate.empty && isUnreadyReplacement(slots.groupStateOf(state.group), state);
    const facts = this.factsFor(candidate, isFailedReplacement || ownSlot !== undefined);
    const { shrinkRefusal } = facts;
    if (next.idle && shrinkRefusal === 'minimum')
      return releaseIdle(
        state,
        context,
        `Group ${state.group.name} is at its minimum of ${minimumOf(state)}, so the node stays.`,
      );

    // A gate, a failed call or a run that died can come between a slot and its use. The window may have closed since.
    const missedItsWindow = state.stored.excludedAt === undefined && outsideWindow(facts) !== undefined;
    const hasStarted = ownSlot && ((holdsSlot(next) && !missedItsWindow) || state.impact !== 'none');
    const hold = firstHold('progress', facts) ?? (hasStarted ? undefined : firstHold('starting', facts));
    // Other nodes have to shrink their zones first, and they need this slot for that.
    const blocksOthers =
      candidate.mustShrink && candidate.empty && shrinkRefusal === 'zones' && mayLoseSlot(state.impact);
    if (hold && hasStarted && !next.idle && !blocksOthers) {
      const kept = after.takeSlot(next, ownSlot.startedAt);
      // A workload that is not back is what has paused the group, so the node goes on naming it.
      return next.moved ? awaitWorkloads(facts, kept) : stopped(state, kept, hold.decision);
    }
    if (hold) {
      slots.takeBack(state);
      return stopped(state, after.giveSlotBack(next), hold.decision);
    }
    // A failed replacement runs no pod, so no other machine has to come first.
    if (isFailedReplacement) return advance({ ...candidate, mode: 'wait' }, { shrinkRefusal }, context);
    return this.planInSlot(candidate, ownSlot ?? this.giveSlot(candidate), shrinkRefusal);
  }

  private planInSlot(candidate: Candidate, slot: Slot, shrinkRefusal: ShrinkRefusal | undefined): NodePlan {
    const { state, shrink } = candidate;
    const { group } = state;
    const usesSurplus = slot.usesSurplus && this.mayDecrementForStandby(state);
    const plan = this.rollTurns.admit(candidate, slot, this.slots.groupStateOf(group), this.context.now)
      ? advance(candidate, { slot, shrinkRefusal, usesSurplus }, this.context)
      : stopped(
          state,
          candidate.next,
          decide('MaxInFlight', 'The node that had this slot before is uncordoned first.'),
        );
    if (isToShrink(candidate) && !shrinkRefusal && plan.step?.kind !== 'terminate')
      this.shrinksAhead.set(group, (this.shrinksAhead.get(group) ?? 0) + 1);
    if (plan.next.planned) this.overtaking.notePlanned(group);
    const getsNoMachine = shrink || !group.provider.keepsSize;
    const podsNeedingRoom = getsNoMachine && !state.urgent && removesPods(plan.step) ? plan.step.pods : [];
    this.slots.change(state, {
      ...awaitingRoomFor(slot, podsNeedingRoom),
      ...replacementNotes(candidate, plan),
      workloads: plan.next.moved,
      planned: plan.next.planned && true,
    });
    return plan;
  }

  private factsFor(candidate: Candidate, needsNoSlot: boolean): TurnFacts {
    const { state } = candidate;
    const { context, slots, overtaking } = this;
    const ahead = this.shrinksAhead.get(state.group) ?? 0;
    return {
      ...context,
      state,
      candidate,
      entry: slots.groupStateOf(state.group).entry,
      members: slots.groupStateOf(state.group).members,
      slot: slots.slotOf(state),
      groupHasRoom: (limit) => needsNoSlot || hasRoom(slots.usedIn(state.group), limit, overtaking.inGroup(candidate)),
      clusterHasRoom: needsNoSlot || hasRoom(slots.usedInCluster, slots.clusterLimit, overtaking.inCluster(candidate)),
      clusterLimit: slots.clusterLimit,
      shrinkRefusal: candidate.shrink ? shrinkRefusalOf(candidate, context.sizes, ahead) : undefined,
    };
  }

  private mayDecrementForStandby({ group, machine }: OwnNode): boolean {
    return !sizeRefusal(this.context.sizes.of(group), { kind: 'enterStandby', machine, decrement: true });
  }

  private giveSlot(candidate: Candidate): Slot {
    const { state, mode } = candidate;
    const needsMachine = replacesFirst(mode) && !isStandby(state.machine);
    const usesSurplus = needsMachine && this.surplus.countIn(state.group) > 0 && this.mayDecrementForStandby(state);
    if (usesSurplus) this.surplus.change(state.group, -1);
    return this.slots.give(state, usesSurplus, this.context.now);
  }
}
