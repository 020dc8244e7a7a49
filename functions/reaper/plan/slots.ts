import { HOUR } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import { holdsSlot, hookSeenAt, isGoing, slotTakenAt, standbyAskedAt } from '../../../shared/lifecycle/life.js';
import { type Group, JOIN_TIMEOUT } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { OwnCase } from './case.js';
import { judgeReplacements, neverJoined, withFailure } from './failures.js';

/** A group, its nodes and its entry in the ledger. */
export interface GroupCase {
  group: Group;
  policy: GroupPolicy;
  /** By instance id. */
  members: Map<string, OwnCase>;
  entry: GroupEntry;
}

export const slotLimit = ({ maxInFlight }: GroupPolicy, size: number): number =>
  typeof maxInFlight === 'number'
    ? maxInFlight
    : Math.max(1, Math.ceil((size * Number.parseInt(maxInFlight, 10)) / 100));

export const blankEntry = (group: Group): GroupEntry => ({
  name: group.name,
  limit: 0,
  slots: [],
  shortfall: 0,
  starts: [],
});

/** Whether the slot's node no longer serves the group. */
export function hasLeft({ members }: GroupCase, slot: Slot): boolean {
  const member = members.get(slot.instanceId);
  return !member || isGoing(member);
}

const isVacant = (groupCase: GroupCase, slot: Slot): boolean =>
  hasLeft(groupCase, slot) || isStandby(groupCase.members.get(slot.instanceId)?.machine);

const serves = (member: OwnCase): boolean => member.machine.state === 'serving' && !isGoing(member);

/** Ready nodes that the group lacks. An unready node with a slot is not lacking yet: its own slot will answer for it. */
export function lacking({ group, members, entry }: GroupCase): number {
  const slotted = new Set(entry.slots.map((slot) => slot.instanceId));
  const present = [...members.values()].filter(
    (member) => serves(member) && (member.node.ready || slotted.has(member.machine.id)),
  );
  return Math.max(0, group.desired - present.length);
}

/**
 * Finds the slots of a lost ledger again. A removal under way says so on its node. One whose node has gone left no
 * trace, so each node that the group is still waiting for is taken to be a replacement.
 */
export function rebuildSlots({ group, members }: GroupCase, now: number): Slot[] {
  const all = [...members.values()];
  const started = all.flatMap((member) => {
    const startedAt = slotTakenAt(member.record);
    return startedAt === undefined || hookSeenAt(member) ? [] : [{ instanceId: member.machine.id, startedAt }];
  });
  const joined = all.filter(
    (member) => serves(member) && (member.node.ready || now - member.node.createdAt > JOIN_TIMEOUT),
  );
  const explained = all.filter((member) => holdsSlot(member.record) && !joined.includes(member));
  const unexplained = Math.max(0, group.desired - joined.length - explained.length);
  return [
    ...started,
    ...Array.from({ length: unexplained }, () => ({ instanceId: 'unknown', startedAt: now, uncounted: true })),
  ];
}

/** Each Ready node that arrives answers one slot, the one that has waited longest. */
function matchReplacements(groupCase: GroupCase, now: number): Slot[] {
  const { slots, shortfall } = groupCase.entry;
  const vacant = slots.filter((slot) => isVacant(groupCase, slot));
  // A stale Describe can hide a Standby for a while, but its replacement has been on its way since the call.
  const waitBegan = (slot: Slot): number => {
    if (slot.replacedAt !== undefined) return 0;
    const member = groupCase.members.get(slot.instanceId);
    return (member && standbyAskedAt(member)) ?? slot.waitingSince ?? now;
  };
  const newestFirst = vacant.toSorted((a, b) => waitBegan(b) - waitBegan(a) || b.startedAt - a.startedAt);
  const unanswered = new Set(newestFirst.slice(0, Math.max(0, lacking(groupCase) - shortfall)));
  const vacantSet = new Set(vacant);
  return slots.map((slot) => {
    if (!vacantSet.has(slot)) return { ...slot, waitingSince: undefined, replacedAt: undefined };
    if (unanswered.has(slot)) return { ...slot, waitingSince: slot.waitingSince ?? now, replacedAt: undefined };
    return { ...slot, waitingSince: undefined, replacedAt: slot.replacedAt ?? now };
  });
}

function expireSlots(groupCase: GroupCase, now: number): GroupEntry {
  const members = [...groupCase.members.values()];
  let { failures, shortfall } = groupCase.entry;
  const slots = groupCase.entry.slots.flatMap((slot): Slot[] => {
    const { waitingSince, replacedAt, uncounted } = slot;
    if (replacedAt !== undefined)
      return hasLeft(groupCase, slot) && now >= replacedAt + groupCase.policy.settleTime ? [] : [slot];
    if (waitingSince === undefined || now - waitingSince < JOIN_TIMEOUT) return [slot];
    // An old node that went unready meanwhile is no fault of the replacement.
    const oldAndUnready = members.filter(
      (member) => serves(member) && !member.node.ready && member.node.createdAt < slot.startedAt,
    );
    if (!uncounted && lacking(groupCase) > oldAndUnready.length)
      failures = withFailure(failures, members, neverJoined(slot, members), now);
    // A node in Standby still runs its pods, so it waits on rather than leave a hole.
    if (!hasLeft(groupCase, slot)) return [{ ...slot, waitingSince: now }];
    shortfall++;
    return [];
  });
  return { ...groupCase.entry, slots, failures, shortfall };
}

/** Brings a group's entry up to date with what has happened to its nodes. */
export function settle(groupCase: GroupCase, now: number): GroupEntry {
  const { group, policy, members, entry } = groupCase;
  const matched = judgeReplacements({ ...entry, slots: matchReplacements(groupCase, now) }, [...members.values()], now);
  const settled = expireSlots({ ...groupCase, entry: matched }, now);
  const noneVacant = !settled.slots.some((slot) => isVacant(groupCase, slot));
  return {
    ...settled,
    name: group.name,
    limit: slotLimit(policy, group.desired),
    // While slots are vacant it can only shrink: the group may recover from what it lacked at the start.
    shortfall: Math.min(
      lacking({ ...groupCase, entry: settled }),
      noneVacant ? Number.POSITIVE_INFINITY : settled.shortfall,
    ),
    starts: settled.starts.filter((at) => now - at < HOUR),
  };
}

export const isWorthKeeping = ({ slots, starts, replacing, failures }: GroupEntry): boolean =>
  slots.length > 0 || starts.length > 0 || replacing !== undefined || failures !== undefined;

/** Takes back the slots of nodes that stay and no longer need one. */
export function withoutIdleSlots(groupCase: GroupCase, needsSlot: (member: OwnCase) => boolean): Slot[] {
  return groupCase.entry.slots.filter((slot) => {
    const member = groupCase.members.get(slot.instanceId);
    return !member || isGoing(member) || needsSlot(member);
  });
}
