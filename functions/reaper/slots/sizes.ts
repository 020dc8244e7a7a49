// What the reaper tells shared/machines/projection.ts, and what it asks there.
import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import { unconfirmedCalls } from '../../../shared/lifecycle/unconfirmed.js';
import { isRecent } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { SizeChange, UnconfirmedCall } from '../../../shared/machines/projection.js';
import { sizeRefusal } from '../../../shared/machines/projection.js';
import type { HistoryEntry } from '../../../shared/state/history.js';
import type { GroupEntry, Ledger } from '../../../shared/state/ledger.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import { GroupSizes } from '../model/group-sizes.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import type { GroupNode, NodeState, OwnNode } from '../model/node-state.js';
import type { ObservedGroup, Snapshot } from '../model/snapshot.js';
import type { GroupState } from './group-state.js';

/** The calls that no node has a record of. A Node can be deleted, and its slot freed, before a Describe shows its end. */
function callsOffNodes(
  group: ObservedGroup,
  entry: GroupEntry | undefined,
  latelyTerminated: readonly HistoryEntry[],
  nodes: readonly GroupNode[],
): UnconfirmedCall[] {
  const machinesOf = (notes: readonly { instanceId: string }[] = []): Machine[] =>
    notes.flatMap(({ instanceId }) => group.machines.get(instanceId) ?? []);
  const hasNode = new Set(nodes.map(({ machine }) => machine));
  const nodeless = machinesOf([...(entry?.slots ?? []), ...latelyTerminated]).filter(
    (machine) => !hasNode.has(machine),
  );
  return [
    ...nodeless.map((machine) => ({ kind: 'terminate', machine, decrement: false, inDoubt: true }) as const),
    ...machinesOf(entry?.exits).map((machine) => ({ kind: 'exitStandby', machine, inDoubt: true }) as const),
    ...(group.askedSize === undefined ? [] : [{ kind: 'setDesired', to: group.askedSize } as const]),
  ];
}

export function groupSizesOf(
  groups: readonly ObservedGroup[],
  states: readonly GroupNode[],
  ledger: Ledger,
  { history, now }: Snapshot,
): GroupSizes {
  const latelyTerminated = history.entries.filter(
    ({ outcome, endedAt }) => outcome === 'terminated' && isRecent(endedAt, now),
  );
  const byGroup = groupBy(states, ({ group }) => group);
  const callsFor = (group: ObservedGroup): UnconfirmedCall[] => {
    const nodes = byGroup.get(group) ?? [];
    const onNodes = nodes.flatMap((state) => unconfirmedCalls(state, now));
    return [...onNodes, ...callsOffNodes(group, lookUp(ledger.groups, group.id), latelyTerminated, nodes)];
  };
  return new GroupSizes(new Map(groups.map((group) => [group, callsFor(group)])), isRecent(ledger.lostAt, now));
}

/** The change that a plan's step makes to its group's members, if any. */
export function sizeChangeOf({ step, state: { machine } }: NodePlan): SizeChange | undefined {
  if (!machine) return undefined;
  if (step?.kind === 'terminate') return { kind: 'terminate', machine, decrement: step.shrink };
  if (step?.kind === 'enterStandby') return { kind: 'enterStandby', machine, decrement: step.usesSurplus };
  if (step?.kind === 'quarantine') return { kind: 'enterStandby', machine, decrement: false };
  return step?.kind === 'exitStandby' ? { kind: 'exitStandby', machine } : undefined;
}

/** The returns from Standby that are planned now, or were lately and are not shown yet. */
export function exitsOf(
  { group, members, entry }: GroupState,
  plans: ReadonlyMap<NodeState, NodePlan>,
  now: number,
): GroupEntry['exits'] {
  const unseen = entry.exits?.filter(
    ({ instanceId, at }) => isRecent(at, now) && isStandby(group.machines.get(instanceId)),
  );
  const exits = new Map(unseen?.map((exit) => [exit.instanceId, exit]));
  for (const [instanceId, member] of members)
    if (plans.get(member)?.step?.kind === 'exitStandby') exits.set(instanceId, { instanceId, at: now });
  return exits.size > 0 ? [...exits.values()] : undefined;
}

/** With `prefer` a pool's minimum is spread over several groups, and the pools function keeps to it. */
export const minimumOf = ({ group, pool }: OwnNode): number =>
  Math.max(group.min, pool?.prefer.length === 0 ? (pool.onDemand?.min ?? 0) : 0);

/** Why the node cannot make its group one smaller now. `ahead` other nodes have been promised a decrement already. */
export function shrinkRefusalOf(
  { state, next }: Candidate,
  sizes: GroupSizes,
  ahead: number,
): ShrinkRefusal | undefined {
  const { group, machine } = state;
  const projected = sizes.of(group);
  if (next.idle && projected.dueLaunches < 0 && !projected.inDoubt) return 'scalingIn';
  if (projected.desired - ahead <= minimumOf(state)) return 'minimum';
  // Launches can fail for days, and an idle node would be paid for all that time.
  const ignoresLaunches = next.idle && group.launchesFail;
  return sizeRefusal(ignoresLaunches ? { ...projected, dueLaunches: 0 } : projected, {
    kind: 'terminate',
    machine,
    decrement: true,
  });
}
