import type { GroupPolicy } from '../../../shared/config/removal.js';
import { holdsSlot, hookSeenAt, isGoing, slotTakenAt } from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import { recentReboots } from '../../../shared/state/reboots.js';
import type { OwnNode } from '../model/node-state.js';
import type { ObservedGroup, Snapshot } from '../model/snapshot.js';
import type { Workloads } from '../model/workloads.js';

/** A group, its nodes and its entry in the ledger. */
export interface GroupState {
  group: ObservedGroup;
  policy: GroupPolicy;
  /** By instance id. */
  members: Map<string, OwnNode>;
  entry: GroupEntry;
  unplaced: Snapshot['unplaced'];
  workloads: Workloads;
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

/** The group lacks one more node because of us, and no slot waits for it any longer. */
export const withUnreplaced = (entry: GroupEntry): GroupEntry => ({
  ...entry,
  shortfall: entry.shortfall + 1,
  unreplaced: (entry.unreplaced ?? 0) + 1,
});

/** The slot's machine is gone, going or in quarantine: it will not serve the group again. */
export function hasLeft({ members }: GroupState, slot: Slot): boolean {
  const member = members.get(slot.instanceId);
  return !member || isGoing(member) || member.impact === 'replaced';
}

/** The slot's machine has left the group or is in Standby, so the group launches another. */
export const hasLostItsMachine = (groupState: GroupState, slot: Slot): boolean =>
  hasLeft(groupState, slot) || isStandby(groupState.members.get(slot.instanceId)?.machine);

/** The slot's node has come through its reboot. The slot is then kept only for its workloads. */
export function hasRebooted({ members }: GroupState, { instanceId, startedAt }: Slot, now: number): boolean {
  const member = members.get(instanceId);
  return member !== undefined && recentReboots(member.node, now).some((time) => time >= startedAt);
}

export const serves = (member: OwnNode): boolean => member.machine.state === 'serving' && !isGoing(member);

/** The node is in service, and is not Ready. */
export const isUnready = (member: OwnNode | undefined): boolean =>
  member !== undefined && serves(member) && !member.node.ready;

export const unreadyNodes = ({ members }: GroupState): OwnNode[] => [...members.values()].filter(isUnready);

export function unreadyWithoutSlot(groupState: GroupState): OwnNode[] {
  const withSlot = new Set(groupState.entry.slots.map(({ instanceId }) => instanceId));
  return unreadyNodes(groupState).filter(({ machine }) => !withSlot.has(machine.id));
}

/**
 * How many Ready nodes the group lacks. An unready node that holds a slot counts as present until it leaves, because
 * its slot starts waiting for a replacement only then.
 */
export function lacking(groupState: GroupState): number {
  const { group, members } = groupState;
  if (!group.provider.keepsSize) return 0;
  const present = [...members.values()].filter(serves).length - unreadyWithoutSlot(groupState).length;
  return Math.max(0, group.desired - present);
}

/**
 * Finds the slots of a lost ledger again. A removal under way says so on its node. A removal whose node has gone left no
 * trace, so each node that the group is still waiting for is taken to be a replacement.
 */
export function rebuildSlots({ group, members, policy }: GroupState, now: number): Slot[] {
  const all = [...members.values()];
  const started = all.flatMap((member) => {
    const startedAt = slotTakenAt(member.stored);
    return startedAt === undefined || hookSeenAt(member) ? [] : [{ instanceId: member.machine.id, startedAt }];
  });
  const joined = all.filter(
    (member) => serves(member) && (member.node.ready || now - member.node.createdAt > policy.joinTimeout),
  );
  const explained = all.filter((member) => holdsSlot(member.stored) && !joined.includes(member));
  const unexplained = group.provider.keepsSize ? Math.max(0, group.desired - joined.length - explained.length) : 0;
  return [
    ...started,
    ...Array.from({ length: unexplained }, () => ({ instanceId: 'unknown', startedAt: now, uncounted: true })),
  ];
}

export const isWorthKeeping = ({
  slots,
  standby,
  exits,
  missingNodes,
  unreplaced,
  starts,
  replacing,
  failures,
}: GroupEntry): boolean =>
  slots.length > 0 ||
  starts.length > 0 ||
  (standby ?? exits ?? missingNodes ?? unreplaced ?? replacing ?? failures) !== undefined;
