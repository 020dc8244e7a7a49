import type { Config } from '../../../shared/config/schema.js';
import { isGoing } from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { isLeaving } from '../../../shared/machines/machine.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import type { Snapshot } from '../model/snapshot.js';
import type { GroupState } from './group-state.js';
import { hasRebooted, withUnreplaced } from './group-state.js';

/** Keeps the ledger small whatever the limits say. */
const MOST_SLOTS = 1000;

/** Machines that Karpenter is removing by itself. They count against our limits, though the ledger has no slot for them. */
function othersRemovals({ group, entry }: GroupState): number {
  if (!group.provider.sharesSlots) return 0;
  const hasSlot = ({ id }: Machine): boolean => entry.slots.some(({ instanceId }) => instanceId === id);
  return [...group.machines.values()].filter((machine) => isLeaving(machine) && !hasSlot(machine)).length;
}

/** Who holds which slot while one plan is made. Changes go into each group's `entry`, which becomes the new ledger. */
export class SlotTable {
  readonly clusterLimit: number;
  /** Slots in use in the whole cluster. */
  usedInCluster = 0;
  private readonly groupStates = new Map<Group, GroupState>();
  private readonly usedByOthers = new Map<Group, number>();

  /** `otherEntries` belong to groups whose policy is unknown. Their slots count, and never change. */
  constructor(
    groupStates: readonly GroupState[],
    otherEntries: readonly GroupEntry[],
    config: Config,
    private readonly slowNodes: Snapshot['slowNodes'],
  ) {
    this.clusterLimit = Math.min(config.removal.maxInFlightTotal ?? MOST_SLOTS, MOST_SLOTS);
    for (const { slots } of otherEntries) this.usedInCluster += slots.length;
    for (const groupState of groupStates) {
      this.groupStates.set(groupState.group, groupState);
      this.usedByOthers.set(groupState.group, othersRemovals(groupState));
      this.usedInCluster += this.usedIn(groupState.group);
    }
  }

  groupStateOf(group: Group): GroupState {
    return this.groupStates.get(group) as GroupState;
  }

  usedIn(group: Group): number {
    return this.groupStateOf(group).entry.slots.length + (this.usedByOthers.get(group) ?? 0);
  }

  groupsWithPlannedSlots(): Group[] {
    return [...this.groupStates.values()]
      .filter(({ entry }) => entry.slots.some(({ planned }) => planned))
      .map(({ group }) => group);
  }

  slotOf({ group, machine }: OwnNode): Slot | undefined {
    return this.groupStateOf(group).entry.slots.find(({ instanceId }) => instanceId === machine.id);
  }

  /** The caller has asked the guards. A Spot node gets a slot whatever the limits say. */
  give({ node, group, machine, urgent }: OwnNode, usesSurplus: boolean, now: number): Slot {
    const groupState = this.groupStateOf(group);
    const { slots, limit } = groupState.entry;
    const isOverLimit = slots.length >= limit || this.usedInCluster >= this.clusterLimit;
    const slot = {
      instanceId: machine.id,
      startedAt: now,
      usesSurplus: usesSurplus || undefined,
      // Only release 0.2 reads this, after a rollback.
      passing: (isOverLimit && !urgent) || undefined,
    };
    this.add(groupState, slot, { wasLacking: !node.ready || machine.state !== 'serving', countsAsStart: !urgent });
    return slot;
  }

  add(
    groupState: GroupState,
    slot: Slot,
    { wasLacking, countsAsStart }: Record<'wasLacking' | 'countsAsStart', boolean>,
  ): void {
    const { slots, shortfall, starts } = groupState.entry;
    groupState.entry = {
      ...groupState.entry,
      slots: [...slots, slot],
      // A machine that was not serving was part of the shortfall. From now on its slot waits for its replacement instead.
      shortfall: Math.max(0, shortfall - Number(wasLacking)),
      starts: countsAsStart && groupState.policy.maxPerHour !== undefined ? [...starts, slot.startedAt] : starts,
    };
    this.usedInCluster++;
  }

  change({ group }: { group: Group }, changed: Slot): void {
    const groupState = this.groupStateOf(group);
    const slots = groupState.entry.slots.map((slot) => (slot.instanceId === changed.instanceId ? changed : slot));
    groupState.entry = { ...groupState.entry, slots };
  }

  /** Takes back every slot except those of `needSlots`, and those whose machine is going or gone and has to be replaced. */
  takeBackAllBut(needSlots: ReadonlySet<NodeState>, now: number): void {
    for (const groupState of this.groupStates.values())
      for (const slot of groupState.entry.slots) {
        const member = groupState.members.get(slot.instanceId);
        const awaitsWorkloads = slot.workloads && (member?.phase === 'rebooting' || hasRebooted(groupState, slot, now));
        if (!member || isGoing(member) || needSlots.has(member) || awaitsWorkloads) continue;
        const isStillDown = member.phase === 'rebooting' && !member.node.ready;
        if (this.takeBack(member) && isStillDown) groupState.entry = withUnreplaced(groupState.entry);
      }
  }

  /** Gives whether a slot has come free. A slow node keeps its slot, because a write that is on its way may put it to use. */
  takeBack(state: OwnNode): boolean {
    const [groupState, held] = [this.groupStateOf(state.group), this.slotOf(state)];
    if (!held || this.slowNodes?.has(state.node.uid)) return false;
    groupState.entry = { ...groupState.entry, slots: groupState.entry.slots.filter((slot) => slot !== held) };
    this.usedInCluster--;
    return true;
  }
}
