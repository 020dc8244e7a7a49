import { HOUR, wholeSecond } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import {
  holdsSlot,
  hookSeenAt,
  isGoing,
  quarantinedAt,
  slotTakenAt,
  standbyAskedAt,
} from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { ObservedGroup, Snapshot } from '../snapshot.js';
import type { OwnCase } from './case.js';
import { RECREATION_TIME, stillHomeless } from './evicted.js';
import { type Failure, judgeReplacements, neverJoined, withFailure } from './failures.js';

/** A group, its nodes and its entry in the ledger. */
export interface GroupCase {
  group: ObservedGroup;
  policy: GroupPolicy;
  /** By instance id. */
  members: Map<string, OwnCase>;
  entry: GroupEntry;
  unplaced: Snapshot['unplaced'];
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
function hasLeft({ members }: GroupCase, slot: Slot): boolean {
  const member = members.get(slot.instanceId);
  return !member || isGoing(member) || (quarantinedAt(member) !== undefined && isStandby(member.machine));
}

const isVacant = (groupCase: GroupCase, slot: Slot): boolean =>
  hasLeft(groupCase, slot) || isStandby(groupCase.members.get(slot.instanceId)?.machine);

const serves = (member: OwnCase): boolean => member.machine.state === 'serving' && !isGoing(member);

/** Ready nodes that the group lacks. An unready node with a slot is not lacking yet: its own slot will answer for it. */
export function lacking({ group, members, entry }: GroupCase): number {
  if (!group.provider.keepsSize) return 0;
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
export function rebuildSlots({ group, members, policy }: GroupCase, now: number): Slot[] {
  const all = [...members.values()];
  const started = all.flatMap((member) => {
    const startedAt = slotTakenAt(member.record);
    return startedAt === undefined || hookSeenAt(member) ? [] : [{ instanceId: member.machine.id, startedAt }];
  });
  const joined = all.filter(
    (member) => serves(member) && (member.node.ready || now - member.node.createdAt > policy.joinTimeout),
  );
  const explained = all.filter((member) => holdsSlot(member.record) && !joined.includes(member));
  const unexplained = group.provider.keepsSize ? Math.max(0, group.desired - joined.length - explained.length) : 0;
  return [
    ...started,
    ...Array.from({ length: unexplained }, () => ({ instanceId: 'unknown', startedAt: now, uncounted: true })),
  ];
}

/** For a slot that no new machine answers: its NodeClaim is still there, or its pods may not have found room. */
function awaitsRoom({ group, unplaced }: GroupCase, slot: Slot): boolean {
  if (!group.provider.keepsSize && (group.machines.has(slot.instanceId) || group.readError)) return true;
  return slot.controllers !== undefined && (!unplaced || stillHomeless(slot, unplaced) !== undefined);
}

/** When a slot whose replacement is there frees. */
export const freesAt = ({ replacedAt, controllers }: Slot, { settleTime }: GroupPolicy): number | undefined =>
  replacedAt && replacedAt + Math.max(settleTime, controllers ? RECREATION_TIME : 0);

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
    if (unanswered.has(slot) || awaitsRoom(groupCase, slot))
      return { ...slot, waitingSince: slot.waitingSince ?? now, replacedAt: undefined };
    return { ...slot, waitingSince: undefined, replacedAt: slot.replacedAt ?? now };
  });
}

/** An old node that went unready meanwhile is no fault of the replacement. */
function lacksOnlyOldNodes(groupCase: GroupCase, { startedAt }: Slot): boolean {
  const oldAndUnready = [...groupCase.members.values()].filter(
    (member) => serves(member) && !member.node.ready && member.node.createdAt < startedAt,
  );
  return lacking(groupCase) <= oldAndUnready.length;
}

/**
 * Whether the node joined for a slot that still waits, because the node is not Ready. If the group has more such nodes
 * than slots that wait, nobody can tell which are replacements.
 */
export function isUnreadyReplacement({ entry, members }: GroupCase, subject: OwnCase): boolean {
  const waiting = subject.node.ready ? [] : entry.slots.filter(({ waitingSince }) => waitingSince !== undefined);
  if (waiting.length === 0) return false;
  const since = wholeSecond(Math.min(...waiting.map(({ startedAt }) => startedAt)));
  const newcomers = [...members.values()].filter(
    (member) => serves(member) && !member.node.ready && member.node.createdAt >= since,
  );
  return newcomers.includes(subject) && newcomers.length <= waiting.length;
}

/** What went wrong for a slot that has waited `joinTimeout`, if it counts against the group. */
function failureOf(groupCase: GroupCase, slot: Slot, now: number): Failure | undefined {
  const homeless = stillHomeless(slot, groupCase.unplaced ?? []);
  if (homeless)
    return { beganAt: slot.waitingSince ?? now, cause: `${homeless.name} found no room after its eviction` };
  if (slot.uncounted || lacksOnlyOldNodes(groupCase, slot)) return undefined;
  return neverJoined(slot, [...groupCase.members.values()]);
}

function expireSlots(groupCase: GroupCase, now: number): GroupEntry {
  const { entry, policy, members } = groupCase;
  let { failures, shortfall } = entry;
  const slots = entry.slots.flatMap((slot): Slot[] => {
    const freeAt = freesAt(slot, policy);
    if (freeAt !== undefined) return hasLeft(groupCase, slot) && now >= freeAt ? [] : [slot];
    if (now - (slot.waitingSince ?? now) < policy.joinTimeout) return [slot];
    const failure = failureOf(groupCase, slot, now);
    if (failure) failures = withFailure(failures, [...members.values()], failure, now);
    // The replacement may only be late, so no second node goes down until the pause takes over.
    const isPaused = now < (failures?.retryAt ?? 0);
    const waitsOn = failure ? !isPaused : awaitsRoom(groupCase, slot);
    if (!waitsOn && hasLeft(groupCase, slot)) {
      shortfall++;
      return [];
    }
    // A node in Standby still runs its pods, so it waits on rather than leave a hole, but not for old nodes to recover.
    if (lacksOnlyOldNodes(groupCase, slot)) shortfall = Math.max(shortfall, lacking(groupCase));
    return [{ ...slot, waitingSince: now }];
  });
  return { ...entry, slots, failures, shortfall };
}

/** Brings a group's entry up to date with what has happened to its nodes. */
export function settle(groupCase: GroupCase, now: number): GroupEntry {
  const { group, policy, members, entry } = groupCase;
  const matched = judgeReplacements(
    { ...entry, slots: matchReplacements(groupCase, now) },
    [...members.values()],
    policy.joinTimeout,
    now,
  );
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

export const isWorthKeeping = ({ slots, standby, starts, replacing, failures }: GroupEntry): boolean =>
  slots.length > 0 || standby !== undefined || starts.length > 0 || replacing !== undefined || failures !== undefined;

/** Takes back the slots of nodes that stay and no longer need one. */
export function withoutIdleSlots(groupCase: GroupCase, needsSlot: (member: OwnCase) => boolean): Slot[] {
  return groupCase.entry.slots.filter((slot) => {
    const member = groupCase.members.get(slot.instanceId);
    return !member || isGoing(member) || needsSlot(member);
  });
}
