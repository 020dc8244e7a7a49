import { groupBy, lookUp } from '../../shared/basics/collections.js';
import { byText, plain } from '../../shared/basics/text.js';
import { rulesOf } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import type { Taint } from '../../shared/kube/node.js';
import { holdsSlot } from '../../shared/lifecycle/life.js';
import { withConditions } from '../../shared/lifecycle/notes.js';
import type { Decision as NamedDecision, NodeAction } from '../../shared/names/events.js';
import { BAD_TAINT } from '../../shared/names/keys.js';
import { parseMode } from '../../shared/names/modes.js';
import { type Outage, withoutEndedPauses } from '../../shared/state/controls.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { takeCensus } from './guards/census.js';
import { assess } from './plan/assess.js';
import { type Case, isInGroup, isOwn, needsDecision, type OwnCase, openCases } from './plan/case.js';
import { type HookStep, planHooks } from './plan/hooks.js';
import { markedSince } from './plan/marking.js';
import type { Candidate, NodePlan } from './plan/node-plan.js';
import { Pacer } from './plan/pacing.js';
import type { Decision } from './plan/reasons.js';
import { firedConditions } from './plan/signals.js';
import { blankEntry, type GroupCase, isWorthKeeping, rebuildSlots, settle, withoutIdleSlots } from './plan/slots.js';
import { triage } from './plan/triage.js';
import type { Snapshot } from './snapshot.js';

export interface Plan {
  nodes: NodePlan[];
  hooks: HookStep[];
  /** Saved before any node is touched. */
  ledger: Ledger;
  outages: Outage[];
  /** When a slot that only waits out `settleTime` frees. */
  settlesAt: number[];
}

function openGroupCases({ groups, ledger, now }: Snapshot, cases: readonly OwnCase[], config: Config): GroupCase[] {
  const byGroup = groupBy(cases, ({ group }) => group);
  // A first installation has no ledger either, but then no node has a record.
  const wasLost = ledger.rebuild && cases.some(({ record }) => record.markedAt !== undefined);
  return groups.flatMap((group) => {
    const rules = rulesOf(config, group);
    if (!rules.known) return [];
    const members = new Map(byGroup.get(group)?.map((member) => [member.machine.id, member]));
    const known = lookUp(ledger.groups, group.id);
    const entry = known ?? blankEntry(group);
    const groupCase = { group, members, entry, policy: rules.policy };
    if (wasLost && !known) groupCase.entry = { ...entry, slots: rebuildSlots(groupCase, now) };
    return { ...groupCase, entry: settle(groupCase, now) };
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
  const message = [...new Set(plan.subject.marks.flatMap(warningsAbout)), plan.decision.message].join(' ');
  return { ...plan, decision: { ...plan.decision, message } };
}

const rememberingConditions = (plan: NodePlan): NodePlan =>
  plan.decision.action === 'release'
    ? plan
    : { ...plan, record: withConditions(plan.record, firedConditions(plan.subject.weighed)) };

/** What to do with every marked or suspect node, and the ledger that allows it. Pure. */
export function planRemovals(snapshot: Snapshot, config: Config): Plan {
  const { now, controls, groups } = snapshot;
  const ledger = withoutEndedPauses(snapshot.ledger, controls, now);
  const cases = openCases(snapshot, config);
  const ours = cases.filter(isOwn);
  const scene = { now, config, ledger, controls, census: takeCensus(cases.filter(isInGroup), snapshot) };
  const groupCases = openGroupCases(snapshot, ours, config);

  const decided: NodePlan[] = [];
  const candidates: Candidate[] = [];
  const firstSeen = (subject: Case): number =>
    Math.min(markedSince(subject, now), ...subject.reports.map(({ time }) => time));
  const oldestFirst = cases
    .filter(needsDecision)
    .sort((a, b) => firstSeen(a) - firstSeen(b) || byText(a.node.name, b.node.name));
  for (const subject of oldestFirst) {
    const triaged = triage(subject, scene);
    const assessed = 'decision' in triaged ? triaged : assess(triaged, snapshot);
    if ('decision' in assessed) decided.push(assessed);
    else candidates.push(assessed);
  }

  const needSlots = new Set<Case>(
    [...candidates, ...decided.filter(({ record }) => holdsSlot(record))].map(({ subject }) => subject),
  );
  for (const groupCase of groupCases)
    groupCase.entry = { ...groupCase.entry, slots: withoutIdleSlots(groupCase, (member) => needSlots.has(member)) };

  // Nothing can be judged of a group whose policy is unknown, so its entry stays as it is.
  const unknown = groups.filter((group) => !rulesOf(config, group).known);
  const frozen = Object.entries(ledger.groups).filter(([id]) => unknown.some((group) => group.id === id));
  const pacer = new Pacer(
    groupCases,
    frozen.map(([, entry]) => entry),
    scene,
  );
  for (const plan of decided) pacer.notice(plan);
  const nodes = [...pacer.planAll(candidates), ...decided].map(withWarnings).map(rememberingConditions);

  const kept = groupCases.filter(({ entry }) => isWorthKeeping(entry));
  return {
    nodes,
    hooks: planHooks(groups, nodes, config),
    ledger: {
      ...ledger,
      rebuild:
        (ledger.rebuild && cases.some((subject) => subject.group && !subject.policy && needsDecision(subject))) ||
        undefined,
      groups: Object.fromEntries([...frozen, ...kept.map(({ group, entry }) => [group.id, entry])]),
    },
    outages: scene.census.outages,
    settlesAt: kept.flatMap(({ entry, policy }) =>
      entry.slots.flatMap(({ replacedAt }) =>
        replacedAt !== undefined && replacedAt + policy.settleTime > now ? replacedAt + policy.settleTime : [],
      ),
    ),
  };
}

export type NodeDecision = NamedDecision<NodeAction>;

/** Decisions by node name, from each node's name and decision. */
export const toDecisions = (decided: Iterable<[string, Decision]>): NodeDecision[] =>
  [...decided].map(([name, decision]) => ({ name, ...decision })).sort((a, b) => byText(a.name, b.name));

export const decisionsOf = ({ nodes }: Plan): NodeDecision[] =>
  toDecisions(nodes.map(({ subject, decision }) => [subject.node.name, decision]));
