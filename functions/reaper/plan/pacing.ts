import { byText } from '../../../shared/basics/text.js';
import {
  hasBeenDisrupted,
  holdsSlot,
  isGoing,
  isInOurStandby,
  mayHaveShrunk,
  wasAskedToTerminate,
} from '../../../shared/lifecycle/life.js';
import { withSlotSince } from '../../../shared/lifecycle/notes.js';
import type { Group } from '../../../shared/machines/group.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { Scene, TurnFacts } from '../guards/guard.js';
import { firstHold } from '../guards/guards.js';
import { advance } from './advance.js';
import { type Candidate, type NodePlan, stopped } from './node-plan.js';
import { hasLastingSetback } from './outcome.js';
import { traitsOf } from './reasons.js';
import { releaseIdle } from './release.js';
import type { GroupCase } from './slots.js';

/** Keeps the ledger small whatever the limits say. */
const MOST_SLOTS = 1000;

/** Machines that are going anyway first, then empty nodes, and the oldest mark. */
const turnOrder = (a: Candidate, b: Candidate): number =>
  Number(b.subject.urgent) - Number(a.subject.urgent) ||
  Number(b.empty) - Number(a.empty) ||
  a.markedAt - b.markedAt ||
  byText(a.subject.node.name, b.subject.node.name);

const isStuck = ({ decision }: NodePlan): boolean => ['budget', 'stubbornPods'].includes(traitsOf(decision).awaits);

const isQuick = ({ empty, mode }: Candidate): boolean => empty && mode !== 'surge';

/** A stuck drain keeps its slot, but lets empty nodes pass one at a time. */
const hasRoom = (used: number, limit: number, mayPass: boolean): boolean => used < limit || (mayPass && used === limit);

/** A Describe can still show the size from before these decrements. */
const unseenShrinks = ({ members }: GroupCase): number =>
  [...members.values()].filter(
    (member) => mayHaveShrunk(member) && isGoing(member) && member.machine.state === 'serving',
  ).length;

/** Hands out slots, in place in each group's entry, and plans the next step of every candidate. */
export class Pacer {
  private used = 0;
  private readonly clusterLimit: number;
  private readonly groupCases = new Map<Group, GroupCase>();
  /** Groups with a removal that empty nodes may pass. */
  private readonly stuckIn = new Set<Group>();
  /** Groups with a removal that any other may pass. */
  private readonly parkedIn = new Set<Group>();
  private readonly shrinking = new Map<Group, number>();

  constructor(
    groupCases: readonly GroupCase[],
    otherEntries: readonly GroupEntry[],
    private readonly scene: Scene,
  ) {
    this.clusterLimit = Math.min(scene.config.removal.maxInFlightTotal ?? MOST_SLOTS, MOST_SLOTS);
    for (const { slots } of otherEntries) this.used += slots.length;
    for (const groupCase of groupCases) {
      this.used += groupCase.entry.slots.length;
      this.groupCases.set(groupCase.group, groupCase);
      this.shrinking.set(groupCase.group, unseenShrinks(groupCase));
    }
  }

  /** Tells the pacer about a plan that is made, so that others may pass it if it cannot go on. */
  notice(plan: NodePlan): void {
    const { group } = plan.subject;
    if (!group || !holdsSlot(plan.record)) return;
    if (isStuck(plan)) this.stuckIn.add(group);
    if (hasLastingSetback(this.scene.ledger, plan.subject)) this.parkedIn.add(group);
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
    const { subject, record } = candidate;
    const { group, pool } = subject;
    const { now } = this.scene;
    if (subject.awaitsDrain) return advance(candidate, undefined, false, now);

    const minimum = Math.max(group.min, pool?.onDemand?.min ?? 0);
    const shrinking = this.shrinking.get(group) ?? 0;
    const aboveMinimum = group.desired - shrinking > minimum;
    if (record.idle && !aboveMinimum)
      return releaseIdle(subject, now, `Group ${group.name} is at its minimum of ${minimum}, so the node stays.`);

    const held = this.heldSlot(candidate);
    const facts = this.factsFor(candidate);
    let hold = firstHold('progress', facts);
    if (!held) hold ??= firstHold('starting', facts);
    if (hold) return stopped(subject, withSlotSince(record, held?.startedAt), hold.decision);

    if (candidate.shrink && aboveMinimum && !isInOurStandby(subject)) this.shrinking.set(group, shrinking + 1);
    return advance(candidate, held ?? this.open(candidate), aboveMinimum, now);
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
    const { clusterLimit, stuckIn, parkedIn } = this;
    const passesInGroup = parkedIn.has(subject.group) || (isQuick(candidate) && stuckIn.has(subject.group));
    const passesInCluster = parkedIn.size > 0 || (isQuick(candidate) && stuckIn.size > 0);
    return {
      ...this.scene,
      subject,
      candidate,
      entry,
      groupHasRoom: (limit) => hasRoom(entry.slots.length - ownSlots, limit, passesInGroup),
      clusterHasRoom: hasRoom(this.used - ownSlots, clusterLimit, passesInCluster),
      clusterLimit,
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
