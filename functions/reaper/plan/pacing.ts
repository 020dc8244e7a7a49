import { byText } from '../../../shared/basics/text.js';
import {
  hasBeenDisrupted,
  holdsSlot,
  isInOurStandby,
  quarantinedAt,
  wasAskedToTerminate,
} from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import type { Group } from '../../../shared/machines/group.js';
import { isLeaving, isStandby, type Machine } from '../../../shared/machines/machine.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { TurnFacts } from '../guards/guard.js';
import { firstHold } from '../guards/guards.js';
import type { PlanContext } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import { stopped } from '../model/node-plan.js';
import { isInGroup } from '../model/node-state.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { releaseIdle } from '../remedies/release.js';
import { awaitingRoomFor } from '../slots/evicted-pods.js';
import type { GroupState } from '../slots/group-state.js';
import { Overtaking } from '../slots/overtaking.js';
import { isUnreadyReplacement } from '../slots/replacements.js';
import { Shrinking } from '../slots/shrinking.js';
import { Surplus } from '../slots/surplus.js';
import { advance } from './advance.js';

/** Keeps the ledger small whatever the limits say. */
const MOST_SLOTS = 1000;

/** Machines that are going anyway first, then empty nodes, and the oldest mark. */
const turnOrder = (a: Candidate, b: Candidate): number =>
  Number(b.state.urgent) - Number(a.state.urgent) ||
  Number(b.empty) - Number(a.empty) ||
  a.markedAt - b.markedAt ||
  byText(a.state.node.name, b.state.node.name);

const hasRoom = (used: number, limit: number, mayOvertake: boolean): boolean =>
  used < limit || (mayOvertake && used === limit);

const ALWAYS_ROOM = { groupHasRoom: () => true, clusterHasRoom: true };

/** Removals that the provider began by itself, where those take slots too. */
function othersRemovals({ group, entry }: GroupState): number {
  if (!group.provider.sharesSlots) return 0;
  const hasSlot = ({ id }: Machine): boolean => entry.slots.some(({ instanceId }) => instanceId === id);
  return [...group.machines.values()].filter((machine) => isLeaving(machine) && !hasSlot(machine)).length;
}

/** Hands out slots, in place in each group's entry, and plans the next step of every candidate. */
export class Pacer {
  readonly surplus: Surplus;
  private used = 0;
  private readonly clusterLimit: number;
  private readonly groupStates = new Map<Group, GroupState>();
  private readonly usedByOthers = new Map<Group, number>();
  private readonly passing: Overtaking;
  private readonly shrinking: Shrinking;

  constructor(
    groupStates: readonly GroupState[],
    otherEntries: readonly GroupEntry[],
    private readonly context: PlanContext,
  ) {
    this.clusterLimit = Math.min(context.config.removal.maxInFlightTotal ?? MOST_SLOTS, MOST_SLOTS);
    this.surplus = new Surplus(context.ledger, context.now);
    this.passing = new Overtaking(context.ledger);
    this.shrinking = new Shrinking(groupStates);
    for (const { slots } of otherEntries) this.used += slots.length;
    for (const groupState of groupStates) {
      const others = othersRemovals(groupState);
      this.used += groupState.entry.slots.length + others;
      this.groupStates.set(groupState.group, groupState);
      this.usedByOthers.set(groupState.group, others);
    }
  }

  /** Tells the pacer about a plan that is made. */
  note(plan: NodePlan): void {
    this.passing.note(plan);
    if (plan.step?.kind !== 'exitStandby' || !isInGroup(plan.state)) return;
    this.surplus.add(plan.state.group);
    this.shrinking.noteReturn(plan.state.machine);
  }

  planAll(candidates: readonly Candidate[]): NodePlan[] {
    for (const candidate of candidates) if (this.losesItsTurn(candidate)) this.takeSlotBack(candidate);
    const ranked = candidates.map((candidate) => ({ candidate, rank: this.rank(candidate) }));
    ranked.sort((a, b) => a.rank - b.rank || turnOrder(a.candidate, b.candidate));
    return ranked.map(({ candidate }) => {
      const plan = this.plan(candidate);
      this.note(plan);
      return plan;
    });
  }

  /** Our calls for it keep failing, and it has cost its group nothing so far. */
  private losesItsTurn({ state }: Candidate): boolean {
    return hasLastingCallFailure(this.context.ledger, state) && !hasBeenDisrupted(state);
  }

  /** Removals under way come first, and of those the ones that others may be passing. */
  private rank(candidate: Candidate): number {
    if (this.losesItsTurn(candidate)) return 3;
    if (!holdsSlot(candidate.next)) return 2;
    return this.slotOf(candidate)?.passing ? 1 : 0;
  }

  private plan(candidate: Candidate): NodePlan {
    const { state, next, shrink } = candidate;
    const { context, shrinking } = this;
    // Its group has let go of such a machine already.
    if (state.awaitsDrain || (quarantinedAt(state) !== undefined && isInOurStandby(state)))
      return advance(candidate, {}, context);
    if (next.idle && shrinking.isAtMinimum(state)) {
      const cause = `Group ${state.group.name} is at its minimum of ${shrinking.minimumOf(state)}, so the node stays.`;
      return releaseIdle(state, context.now, cause);
    }

    const held = this.heldSlot(candidate);
    const isSlotless = !held && this.isFailedReplacement(candidate);
    const facts = { ...this.factsFor(candidate), ...(isSlotless && ALWAYS_ROOM) };
    let hold = firstHold('progress', facts);
    if (!held) hold ??= firstHold('starting', facts);
    if (hold && held && !next.idle) return stopped(state, after.takeSlot(next, held.startedAt), hold.decision);
    if (hold) {
      this.takeSlotBack(candidate);
      return stopped(state, after.giveSlotBack(next), hold.decision);
    }

    const slot = isSlotless ? undefined : (held ?? this.open(candidate));
    const cannotShrink = shrink ? shrinking.obstacleFor(state) : undefined;
    // A failed replacement runs no pod, so no other has to come first.
    const plan = advance(isSlotless ? { ...candidate, mode: 'wait' } : candidate, { slot, cannotShrink }, context);
    if (shrink && !cannotShrink && !isInOurStandby(state)) shrinking.note(state, plan);
    const getsNoMachine = shrink || !state.group.provider.keepsSize;
    if (slot && getsNoMachine && !state.urgent && plan.step && 'pods' in plan.step)
      this.changeSlot(candidate, awaitingRoomFor(slot, plan.step.pods));
    return plan;
  }

  /**
   * It goes within the slot that waits for it. If it needed its own, each would wait for the other. And with its own it
   * would count as present, so the old node would be emptied with nothing in its place.
   */
  private isFailedReplacement(candidate: Candidate): boolean {
    return candidate.empty && isUnreadyReplacement(this.groupStateOf(candidate), candidate.state);
  }

  private changeSlot(candidate: Candidate, changed: Slot): void {
    const groupState = this.groupStateOf(candidate);
    const slots = groupState.entry.slots.map((slot) => (slot.instanceId === changed.instanceId ? changed : slot));
    groupState.entry = { ...groupState.entry, slots };
  }

  private groupStateOf({ state }: Candidate): GroupState {
    return this.groupStates.get(state.group) as GroupState;
  }

  private slotOf(candidate: Candidate): Slot | undefined {
    return this.groupStateOf(candidate).entry.slots.find(({ instanceId }) => instanceId === candidate.state.machine.id);
  }

  /** `ownSlots` is 1 to ask whether a node would be given the slot that it has. */
  private factsFor(candidate: Candidate, ownSlots = 0): TurnFacts {
    const { state } = candidate;
    const { entry } = this.groupStateOf(candidate);
    const { clusterLimit, passing, shrinking } = this;
    const usedInGroup = entry.slots.length + (this.usedByOthers.get(state.group) ?? 0);
    return {
      ...this.context,
      state,
      candidate,
      entry,
      groupHasRoom: (limit) => hasRoom(usedInGroup - ownSlots, limit, passing.inGroup(candidate)),
      clusterHasRoom: hasRoom(this.used - ownSlots, clusterLimit, passing.inCluster(candidate)),
      clusterLimit,
      unbalancesZones: candidate.shrink && shrinking.unbalancesZones(state),
    };
  }

  /** A node that was let past loses its slot if, before it has begun, a pod arrives or the other removal moves on. */
  private heldSlot(candidate: Candidate): Slot | undefined {
    const held = this.slotOf(candidate);
    if (!held?.passing) return held;
    const { entry, groupHasRoom, clusterHasRoom } = this.factsFor(candidate, 1);
    const mayStillPass = groupHasRoom(entry.limit) && clusterHasRoom;
    const hasBegun = wasAskedToTerminate(candidate.state) || hasBeenDisrupted(candidate.state);
    if (mayStillPass || hasBegun) return held;
    this.takeSlotBack(candidate);
    return undefined;
  }

  private takeSlotBack(candidate: Candidate): void {
    const [groupState, held] = [this.groupStateOf(candidate), this.slotOf(candidate)];
    if (!held) return;
    groupState.entry = { ...groupState.entry, slots: groupState.entry.slots.filter((slot) => slot !== held) };
    this.used--;
  }

  private takeSurplus({ state, mode }: Candidate): boolean {
    const needsMachine = replacesFirst(mode) && !isStandby(state.machine);
    return needsMachine && !this.shrinking.unbalancesZones(state) && this.surplus.take(state.group);
  }

  private open(candidate: Candidate): Slot {
    const { node, machine, policy, urgent } = candidate.state;
    const { now } = this.context;
    const groupState = this.groupStateOf(candidate);
    const { slots, limit, shortfall, starts } = groupState.entry;
    const isOverLimit = slots.length >= limit || this.used >= this.clusterLimit;
    const slot = {
      instanceId: machine.id,
      startedAt: now,
      uncounted: urgent || candidate.shrink || undefined,
      usesSurplus: this.takeSurplus(candidate) || undefined,
      passing: (isOverLimit && !urgent) || undefined,
    };
    const wasLacking = !node.ready || machine.state !== 'serving';
    groupState.entry = {
      ...groupState.entry,
      slots: [...slots, slot],
      // From here on its own slot answers for an unready node.
      shortfall: Math.max(0, shortfall - Number(wasLacking)),
      starts: policy.maxPerHour === undefined || urgent ? starts : [...starts, now],
    };
    this.used++;
    return slot;
  }
}
