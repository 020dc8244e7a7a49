import { groupBy } from '../../../shared/basics/collections.js';
import { count } from '../../../shared/basics/text.js';
import { END_OF_TIME, formatDuration, timestamp } from '../../../shared/basics/time.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { holdsSlot, isGoing, isInOurStandby, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withCordon } from '../../../shared/lifecycle/notes.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { suggestMedic } from '../../../shared/names/commands.js';
import { REMOVAL_ANNOTATION } from '../../../shared/names/keys.js';
import { formatMarkValue } from '../../../shared/names/mark-value.js';
import type { NodeFacts } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import { restsOnReports } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { remedyOfReport, wishedRemedy } from '../signals/asked.js';
import { LEFT_TO_AWS, offerReplace, type RemedyPlanner } from './remedy.js';

/** The nodes that ask for quarantine past their group's limit. Those that have a place keep it; then the oldest mark. */
export function pastQuarantineLimit(oldestFirst: readonly OwnNode[]): Set<NodeState> {
  const hasPlace = (state: OwnNode): boolean => quarantinedAt(state) !== undefined;
  const hasBegun = ({ stored }: OwnNode): boolean => holdsSlot(stored) && stored.remedy === 'quarantine';
  const asking = oldestFirst
    .filter((state) => state.marks.length > 0 && !isGoing(state) && wishedRemedy(state) === 'quarantine')
    .filter((state) => hasPlace(state) || (state.group.provider.hasStandby && !protectedBy(state.node)))
    .sort((a, b) => Number(hasPlace(b)) - Number(hasPlace(a)) || Number(hasBegun(b)) - Number(hasBegun(a)));
  const byGroup = [...groupBy(asking, ({ group }) => group).values()];
  return new Set(
    byGroup.flatMap((members) =>
      members.filter((state, place) => place >= state.policy.quarantine.max && !hasPlace(state)),
    ),
  );
}

export function keptUntil(state: OwnNode, now: number): number {
  const since = quarantinedAt(state);
  return since === undefined ? (state.standbyNote?.keptUntil ?? now) : since + state.policy.quarantine.for;
}

function kept(facts: NodeFacts, until: string): Decision {
  const cancel = suggestMedic(facts.config, 'To put it back in service', 'unmark', facts.state.node.name);
  const message = `Kept cordoned in Standby ${until}.`;
  return decide('Quarantined', message, offerReplace(facts, 'To end it now'), cancel);
}

function whyReplacedInstead({ state, overQuarantineLimit, now }: NodeFacts): string | undefined {
  const { node, policy, reports } = state;
  if (quarantinedAt(state) !== undefined)
    return now >= keptUntil(state, now) && !protectedBy(node) ? 'Its quarantine is over.' : undefined;
  const asksToReplace = reports.some((report) => remedyOfReport(report, policy) === 'replace');
  return overQuarantineLimit.has(state) && asksToReplace && restsOnReports(state)
    ? 'Its group is at quarantine.max, and a report asks for replace.'
    : undefined;
}

export const QUARANTINE: RemedyPlanner = {
  whyReplacedInstead,

  refusal({ state, overQuarantineLimit }) {
    const { group, policy } = state;
    if (!group.provider.hasStandby) return `${group.provider.name} has no Standby to keep a machine in.`;
    if (!overQuarantineLimit.has(state)) return undefined;
    return `Group ${group.name} already keeps its ${count(policy.quarantine.max, 'machine')} (quarantine.max).`;
  },

  ending({ state, rules }) {
    if (state.urgent) return LEFT_TO_AWS;
    const { machine, policy } = state;
    const time = formatDuration(policy.quarantine.for);
    return {
      soon: decide('EmptyForQuarantine', `No pod runs here. ${machine.id} enters Standby after the quiet period.`),
      step: {
        kind: 'quarantine',
        rules,
        done: decide('Quarantined', `${machine.id} enters Standby, and is kept for ${time}.`),
      },
    };
  },

  follow(facts) {
    const { state, now } = facts;
    const { node, stored, marks, machine } = state;
    const isOver = marks.length === 0 || wishedRemedy(state) !== 'quarantine' || whyReplacedInstead(facts);
    if (isOver || !isStandby(machine)) return undefined;
    const end = keptUntil(state, now);
    const untilEnd = end >= END_OF_TIME ? 'for ever' : `until ${timestamp(end)}, and then terminated`;
    const until = protectedBy(node) ? `while it has ${protectedBy(node)}, and then terminated` : untilEnd;
    return { state, next: withCordon(stored, cordonOf(node, stored.cordon, now)), decision: kept(facts, until) };
  },
};

/** A kubelet whose Node is deleted registers a new one, with no mark and no record. Only the ledger then knows. */
export const hasLostQuarantine = (state: NodeState): boolean =>
  state.standbyNote?.keptUntil !== undefined &&
  !(REMOVAL_ANNOTATION in state.node.annotations) &&
  isInOurStandby(state);

export function restoreQuarantine({ state, now }: NodeFacts): NodePlan | undefined {
  if (!hasLostQuarantine(state)) return undefined;
  const { node, stored, policy, group, marks } = state;
  const since = keptUntil(state, now) - policy.quarantine.for;
  const asked = { mode: 'wait', remedy: 'quarantine' } as const;
  const marked = after.mark(after.changeRemedy(stored, asked.remedy), {
    mode: asked.mode,
    group: group.name,
    markedAt: since,
    taint: marks.length === 0 ? { value: formatMarkValue(asked), timeAdded: timestamp(now) } : undefined,
    cordon: cordonOf(node, undefined, now),
  });
  const decision = decide(
    'Quarantined',
    'The node lost its record while its machine was in quarantine, so the quarantine goes on.',
  );
  return { state, next: after.quarantine(marked, since), decision, dueAt: now };
}
