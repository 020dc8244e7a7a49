// When a slot frees. Its node must have left the group, and a Ready node must have come in its place.
import { HOUR, wholeSecond } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import { readySince } from '../../../shared/kube/node.js';
import { standbyAskedAt } from '../../../shared/lifecycle/life.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { OwnNode } from '../model/node-state.js';
import { RECREATION_TIME, unplacedSuccessor } from './evicted-pods.js';
import { type Failure, neverJoined, updateFailures, withFailure, withLastingFailure } from './failures.js';
import type { GroupState } from './group-state.js';
import {
  hasLeft,
  hasLostItsMachine,
  isUnready,
  lacking,
  serves,
  slotLimit,
  unreadyNodes,
  unreadyWithoutSlot,
  withUnreplaced,
} from './group-state.js';
import { withWorkloadsUpdated } from './moved-workloads.js';

/** For a slot that gets no new machine: whether its NodeClaim is still there, or its evicted pods may still lack a node. */
function awaitsRoom({ group, unplaced }: GroupState, slot: Slot): boolean {
  if (!group.provider.keepsSize && (group.machines.has(slot.instanceId) || group.readError)) return true;
  return slot.controllers !== undefined && (!unplaced || unplacedSuccessor(slot, unplaced) !== undefined);
}

/** When a slot whose replacement is there frees. */
export const freesAt = ({ replacedAt, controllers }: Slot, { settleTime }: GroupPolicy): number | undefined =>
  replacedAt && replacedAt + Math.max(settleTime, controllers ? RECREATION_TIME : 0);

/** An old node that went unready meanwhile is no fault of the replacement. */
function lacksOnlyOldNodes(groupState: GroupState, { startedAt }: Slot): boolean {
  const oldAndUnready = unreadyWithoutSlot(groupState).filter(({ node }) => node.createdAt < startedAt);
  return lacking(groupState) <= oldAndUnready.length;
}

/**
 * Whether a replacement is owed, and no node has turned Ready since the slot was taken. The count of lacking nodes cannot
 * tell, because it falls too when someone takes back a scale-up that failed.
 */
function awaitsNewNode(groupState: GroupState, slot: Slot, lastReadyAt: number): boolean {
  if (slot.shrinks || slot.usesSurplus || slot.replacedAt !== undefined) return false;
  return lastReadyAt < wholeSecond(slot.startedAt) && !lacksOnlyOldNodes(groupState, slot);
}

/** When a node in service last turned Ready, or 0 if none is Ready. */
const lastReadyAtOf = ({ members }: GroupState, now: number): number =>
  Math.max(0, ...[...members.values()].filter(serves).map(({ node }) => readySince(node, now) ?? 0));

/**
 * Decides which vacant slots have their replacement. No slot is tied to one machine. If the group lacks N Ready nodes
 * beyond its old shortfall, the N slots that have waited the shortest time go on waiting, and the others have theirs.
 * Slots that shrink the group are the last to be left waiting.
 */
function matchReplacements(groupState: GroupState, now: number): Slot[] {
  const { slots, shortfall } = groupState.entry;
  const vacant = slots.filter((slot) => hasLostItsMachine(groupState, slot));
  // The wait counts from our Standby call, even if a stale Describe showed the Standby only later.
  const waitBegan = (slot: Slot): number => {
    if (slot.replacedAt !== undefined) return 0;
    const member = groupState.members.get(slot.instanceId);
    return (member && standbyAskedAt(member)) ?? slot.waitingSince ?? now;
  };
  const needsMachine = (slot: Slot): number => Number(!slot.shrinks);
  const likeliestWaitingFirst = vacant.toSorted(
    (a, b) => needsMachine(b) - needsMachine(a) || waitBegan(b) - waitBegan(a) || b.startedAt - a.startedAt,
  );
  const stillWaiting = new Set(likeliestWaitingFirst.slice(0, Math.max(0, lacking(groupState) - shortfall)));
  const vacantSet = new Set(vacant);
  const lastReadyAt = vacant.length > 0 ? lastReadyAtOf(groupState, now) : 0;
  return slots.map((slot) => {
    if (!vacantSet.has(slot)) return { ...slot, waitingSince: undefined, replacedAt: undefined };
    if (stillWaiting.has(slot) || awaitsRoom(groupState, slot) || awaitsNewNode(groupState, slot, lastReadyAt))
      return { ...slot, waitingSince: slot.waitingSince ?? now, replacedAt: undefined };
    return { ...slot, waitingSince: undefined, replacedAt: slot.replacedAt ?? now };
  });
}

/**
 * Whether the node joined for a slot that still waits, because the node is not Ready. If the group has more such nodes
 * than slots that wait, nobody can tell which are replacements.
 */
export function isUnreadyReplacement(groupState: GroupState, state: OwnNode): boolean {
  const { entry } = groupState;
  const waiting = state.node.ready ? [] : entry.slots.filter(({ waitingSince }) => waitingSince !== undefined);
  if (waiting.length === 0) return false;
  const since = wholeSecond(Math.min(...waiting.map(({ startedAt }) => startedAt)));
  const newcomers = unreadyNodes(groupState).filter(({ node }) => node.createdAt >= since);
  return newcomers.includes(state) && newcomers.length <= waiting.length;
}

/** What went wrong for a slot that has waited `joinTimeout`, if it counts against the group. */
function failureOf(groupState: GroupState, slot: Slot, now: number): Failure | undefined {
  const successor = unplacedSuccessor(slot, groupState.unplaced ?? []);
  if (successor)
    return { beganAt: slot.waitingSince ?? now, cause: `${successor.name} found no room after its eviction` };
  if (slot.uncounted || lacksOnlyOldNodes(groupState, slot)) return undefined;
  return neverJoined(slot, [...groupState.members.values()]);
}

/** What becomes of a slot each time that `joinTimeout` passes with its replacement still missing. */
function afterJoinTimeout(groupState: GroupState, slot: Slot, now: number): GroupEntry {
  const { entry, members } = groupState;
  const failure = failureOf(groupState, slot, now);
  let { failures, shortfall } = entry;
  if (failure)
    failures = slot.failed
      ? withLastingFailure(failures, failure, now)
      : withFailure(failures, [...members.values()], failure, now);

  // The replacement may only be late. So the slot is kept until the group is paused, or a second node would go down.
  const isPaused = now < (failures?.retryAt ?? 0);
  const keepsWaiting = failure ? !isPaused : awaitsRoom(groupState, slot);
  if (!keepsWaiting && hasLeft(groupState, slot)) {
    const freed = { ...entry, failures, slots: entry.slots.filter((each) => each !== slot) };
    return failure || slot.shrinks ? withUnreplaced(freed) : { ...freed, shortfall: shortfall + 1 };
  }

  // A node in Standby still runs its pods, so it goes on waiting for its replacement, but not for old nodes to recover.
  if (lacksOnlyOldNodes(groupState, slot)) shortfall = Math.max(shortfall, lacking(groupState));
  const waiting = { ...slot, waitingSince: now, failed: failure ? true : slot.failed };
  return { ...entry, failures, shortfall, slots: entry.slots.map((each) => (each === slot ? waiting : each)) };
}

/** Frees the slots whose replacement has come, and deals with those that have waited too long. */
function expireSlots(groupState: GroupState, now: number): GroupEntry {
  const { entry, policy } = groupState;
  const isFree = (slot: Slot): boolean =>
    hasLeft(groupState, slot) && !slot.workloads && now >= (freesAt(slot, policy) ?? Number.POSITIVE_INFINITY);
  const slots = entry.slots.filter((slot) => !isFree(slot));
  // A group that lacks nodes could have shrunk by one of those. It lost a Ready node instead, so that lack is now our doing.
  const shrunkBy = entry.slots.filter((slot) => slot.shrinks && isFree(slot)).length;
  const freed = { ...entry, slots, unreplaced: (entry.unreplaced ?? 0) + shrunkBy };
  return slots
    .filter(({ waitingSince }) => waitingSince !== undefined && now - waitingSince >= policy.joinTimeout)
    .reduce<GroupEntry>((current, slot) => afterJoinTimeout({ ...groupState, entry: current }, slot, now), freed);
}

/** What the group lacks for other causes than its slots, and what it lacks through our doing. */
function shortfallOf(groupState: GroupState, unreplacedBefore = 0): Pick<GroupEntry, 'shortfall' | 'unreplaced'> {
  const { members, entry } = groupState;
  // A Ready node whose machine is still Pending, as after Standby, must not pass for a replacement when it is in service.
  const arriving = [...members.values()].filter(({ node, machine }) => node.ready && machine.state === 'starting');
  const lacks = Math.max(0, lacking(groupState) - arriving.length);
  // While slots wait, what the group newly lacks is their doing. So the shortfall may then fall, but not rise.
  const isAnyVacant = entry.slots.some((slot) => hasLostItsMachine(groupState, slot));
  const shortfall = isAnyVacant ? Math.min(lacks, entry.shortfall) : lacks;
  // A failed replacement leaves the shortfall when it gets a slot. It is not forgotten, since that slot may be taken back.
  const unreadyWithSlot = entry.slots.filter((slot) => isUnready(members.get(slot.instanceId))).length;
  const remembered = Math.min(unreplacedBefore, shortfall + unreadyWithSlot);
  return { shortfall, unreplaced: Math.min(entry.unreplaced ?? 0, Math.max(shortfall, remembered)) || undefined };
}

/** Brings a group's entry up to date with what has happened to its nodes. */
export function updatedEntry(groupState: GroupState, now: number): GroupEntry {
  const { group, policy, members, entry } = groupState;
  const matched = updateFailures(
    { ...entry, slots: matchReplacements(groupState, now) },
    [...members.values()],
    policy.joinTimeout,
    now,
  );
  const moved = withWorkloadsUpdated({ ...groupState, entry: matched }, now);
  const updated = expireSlots({ ...groupState, entry: moved }, now);
  return {
    ...updated,
    ...shortfallOf({ ...groupState, entry: updated }, entry.unreplaced),
    name: group.name,
    limit: slotLimit(policy, group.desired),
    starts: updated.starts.filter((at) => now - at < HOUR),
  };
}
