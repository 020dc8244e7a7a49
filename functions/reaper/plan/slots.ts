import { HOUR } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import { type Group, JOIN_TIMEOUT } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { GroupHistory, Slot } from '../../../shared/state/ledger.js';
import { type GroupCase, isGone } from './case.js';
import { judgeReplacements, withFailure } from './failures.js';

/** A group, its nodes and its page of the ledger. */
export interface Fleet {
  group: Group;
  policy: GroupPolicy;
  /** By instance id. */
  members: Map<string | undefined, GroupCase>;
  history: GroupHistory;
}

export const slotLimit = ({ maxInFlight }: GroupPolicy, size: number): number =>
  typeof maxInFlight === 'number'
    ? maxInFlight
    : Math.max(1, Math.ceil((size * Number.parseInt(maxInFlight, 10)) / 100));

export const blankHistory = (group: Group): GroupHistory => ({
  name: group.name,
  limit: 0,
  slots: [],
  shortfall: 0,
  starts: [],
});

/** Whether the slot's node no longer serves the group. */
export function hasLeft({ members }: Fleet, slot: Slot): boolean {
  const member = members.get(slot.instanceId);
  return !member || isGone(member);
}

const isVacant = (fleet: Fleet, slot: Slot): boolean =>
  hasLeft(fleet, slot) || isStandby(fleet.members.get(slot.instanceId)?.machine);

const serves = (member: GroupCase): boolean => member.machine?.state === 'serving' && !isGone(member);

/** Ready nodes that the group lacks. An unready node with a slot is not lacking yet: its own slot will answer for it. */
export function lacking({ group, members, history }: Fleet): number {
  const slotted = new Set<string | undefined>(history.slots.map((slot) => slot.instanceId));
  const present = [...members.values()].filter(
    (member) => serves(member) && (member.node.ready || slotted.has(member.node.instanceId)),
  );
  return Math.max(0, group.desired - present.length);
}

/**
 * Finds the slots of a lost ledger again. A removal under way says so on its node. One whose node has gone left no
 * trace, so each node that the group is still waiting for is taken to be a replacement.
 */
export function rebuildSlots({ group, members }: Fleet, now: number): Slot[] {
  const all = [...members.values()];
  const started = all.flatMap(({ node, record }) =>
    record.startedAt === undefined || record.hookSeenAt
      ? []
      : [{ instanceId: node.instanceId ?? '', startedAt: record.startedAt }],
  );
  const joined = all.filter(
    (member) => serves(member) && (member.node.ready || now - member.node.createdAt > JOIN_TIMEOUT),
  );
  const explained = all.filter((member) => member.record.startedAt !== undefined && !joined.includes(member));
  const unexplained = Math.max(0, group.desired - joined.length - explained.length);
  return [
    ...started,
    ...Array.from({ length: unexplained }, () => ({ instanceId: 'unknown', startedAt: now, uncounted: true })),
  ];
}

/** Each Ready node that arrives answers one slot, the one that has waited longest. */
function matchReplacements(fleet: Fleet, now: number): Slot[] {
  const { slots, shortfall } = fleet.history;
  const vacant = slots.filter((slot) => isVacant(fleet, slot));
  // A stale Describe can hide a Standby for a while, but its replacement has been on its way since the call.
  const waited = ({ instanceId, replacedAt, waitingSince = now }: Slot): number =>
    replacedAt === undefined ? (fleet.members.get(instanceId)?.record.standbyAskedAt ?? waitingSince) : 0;
  const newestFirst = vacant.toSorted((a, b) => waited(b) - waited(a) || b.startedAt - a.startedAt);
  const unanswered = new Set(newestFirst.slice(0, Math.max(0, lacking(fleet) - shortfall)));
  const vacantSet = new Set(vacant);
  return slots.map((slot) => {
    const { waitingSince = now, replacedAt = now, ...rest } = slot;
    if (!vacantSet.has(slot)) return rest;
    return unanswered.has(slot) ? { ...rest, waitingSince } : { ...rest, replacedAt };
  });
}

function expireSlots(fleet: Fleet, now: number): GroupHistory {
  const members = [...fleet.members.values()];
  let { failures, shortfall } = fleet.history;
  const slots = fleet.history.slots.flatMap((slot): Slot[] => {
    const { waitingSince, replacedAt, uncounted } = slot;
    if (replacedAt !== undefined)
      return hasLeft(fleet, slot) && now >= replacedAt + fleet.policy.settleTime ? [] : [slot];
    if (waitingSince === undefined || now - waitingSince < JOIN_TIMEOUT) return [slot];
    // An old node that went unready meanwhile is no fault of the replacement.
    const oldAndUnready = members.filter(
      (member) => serves(member) && !member.node.ready && member.node.createdAt < slot.startedAt,
    );
    if (!uncounted && lacking(fleet) > oldAndUnready.length)
      failures = withFailure(failures, members, waitingSince, now);
    // A node in Standby still runs its pods, so it waits on rather than leave a hole.
    if (!hasLeft(fleet, slot)) return [{ ...slot, waitingSince: now }];
    shortfall++;
    return [];
  });
  return { ...fleet.history, slots, failures, shortfall };
}

/** Brings a group's history up to date with what has happened to its nodes. */
export function settle(fleet: Fleet, now: number): GroupHistory {
  const { group, policy, members, history } = fleet;
  const matched = judgeReplacements({ ...history, slots: matchReplacements(fleet, now) }, [...members.values()], now);
  const settled = expireSlots({ ...fleet, history: matched }, now);
  const noneVacant = !settled.slots.some((slot) => isVacant(fleet, slot));
  return {
    ...settled,
    name: group.name,
    limit: slotLimit(policy, group.desired),
    // While slots are vacant it can only shrink: the group may recover from what it lacked at the start.
    shortfall: Math.min(
      lacking({ ...fleet, history: settled }),
      noneVacant ? Number.POSITIVE_INFINITY : settled.shortfall,
    ),
    starts: settled.starts.filter((at) => now - at < HOUR),
  };
}

export const isWorthKeeping = ({ slots, starts, replacing, failures }: GroupHistory): boolean =>
  slots.length > 0 || starts.length > 0 || replacing !== undefined || failures !== undefined;
