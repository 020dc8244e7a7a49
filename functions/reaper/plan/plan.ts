import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import { byText } from '../../../shared/basics/text.js';
import { rulesOf } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import type { WorkloadRef } from '../../../shared/kube/pod.js';
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import { shiftedZones } from '../../../shared/machines/zones.js';
import type { Decision as NamedDecision, NodeAction } from '../../../shared/names/events.js';
import type { Outage } from '../../../shared/state/controls.js';
import type { GroupEntry, Ledger } from '../../../shared/state/ledger.js';
import { tallyReports } from '../guards/tally.js';
import type { PlanContext } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { isInGroup, isOwn, needsDecision } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';
import { Workloads } from '../model/workloads.js';
import { pastQuarantineLimit } from '../remedies/quarantine.js';
import type { GroupState } from '../slots/group-state.js';
import { blankEntry, isWorthKeeping, rebuildSlots } from '../slots/group-state.js';
import { freesAt, updatedEntry } from '../slots/replacements.js';
import { exitsOf, groupSizesOf } from '../slots/sizes.js';
import { SlotTable } from '../slots/slot-table.js';
import { assess } from './assess.js';
import { currentLedger, wasLost } from './current-ledger.js';
import { deviationOf, finishPlan } from './finishing.js';
import type { MachineStep } from './machine-steps.js';
import { planEksHooks, planNodelessMachines, planOurHooks, standbyOf } from './machine-steps.js';
import { markedSince } from './marking.js';
import { joinedInstances, planMissingNodes } from './missing-nodes.js';
import { nodeStatesOf } from './node-states.js';
import { Pacer } from './pacing.js';
import { withStuckPodsEvicted } from './stuck-pods.js';
import { triage } from './triage.js';

export interface Plan {
  nodes: NodePlan[];
  machineSteps: MachineStep[];
  /** Saved before any node is touched. */
  ledger: Ledger;
  outages: Outage[];
  /** When a slot that only waits out `settleTime` frees. */
  settlesAt: number[];
  /** The plan holds whatever depends on these, so it is worth making again once they are read. */
  unreadWorkloads: WorkloadRef[];
}

function groupStatesOf(
  { groups, nodes, unplaced }: Snapshot,
  states: readonly OwnNode[],
  { ledger, config, workloads, now }: PlanContext,
): GroupState[] {
  const byGroup = groupBy(states, ({ group }) => group);
  const isLost = wasLost(ledger, nodes);
  return groups.flatMap((group) => {
    const rules = rulesOf(config, group);
    if (!rules.known) return [];
    const members = new Map(byGroup.get(group)?.map((member) => [member.machine.id, member]));
    const known = lookUp(ledger.groups, group.id);
    const entry = known ?? blankEntry(group);
    const groupState = { group, members, entry, policy: rules.policy, unplaced, workloads };
    if (isLost && !known) groupState.entry = { ...entry, slots: rebuildSlots(groupState, now) };
    return { ...groupState, entry: updatedEntry(groupState, now) };
  });
}

/** A group whose policy is unknown keeps its entry in the ledger unchanged. */
function entriesWithoutPolicy({ groups, ledger }: Snapshot, config: Config): [string, GroupEntry][] {
  const unknown = groups.filter((group) => !rulesOf(config, group).known);
  return Object.entries(ledger.groups).filter(([id]) => unknown.some((group) => group.id === id));
}

function oldestMarkFirst(states: readonly NodeState[], now: number): NodeState[] {
  const firstSeen = (state: NodeState): number =>
    Math.min(markedSince(state, now), ...state.reports.map(({ time }) => time));
  return states.toSorted((a, b) => firstSeen(a) - firstSeen(b) || byText(a.node.name, b.node.name));
}

/** What to do with every marked or suspect node, and the ledger that allows it. Pure. */
export function planRemovals(snapshot: Snapshot, config: Config): Plan {
  const { now, controls, groups, readBacks } = snapshot;
  const ledger = currentLedger(snapshot, config);
  const states = nodeStatesOf({ ...snapshot, ledger }, config);
  const members = states.filter(isInGroup);
  const undecided = oldestMarkFirst(states.filter(needsDecision), now);
  const context: PlanContext = {
    now,
    config,
    ledger,
    controls,
    readBacks,
    sizes: groupSizesOf(groups, members, ledger, snapshot),
    workloads: new Workloads(snapshot.workloads, ledger),
    tally: tallyReports(members, snapshot),
    shiftedZones: shiftedZones(snapshot.nodes),
    overQuarantineLimit: pastQuarantineLimit(undecided.filter(isOwn)),
  };

  const groupStates = groupStatesOf(snapshot, states.filter(isOwn), context);
  const withoutPolicy = entriesWithoutPolicy(snapshot, config);
  const slots = new SlotTable(
    groupStates,
    withoutPolicy.map(([, entry]) => entry),
    config,
    snapshot.slowNodes,
  );
  const pacer = new Pacer(slots, context);

  // A node is decided by its marks and the guards, or else by its pods, or else it is a candidate for a slot.
  const decided: NodePlan[] = [];
  const candidates: Candidate[] = [];
  const deviations = new Map<NodeState, string | undefined>();
  for (const state of undecided) {
    const triaged = triage(state, context);
    if (!('decision' in triaged)) deviations.set(state, deviationOf(triaged));
    const assessed = 'decision' in triaged ? triaged : assess(triaged, snapshot, context);
    if (!('decision' in assessed)) candidates.push(assessed);
    else decided.push(pacer.note(assessed === triaged ? assessed : withStuckPodsEvicted(assessed, snapshot, context)));
  }

  const needSlots = [...candidates, ...decided.filter(({ next }) => holdsSlot(next))];
  slots.takeBackAllBut(new Set(needSlots.map(({ state }) => state)), now);
  const joined = joinedInstances(snapshot.nodes);
  const missingNodeSteps = groupStates.flatMap((groupState) => planMissingNodes(groupState, joined, slots, context));
  const paced = pacer.planAll(candidates).map((plan) => withStuckPodsEvicted(plan, snapshot, context));
  const nodes = [...paced, ...decided].map((plan) => finishPlan(plan, deviations.get(plan.state), now));

  const plans = new Map(nodes.map((plan) => [plan.state, plan]));
  for (const groupState of groupStates)
    groupState.entry = {
      ...groupState.entry,
      standby: standbyOf(groupState, plans, now),
      exits: exitsOf(groupState, plans, now),
    };
  const kept = groupStates.filter(({ entry }) => isWorthKeeping(entry));
  const isRebuilt = undecided.every(({ group, policy }) => !group || policy);
  return {
    nodes,
    machineSteps: [
      ...planOurHooks(groups, nodes, config),
      ...planEksHooks(members),
      ...missingNodeSteps,
      ...kept.flatMap((groupState) => planNodelessMachines(groupState, context)),
    ],
    ledger: {
      ...ledger,
      rebuild: isRebuilt ? undefined : ledger.rebuild,
      groups: Object.fromEntries([...withoutPolicy, ...kept.map(({ group, entry }) => [group.id, entry])]),
      surplus: pacer.surplus.toLedger(),
    },
    outages: context.tally.outages,
    unreadWorkloads: [...context.workloads.unread.values()],
    settlesAt: kept
      .flatMap(({ entry, policy }) => entry.slots.flatMap((slot) => freesAt(slot, policy) ?? []))
      .filter((at) => at > now),
  };
}

export type NodeDecision = NamedDecision<NodeAction>;

/** Decisions by node name, from each node's name and decision. */
export const toDecisions = (decided: Iterable<[string, Decision]>): NodeDecision[] =>
  [...decided].map(([name, decision]) => ({ name, ...decision })).sort((a, b) => byText(a.name, b.name));

export const decisionsOf = ({ nodes }: Plan): NodeDecision[] =>
  toDecisions(nodes.map(({ state, decision }) => [state.node.name, decision]));
