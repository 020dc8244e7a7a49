import { groupBy, lookUp } from '../../shared/basics/collections.js';
import { byText, plain } from '../../shared/basics/text.js';
import { policyOf, poolOf } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import type { Taint } from '../../shared/kube/node.js';
import type { Decision, NodeAction } from '../../shared/names/events.js';
import { BAD_TAINT } from '../../shared/names/keys.js';
import { parseMode } from '../../shared/names/modes.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { assess, type Candidate } from './plan/assess.js';
import { type Case, type GroupCase, inGroup, needsDecision, openCases } from './plan/case.js';
import { type HookStep, planHooks } from './plan/hooks.js';
import { markedSince } from './plan/marking.js';
import type { NodePlan } from './plan/node-plan.js';
import { reportGuard } from './plan/outage.js';
import { Pacer, withoutIdleSlots } from './plan/pacing.js';
import type { Verdict } from './plan/reasons.js';
import { blankHistory, type Fleet, isWorthKeeping, rebuildSlots, settle } from './plan/slots.js';
import { triage } from './plan/triage.js';
import type { Snapshot } from './snapshot.js';

export interface Plan {
  nodes: NodePlan[];
  hooks: HookStep[];
  /** Saved before any node is touched. */
  ledger: Ledger;
  /** When a slot that only waits out `settleTime` frees. */
  settlesAt: number[];
}

function gatherFleets({ groups, ledger, now }: Snapshot, cases: readonly GroupCase[], config: Config): Fleet[] {
  const byGroup = groupBy(cases, ({ group }) => group);
  // A first installation has no ledger either, but then no node has a record.
  const wasLost = ledger.rebuild && cases.some(({ record }) => record.markedAt !== undefined);
  return groups.map((group) => {
    const members = new Map(byGroup.get(group)?.map((member) => [member.node.instanceId, member]));
    const history = lookUp(ledger.groups, group.id) ?? blankHistory(group);
    const fleet = { group, members, history, policy: policyOf(config, poolOf(config, group)) };
    if (wasLost) fleet.history = { ...history, slots: rebuildSlots(fleet, now) };
    return { ...fleet, history: settle(fleet, now) };
  });
}

function warningsAbout({ key, value, effect }: Taint): string[] {
  const isMisspelt = key === BAD_TAINT && value && value !== 'true' && !parseMode(value);
  return [
    ...(effect === 'NoExecute'
      ? ['Warning: the mark is NoExecute, so Kubernetes itself evicts pods past every budget.']
      : []),
    ...(isMisspelt ? [`The mark's value "${plain(value, 63)}" is no mode, so the configured one applies.`] : []),
  ];
}

function withWarnings(plan: NodePlan): NodePlan {
  // First, because a sentence may end with a command.
  const message = [...new Set(plan.subject.marks.flatMap(warningsAbout)), plan.verdict.message].join(' ');
  return { ...plan, verdict: { ...plan.verdict, message } };
}

/** What to do with every marked or suspect node, and the ledger that allows it. Pure. */
export function planRemovals(snapshot: Snapshot, config: Config): Plan {
  const { now, ledger, groups } = snapshot;
  const cases = openCases(snapshot, config);
  const ours = cases.filter(inGroup);
  const guard = reportGuard(ours, config.health, now);
  const fleets = gatherFleets(snapshot, ours, config);

  const decided: NodePlan[] = [];
  const candidates: Candidate[] = [];
  const firstSeen = (subject: Case): number =>
    Math.min(markedSince(subject, now), ...subject.reports.map(({ time }) => time));
  const oldestFirst = cases
    .filter(needsDecision)
    .sort((a, b) => firstSeen(a) - firstSeen(b) || byText(a.node.name, b.node.name));
  for (const subject of oldestFirst) {
    const triaged = triage(subject, snapshot, config, guard);
    const assessed = 'verdict' in triaged ? triaged : assess(triaged, snapshot);
    if ('verdict' in assessed) decided.push(assessed);
    else candidates.push(assessed);
  }

  const needSlots = new Set<Case>(
    [...candidates, ...decided.filter(({ record }) => record?.startedAt !== undefined)].map(({ subject }) => subject),
  );
  for (const fleet of fleets)
    fleet.history = { ...fleet.history, slots: withoutIdleSlots(fleet, (member) => needSlots.has(member)) };

  const fleetsByGroup = new Map(fleets.map((fleet) => [fleet.group, fleet]));
  const pacer = new Pacer(
    ({ group }) => fleetsByGroup.get(group) as Fleet,
    fleets,
    config.removal.maxInFlightTotal,
    now,
  );
  for (const plan of decided) if (inGroup(plan.subject)) pacer.notice(plan.subject, plan);
  const nodes = [...pacer.planAll(candidates), ...decided].map(withWarnings);

  const kept = fleets.filter(({ history }) => isWorthKeeping(history));
  return {
    nodes,
    hooks: planHooks(groups, nodes, config),
    ledger: {
      ...ledger,
      rebuild: undefined,
      groups: Object.fromEntries(kept.map(({ group, history }) => [group.id, history])),
    },
    settlesAt: kept.flatMap(({ history, policy }) =>
      history.slots.flatMap(({ replacedAt }) =>
        replacedAt !== undefined && replacedAt + policy.settleTime > now ? replacedAt + policy.settleTime : [],
      ),
    ),
  };
}

export type NodeDecision = Decision<NodeAction>;

/** Decisions by node name, from each node's name and verdict. */
export const toDecisions = (verdicts: Iterable<[string, Verdict]>): NodeDecision[] =>
  [...verdicts].map(([name, verdict]) => ({ name, ...verdict })).sort((a, b) => byText(a.name, b.name));

export const decisionsOf = ({ nodes }: Plan): NodeDecision[] =>
  toDecisions(nodes.map(({ subject, verdict }) => [subject.node.name, verdict]));
