// Instances that are in service, but never joined the cluster. Auto Scaling calls their launch a success.
import type { NodeView } from '../../../shared/kube/node.js';
import { otherManager } from '../../../shared/kube/node.js';
import { membersOf } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { AUTO_SCALING } from '../../../shared/machines/provider.js';
import { MISSING_NODES_SOURCE } from '../../../shared/names/keys.js';
import { activeMutes, fitsSource, outageAt } from '../../../shared/state/controls.js';
import type { MissingNode } from '../../../shared/state/ledger.js';
import { isFailing, pauseOf, WAITS_FOR_SLOT } from '../../../shared/state/ledger.js';
import type { PlanContext } from '../model/context.js';
import type { GroupState } from '../slots/group-state.js';
import type { SlotTable } from '../slots/slot-table.js';
import type { MachineStep } from './machine-steps.js';

/** Keeps the ledger small. */
const MOST_NOTES = 100;

/** The instances that have a Node. Undefined while some Node has no instance id yet, since that could be any of them. */
export function joinedInstances(nodes: readonly NodeView[]): ReadonlySet<string | undefined> | undefined {
  const isOnEc2 = (node: NodeView): boolean => !['Fargate', 'EKS Hybrid Nodes'].includes(otherManager(node) ?? '');
  return nodes.some((node) => !node.instanceId && isOnEc2(node))
    ? undefined
    : new Set(nodes.map(({ instanceId }) => instanceId));
}

/** The guards that hold a node, as they apply to a machine that has none. `missing` is how many such the group has. */
function whyHeld(
  { group, policy, entry }: GroupState,
  machine: Machine,
  missing: number,
  context: PlanContext,
): string | undefined {
  const { config, ledger, controls, tally, shiftedZones, now } = context;
  const holds: [unknown, string][] = [
    [!config.health.missingNodes, 'health.missingNodes is off'],
    [!policy.enabled, 'removal is off for its group'],
    [machine.isProtected, 'it is protected from scale-in'],
    [pauseOf(ledger, group), 'removals are paused'],
    [
      activeMutes(controls, now).some(({ source }) => fitsSource(source, MISSING_NODES_SOURCE)),
      `${MISSING_NODES_SOURCE} is muted`,
    ],
    [missing > Math.max(2, membersOf(group).length / 2), 'more than half of its group has no Node, which is an outage'],
    [outageAt(tally, group.name, machine.zone), 'the outage guard holds its group or zone'],
    [now < (entry.failures?.retryAt ?? 0), 'its group is paused after failed replacements'],
    [shiftedZones.includes(machine.zone ?? ''), 'its zone is under a zonal shift'],
    [group.readError, 'its group could not be read'],
    [group.busyWith, `its group ${group.busyWith}`],
  ];
  return holds.find(([applies]) => applies)?.[1];
}

/** Gives whether there is a slot for the machine: one that waits for it, or else one of its own. */
function takeSlot(groupState: GroupState, { instanceId, since }: MissingNode, slots: SlotTable, now: number): boolean {
  const { group, policy, entry } = groupState;
  // A slot that has counted its replacement as failed has waited a whole `joinTimeout` for it.
  const waiting = entry.slots.find(
    ({ failed, waitingSince, startedAt }) => failed && waitingSince !== undefined && startedAt <= since,
  );
  if (waiting) {
    slots.change(groupState, { ...waiting, failed: undefined, waitingSince: now });
    return true;
  }
  // As for any repair, a group that is rolling has one slot more.
  const limit = (isFailing(entry) ? 1 : entry.limit) + Number(entry.slots.some(({ planned }) => planned));
  const isFull = slots.usedIn(group) >= limit || slots.usedInCluster >= slots.clusterLimit;
  if (isFull || entry.starts.length >= (policy.maxPerHour ?? Number.POSITIVE_INFINITY)) return false;
  slots.add(groupState, { instanceId, startedAt: now }, { wasLacking: true, countsAsStart: true });
  return true;
}

/**
 * Notes since when each instance has had no Node, in the group's entry, and ends those that are past `joinTimeout`.
 * With the key off it notes them only while a slot waits, so that `status` can name them.
 */
export function planMissingNodes(
  groupState: GroupState,
  joined: ReturnType<typeof joinedInstances>,
  slots: SlotTable,
  context: PlanContext,
): MachineStep[] {
  const { group, policy, entry } = groupState;
  const { config, now } = context;
  const isWatched =
    config.health.missingNodes || entry.failures || entry.slots.some(({ waitingSince }) => waitingSince !== undefined);
  const noteOf = (id: string): MissingNode | undefined =>
    entry.missingNodes?.find(({ instanceId }) => instanceId === id);
  // A stale Describe still shows a machine that we have ended, after its Node has gone.
  const wasRemovedAsNode = (id: string): boolean =>
    entry.slots.some(({ instanceId }) => instanceId === id) && !noteOf(id);
  const hasNoNode = ({ id, state }: Machine): boolean =>
    state === 'serving' && !(joined ?? groupState.members).has(id) && !wasRemovedAsNode(id);
  const missing = isWatched && group.provider === AUTO_SCALING ? [...group.machines.values()].filter(hasNoNode) : [];

  const steps: MachineStep[] = [];
  const notes = missing.slice(0, MOST_NOTES).map((machine): MissingNode => {
    const note = { instanceId: machine.id, since: now, ...noteOf(machine.id), heldBy: undefined };
    if (now - note.since < policy.joinTimeout) return note;
    const heldBy = joined ? whyHeld(groupState, machine, missing.length, context) : 'some Node has no instance id yet';
    if (heldBy) return { ...note, heldBy };
    if (!note.ending && !takeSlot(groupState, note, slots, now)) return { ...note, heldBy: WAITS_FOR_SLOT };
    steps.push({ kind: 'terminateNodeless', group, machine, cause: 'NodeMissing' });
    return { ...note, ending: true };
  });
  groupState.entry = { ...groupState.entry, missingNodes: notes.length > 0 ? notes : undefined };
  return steps;
}
