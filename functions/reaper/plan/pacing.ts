import { byText, count } from '../../../shared/basics/text.js';
import { HOUR, timestamp } from '../../../shared/basics/time.js';
import { isFailing, type Slot } from '../../../shared/state/ledger.js';
import { advance } from './advance.js';
import type { Candidate } from './assess.js';
import { awaitsOurHook, type GroupCase, isInOurStandby } from './case.js';
import type { NodePlan } from './node-plan.js';
import { isOverdue, type Verdict, verdict } from './reasons.js';
import { release } from './release.js';
import { type Fleet, hasLeft } from './slots.js';
import { stopped } from './triage.js';

/** Keeps the ledger small whatever the limits say. */
const MOST_SLOTS = 1000;

/** Machines that are going anyway first, then empty nodes, and the oldest mark. */
const turnOrder = (a: Candidate, b: Candidate): number =>
  Number(b.subject.urgent) - Number(a.subject.urgent) ||
  Number(b.empty) - Number(a.empty) ||
  a.record.markedAt - b.record.markedAt ||
  byText(a.subject.node.name, b.subject.node.name);

const isStuck = ({ verdict: { reason } }: NodePlan): boolean =>
  reason === 'EvictionRefused' || reason === 'PodProtected' || isOverdue(reason);

const isQuick = ({ empty, mode }: Candidate): boolean => empty && mode !== 'surge';

/** A stuck drain keeps its slot, but lets empty nodes pass one at a time. */
const hasRoom = (used: number, limit: number, mayPass: boolean): boolean => used < limit || (mayPass && used === limit);

function failingGroup({ group, history }: Fleet, now: number): Verdict | undefined {
  const retryAt = history.failures?.retryAt;
  if (retryAt === undefined || now >= retryAt) return undefined;
  return verdict(
    'ReplacementsFailing',
    `Replacements in group ${group.name} keep failing; one node is retried at ${timestamp(retryAt)}. Fix the group, then: node-medic resume ${group.name}`,
  );
}

/** Hands out slots, in place in each fleet's history, and plans the next step of every candidate. */
export class Pacer {
  private used: number;
  private readonly stuckIn = new Set<Fleet>();
  private readonly shrinking = new Map<Fleet, number>();

  constructor(
    private readonly fleetOf: (subject: GroupCase) => Fleet,
    fleets: readonly Fleet[],
    private readonly maxInFlightTotal: number | undefined,
    private readonly now: number,
  ) {
    this.used = fleets.reduce((sum, { history }) => sum + history.slots.length, 0);
    for (const fleet of fleets) {
      // A Describe can still show the size from before these decrements.
      const unseen = [...fleet.members.values()].filter(
        ({ record, machine }) => record.decrementTried && record.terminatedAt && machine?.state === 'serving',
      );
      this.shrinking.set(fleet, unseen.length);
    }
  }

  /** Tells the pacer about a node that holds a slot but is no candidate. */
  notice(subject: GroupCase, plan: NodePlan): void {
    if (plan.record?.startedAt !== undefined && isStuck(plan)) this.stuckIn.add(this.fleetOf(subject));
  }

  planAll(candidates: readonly Candidate[]): NodePlan[] {
    // Removals under way come first, and of those the ones that others may be passing.
    const rank = (candidate: Candidate): number =>
      candidate.record.startedAt === undefined ? 2 : Number(this.slotOf(candidate)?.passing === true);
    const inTurn = candidates.toSorted((a, b) => rank(a) - rank(b) || turnOrder(a, b));
    return inTurn.map((candidate) => {
      const plan = this.plan(candidate);
      this.notice(candidate.subject, plan);
      return plan;
    });
  }

  private plan(candidate: Candidate): NodePlan {
    const { subject, record } = candidate;
    const { now } = this;
    if (awaitsOurHook(subject)) return advance(candidate, undefined, false, now);

    const fleet = this.fleetOf(subject);
    const minimum = Math.max(fleet.group.min, subject.pool?.onDemand?.min ?? 0);
    const shrinking = this.shrinking.get(fleet) ?? 0;
    const aboveMinimum = fleet.group.desired - shrinking > minimum;
    if (record.idle && !aboveMinimum)
      return release(
        subject,
        now,
        'IdleReleased',
        `Group ${fleet.group.name} is at its minimum of ${minimum}, so the node stays.`,
      );

    const held = this.heldSlot(candidate, fleet);
    const hold = subject.urgent
      ? undefined
      : ((record.idle ? undefined : failingGroup(fleet, now)) ?? (held ? undefined : this.noSlot(candidate, fleet)));
    if (hold) return stopped(subject, { ...record, startedAt: held?.startedAt }, hold);

    if (candidate.shrink && aboveMinimum && !isInOurStandby(subject)) this.shrinking.set(fleet, shrinking + 1);
    return advance(candidate, held ?? this.open(candidate, fleet), aboveMinimum, now);
  }

  private slotOf({ subject }: Candidate): Slot | undefined {
    return this.fleetOf(subject).history.slots.find((slot) => slot.instanceId === subject.node.instanceId);
  }

  private heldSlot(candidate: Candidate, fleet: Fleet): Slot | undefined {
    const { slots, limit } = fleet.history;
    const held = this.slotOf(candidate);
    if (!held?.passing) return held;
    const mayPass =
      hasRoom(slots.length - 1, limit, this.stuckIn.has(fleet)) &&
      hasRoom(this.used - 1, this.totalLimit, this.stuckIn.size > 0);
    if (isQuick(candidate) && (mayPass || candidate.record.terminateAskedAt !== undefined)) return held;
    // It was let past a stuck drain because it was empty. Since then a pod has arrived, or the drain has moved on.
    fleet.history = { ...fleet.history, slots: slots.filter((slot) => slot !== held) };
    this.used--;
    return undefined;
  }

  private get totalLimit(): number {
    return Math.min(this.maxInFlightTotal ?? MOST_SLOTS, MOST_SLOTS);
  }

  private noSlot(candidate: Candidate, fleet: Fleet): Verdict | undefined {
    const { subject, record } = candidate;
    const { group, policy } = subject;
    const { slots, starts, limit } = fleet.history;
    if (group.readError)
      return verdict(
        'ReadFailed',
        `Group ${group.name} could not be read (${group.readError}); the next sweep tries again.`,
      );
    if (group.busyWith)
      return verdict('GroupBusy', `Group ${group.name} ${group.busyWith}; removals start when that ends.`);

    const isRetrying = isFailing(fleet.history) && !record.idle;
    if (!hasRoom(slots.length, isRetrying ? 1 : limit, isQuick(candidate) && this.stuckIn.has(fleet))) {
      return isRetrying
        ? verdict(
            'ReplacementsFailing',
            `Group ${group.name} retries one node at a time after failed replacements; to lift that: node-medic resume ${group.name}`,
          )
        : verdict(
            'MaxInFlight',
            `Group ${group.name} is at its limit of ${count(limit, 'removal')} at a time. A slot frees when a replacement is Ready; or raise removal.maxInFlight.`,
          );
    }
    const total = this.totalLimit;
    if (!hasRoom(this.used, total, isQuick(candidate) && this.stuckIn.size > 0)) {
      return verdict(
        'MaxInFlightTotal',
        `The cluster is at its limit of ${count(total, 'removal')} at a time. A slot frees when a replacement is Ready; or raise removal.maxInFlightTotal.`,
      );
    }
    if (policy.maxPerHour !== undefined && starts.length >= policy.maxPerHour) {
      const next = timestamp(Math.min(...starts) + HOUR);
      return verdict(
        'MaxPerHour',
        `Group ${group.name} has started its ${count(policy.maxPerHour, 'removal')} for this hour; the next may start at ${next}, or raise removal.maxPerHour.`,
      );
    }
    return undefined;
  }

  private open({ subject, shrink }: Candidate, fleet: Fleet): Slot {
    const { history } = fleet;
    const slot = {
      instanceId: subject.node.instanceId ?? '',
      startedAt: this.now,
      uncounted: subject.urgent || shrink || undefined,
      passing:
        (!subject.urgent && (history.slots.length >= history.limit || this.used >= this.totalLimit)) || undefined,
    };
    fleet.history = {
      ...history,
      slots: [...history.slots, slot],
      // From here on its own slot answers for an unready node.
      shortfall: Math.max(0, history.shortfall - Number(!subject.node.ready || subject.machine?.state !== 'serving')),
      starts:
        subject.policy.maxPerHour === undefined || subject.urgent ? history.starts : [...history.starts, this.now],
    };
    this.used++;
    return slot;
  }
}

/** Takes back the slots of nodes that stay and no longer need one. */
export function withoutIdleSlots(fleet: Fleet, needsSlot: (member: GroupCase) => boolean): Slot[] {
  return fleet.history.slots.filter((slot) => {
    const member = fleet.members.get(slot.instanceId);
    return !member || hasLeft(fleet, slot) || needsSlot(member);
  });
}
