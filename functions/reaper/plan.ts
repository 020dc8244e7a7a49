import { groupBy, lookUp } from '../../shared/basics/collections.js';
import { byText } from '../../shared/basics/text.js';
import { rulesOf } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import { holdsSlot } from '../../shared/lifecycle/life.js';
import { shiftedZones } from '../../shared/machines/zones.js';
import type { Decision as NamedDecision, NodeAction } from '../../shared/names/events.js';
import { type Outage, withoutEndedPauses } from '../../shared/state/controls.js';
import type { GroupEntry, Ledger } from '../../shared/state/ledger.js';
import { takeCensus } from './guards/census.js';
import type { Scene } from './guards/guard.js';
import { assess } from './plan/assess.js';
import { type Case, isInGroup, isOwn, needsDecision, type OwnCase, openCases } from './plan/case.js';
import { departureFrom, finishPlan } from './plan/finishing.js';
import { type MachineStep, planEksHooks, planOurHooks, planStrays, standbyOf } from './plan/machine-steps.js';
import { markedSince } from './plan/marking.js';
import type { Candidate, NodePlan } from './plan/node-plan.js';
import { Pacer } from './plan/pacing.js';
import type { Decision } from './plan/reasons.js';
import {
  blankEntry,
  freesAt,
  type GroupCase,
  isWorthKeeping,
  rebuildSlots,
  settle,
  withoutIdleSlots,
} from './plan/slots.js';
import { triage } from './plan/triage.js';
import { pastQuarantineLimit } from './remedies/quarantine.js';
import type { Snapshot } from './snapshot.js';

export interface Plan {
  nodes: NodePlan[];
  machineSteps: MachineStep[];
  /** Saved before any node is touched. */
  ledger: Ledger;
  outages: Outage[];
  /** When a slot that only waits out `settleTime` frees. */
  settlesAt: number[];
}

function openGroupCases(
  { groups, ledger, unplaced, now }: Snapshot,
  cases: readonly OwnCase[],
  config: Config,
): GroupCase[] {
  const byGroup = groupBy(cases, ({ group }) => group);
  // A first installation has no ledger either, but then no node has a record.
  const wasLost = ledger.rebuild && cases.some(({ record }) => record.markedAt !== undefined);
  return groups.flatMap((group) => {
    const rules = rulesOf(config, group);
    if (!rules.known) return [];
    const members = new Map(byGroup.get(group)?.map((member) => [member.machine.id, member]));
    const known = lookUp(ledger.groups, group.id);
    const entry = known ?? blankEntry(group);
    const groupCase = { group, members, entry, policy: rules.policy, unplaced };
    if (wasLost && !known) groupCase.entry = { ...entry, slots: rebuildSlots(groupCase, now) };
    return { ...groupCase, entry: settle(groupCase, now) };
  });
}

/** Nothing can be judged of a group whose policy is unknown, so its entry stays as it is. */
function unjudgedEntries({ groups, ledger }: Snapshot, config: Config): [string, GroupEntry][] {
  const unknown = groups.filter((group) => !rulesOf(config, group).known);
  return Object.entries(ledger.groups).filter(([id]) => unknown.some((group) => group.id === id));
}

function oldestMarkFirst(cases: readonly Case[], now: number): Case[] {
  const firstSeen = (subject: Case): number =>
    Math.min(markedSince(subject, now), ...subject.reports.map(({ time }) => time));
  return cases.toSorted((a, b) => firstSeen(a) - firstSeen(b) || byText(a.node.name, b.node.name));
}

/** What to do with every marked or suspect node, and the ledger that allows it. Pure. */
export function planRemovals(snapshot: Snapshot, config: Config): Plan {
  const { now, controls, groups } = snapshot;
  const ledger = withoutEndedPauses(snapshot.ledger, controls, now);
  const cases = openCases(snapshot, config);
  const members = cases.filter(isInGroup);
  const undecided = oldestMarkFirst(cases.filter(needsDecision), now);
  const scene: Scene = {
    now,
    config,
    ledger,
    controls,
    census: takeCensus(members, snapshot),
    shiftedZones: shiftedZones(snapshot.nodes),
    overQuarantineLimit: pastQuarantineLimit(undecided.filter(isOwn)),
  };

  // A node is decided by its marks and the guards, or else by its pods, or else it is a candidate for a slot.
  const decided: NodePlan[] = [];
  const candidates: Candidate[] = [];
  const departures = new Map<Case, string | undefined>();
  for (const subject of undecided) {
    const triaged = triage(subject, scene);
    if (!('decision' in triaged)) departures.set(subject, departureFrom(triaged));
    const assessed = 'decision' in triaged ? triaged : assess(triaged, snapshot, scene);
    if ('decision' in assessed) decided.push(assessed);
    else candidates.push(assessed);
  }

  const groupCases = openGroupCases(snapshot, cases.filter(isOwn), config);
  const needSlots = new Set<Case>(
    [...candidates, ...decided.filter(({ record }) => holdsSlot(record))].map(({ subject }) => subject),
  );
  for (const groupCase of groupCases)
    groupCase.entry = { ...groupCase.entry, slots: withoutIdleSlots(groupCase, (member) => needSlots.has(member)) };
  const unjudged = unjudgedEntries(snapshot, config);
  const pacer = new Pacer(
    groupCases,
    unjudged.map(([, entry]) => entry),
    scene,
  );
  for (const plan of decided) pacer.notice(plan);
  const nodes = [...pacer.planAll(candidates), ...decided].map((plan) =>
    finishPlan(plan, departures.get(plan.subject), now),
  );

  const plans = new Map(nodes.map((plan) => [plan.subject, plan]));
  for (const groupCase of groupCases)
    groupCase.entry = { ...groupCase.entry, standby: standbyOf(groupCase, plans, now) };
  const kept = groupCases.filter(({ entry }) => isWorthKeeping(entry));
  const isRebuilt = undecided.every(({ group, policy }) => !group || policy);
  return {
    nodes,
    machineSteps: [
      ...planOurHooks(groups, nodes, config),
      ...planEksHooks(members),
      ...kept.flatMap((groupCase) => planStrays(groupCase, scene)),
    ],
    ledger: {
      ...ledger,
      rebuild: isRebuilt ? undefined : ledger.rebuild,
      groups: Object.fromEntries([...unjudged, ...kept.map(({ group, entry }) => [group.id, entry])]),
      surplus: pacer.surplus.toLedger(),
    },
    outages: scene.census.outages,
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
  toDecisions(nodes.map(({ subject, decision }) => [subject.node.name, decision]));
