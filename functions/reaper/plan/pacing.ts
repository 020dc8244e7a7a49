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
import type { Scene, TurnFacts } from '../guards/guard.js';
import { firstHold } from '../guards/guards.js';
import { advance } from './advance.js';
import { isInGroup } from './case.js';
import { awaitingRoomFor } from './evicted.js';
import { type Candidate, type NodePlan, stopped } from './node-plan.js';
import { hasLastingSetback } from './outcome.js';
import { Passing } from './passing.js';
import { releaseIdle } from './release.js';
import { Shrinking } from './shrinking.js';
import { type GroupCase, isUnreadyReplacement } from './slots.js';
import { Surplus } from './surplus.js';

/** Keeps the ledger small whatever the limits say. */
const MOST_SLOTS = 1000;

/** Machines that are going anyway first, then empty nodes, and the oldest mark. */
const turnOrder = (a: Candidate, b: Candidate): number =>
  Number(b.subject.urgent) - Number(a.subject.urgent) ||
  Number(b.empty) - Number(a.empty) ||
  a.markedAt - b.markedAt ||
  byText(a.subject.node.name, b.subject.node.name);

const hasRoom = (used: number, limit: number, mayPass: boolean): boolean => used < limit || (mayPass && used === limit);

const ALWAYS_ROOM = { groupHasRoom: () => true, clusterHasRoom: true };

/** Removals that the provider began by itself, where those take slots too. */
function othersRemovals({ group, entry }: GroupCase): number {
  if (!group.provider.sharesSlots) return 0;
  const hasSlot = ({ id }: Machine): boolean => entry.slots.some(({ instanceId }) => instanceId === id);
  return [...group.machines.values()].filter((machine) => isLeaving(machine) && !hasSlot(machine)).length;
}

/** Hands out slots, in place in each group's entry, and plans the next step of every candidate. */
export class Pacer {
  readonly surplus: Surplus;
  private used = 0;
  private readonly clusterLimit: number;
  private readonly groupCases = new Map<Group, GroupCase>();
  private readonly usedByOthers = new Map<Group, number>();
  private readonly passing: Passing;
  private readonly shrinking: Shrinking;

  constructor(
    groupCases: readonly GroupCase[],
    otherEntries: readonly GroupEntry[],
    private readonly scene: Scene,
  ) {
    this.clusterLimit = Math.min(scene.config.removal.maxInFlightTotal ?? MOST_SLOTS, MOST_SLOTS);
    this.surplus = new Surplus(scene.ledger, scene.now);
    this.passing = new Passing(scene.ledger);
    this.shrinking = new Shrinking(groupCases);
    for (const { slots } of otherEntries) this.used += slots.length;
    for (const groupCase of groupCases) {
      const others = othersRemovals(groupCase);
      this.used += groupCase.entry.slots.length + others;
      this.groupCases.set(groupCase.group, groupCase);
      this.usedByOthers.set(groupCase.group, others);
    }
  }

  /** Tells the pacer about a plan that is made. */
  notice(plan: NodePlan): void {
    this.passing.notice(plan);
    if (plan.step?.kind !== 'exitStandby' || !isInGroup(plan.subject)) return;
    this.surplus.add(plan.subject.group);
    this.shrinking.noteReturn(plan.subject.machine);
  }

  planAll(candidates: readonly Candidate[]): NodePlan[] {
    for (const candidate of candidates) if (this.stepsAside(candidate)) this.takeSlotBack(candidate);
    const ranked = candidates.map((candidate) => ({ candidate, rank: this.rank(candidate) }));
    ranked.sort((a, b) => a.rank - b.rank || turnOrder(a.candidate, b.candidate));
    return ranked.map(({ candidate }) => {
      const plan = this.plan(candidate);
      this.notice(plan);
      return plan;
    });
  }

  /** Our calls for it keep failing, and it has cost its group nothing so far. */
  private stepsAside({ subject }: Candidate): boolean {
    return hasLastingSetback(this.scene.ledger, subject) && !hasBeenDisrupted(subject);
  }

  /** Removals under way come first, and of those the ones that others may be passing. */
  private rank(candidate: Candidate): number {
    if (this.stepsAside(candidate)) return 3;
    if (!holdsSlot(candidate.record)) return 2;
    return this.slotOf(candidate)?.passing ? 1 : 0;
  }

  private plan(candidate: Candidate): NodePlan {
    const { subject, record, shrink } = candidate;
    const { scene, shrinking } = this;
    // Its group has let go of such a machine already.
    if (subject.awaitsDrain || (quarantinedAt(subject) !== undefined && isInOurStandby(subject)))
      return advance(candidate, {}, scene);
    if (record.idle && shrinking.isAtMinimum(subject)) {
      const cause = `Group ${subject.group.name} is at its minimum of ${shrinking.minimumOf(subject)}, so the node stays.`;
      return releaseIdle(subject, scene.now, cause);
    }

    const held = this.heldSlot(candidate);
    const isSlotless = !held && this.isFailedReplacement(candidate);
    const facts = { ...this.factsFor(candidate), ...(isSlotless && ALWAYS_ROOM) };
    let hold = firstHold('progress', facts);
    if (!held) hold ??= firstHold('starting', facts);
    if (hold && held && !record.idle) return stopped(subject, after.takeSlot(record, held.startedAt), hold.decision);
    if (hold) {
      this.takeSlotBack(candidate);
      return stopped(subject, after.giveSlotBack(record), hold.decision);
    }

    const slot = isSlotless ? undefined : (held ?? this.open(candidate));
    const cannotShrink = shrink ? shrinking.obstacleFor(subject) : undefined;
    // A failed replacement runs no pod, so no other has to come first.
    const plan = advance(isSlotless ? { ...candidate, mode: 'wait' } : candidate, { slot, cannotShrink }, scene);
    if (shrink && !cannotShrink && !isInOurStandby(subject)) shrinking.note(subject, plan);
    const getsNoMachine = shrink || !subject.group.provider.keepsSize;
    if (slot && getsNoMachine && !subject.urgent && plan.step && 'pods' in plan.step)
      this.changeSlot(candidate, awaitingRoomFor(slot, plan.step.pods));
    return plan;
  }

  /**
   * It goes within the slot that waits for it. If it needed its own, each would wait for the other. And with its own it
   * would count as present, so the old node would be emptied with nothing in its place.
   */
  private isFailedReplacement(candidate: Candidate): boolean {
    return candidate.empty && isUnreadyReplacement(this.groupCaseOf(candidate), candidate.subject);
  }

  private changeSlot(candidate: Candidate, changed: Slot): void {
    const groupCase = this.groupCaseOf(candidate);
    const slots = groupCase.entry.slots.map((slot) => (slot.instanceId === changed.instanceId ? changed : slot));
    groupCase.entry = { ...groupCase.entry, slots };
  }

  private groupCaseOf({ subject }: Candidate): GroupCase {
    return this.groupCases.get(subject.group) as GroupCase;
  }

  private slotOf(candidate: Candidate): Slot | undefined {
    return this.groupCaseOf(candidate).entry.slots.find(
      ({ instanceId }) => instanceId === candidate.subject.machine.id,
    );
  }

  /** `ownSlots` is 1 to ask whether a node would be given the slot that it has. */
  private factsFor(candidate: Candidate, ownSlots = 0): TurnFacts {
    const { subject } = candidate;
    const { entry } = this.groupCaseOf(candidate);
    const { clusterLimit, passing, shrinking } = this;
    const usedInGroup = entry.slots.length + (this.usedByOthers.get(subject.group) ?? 0);
    return {
      ...this.scene,
      subject,
      candidate,
      entry,
      groupHasRoom: (limit) => hasRoom(usedInGroup - ownSlots, limit, passing.inGroup(candidate)),
      clusterHasRoom: hasRoom(this.used - ownSlots, clusterLimit, passing.inCluster(candidate)),
      clusterLimit,
      unbalancesZones: candidate.shrink && shrinking.unbalancesZones(subject),
    };
  }

  /** A node that was let past loses its slot if, before it has begun, a pod arrives or the other removal moves on. */
  private heldSlot(candidate: Candidate): Slot | undefined {
    const held = this.slotOf(candidate);
    if (!held?.passing) return held;
    const { entry, groupHasRoom, clusterHasRoom } = this.factsFor(candidate, 1);
    const mayStillPass = groupHasRoom(entry.limit) && clusterHasRoom;
    const hasBegun = wasAskedToTerminate(candidate.subject) || hasBeenDisrupted(candidate.subject);
    if (mayStillPass || hasBegun) return held;
    this.takeSlotBack(candidate);
    return undefined;
  }

  private takeSlotBack(candidate: Candidate): void {
    const [groupCase, held] = [this.groupCaseOf(candidate), this.slotOf(candidate)];
    if (!held) return;
    groupCase.entry = { ...groupCase.entry, slots: groupCase.entry.slots.filter((slot) => slot !== held) };
    this.used--;
  }

  private takeSurplus({ subject, mode }: Candidate): boolean {
    const needsMachine = replacesFirst(mode) && !isStandby(subject.machine);
    return needsMachine && !this.shrinking.unbalancesZones(subject) && this.surplus.take(subject.group);
  }

  private open(candidate: Candidate): Slot {
    const { node, machine, policy, urgent } = candidate.subject;
    const { now } = this.scene;
    const groupCase = this.groupCaseOf(candidate);
    const { slots, limit, shortfall, starts } = groupCase.entry;
    const isOverLimit = slots.length >= limit || this.used >= this.clusterLimit;
    const slot = {
      instanceId: machine.id,
      startedAt: now,
      uncounted: urgent || candidate.shrink || undefined,
      usesSurplus: this.takeSurplus(candidate) || undefined,
      passing: (isOverLimit && !urgent) || undefined,
    };
    const wasLacking = !node.ready || machine.state !== 'serving';
    groupCase.entry = {
      ...groupCase.entry,
      slots: [...slots, slot],
      // From here on its own slot answers for an unready node.
      shortfall: Math.max(0, shortfall - Number(wasLacking)),
      starts: policy.maxPerHour === undefined || urgent ? starts : [...starts, now],
    };
    this.used++;
    return slot;
  }
}
