import { groupBy } from '../../../shared/basics/collections.js';
import { count } from '../../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../../shared/basics/time.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { holdsSlot, isGoing, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { cordonOf, withCordon } from '../../../shared/lifecycle/notes.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { medicCommand } from '../../../shared/names/commands.js';
import type { NodeFacts } from '../model/context.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { remedyOfReport, wishedRemedy } from '../signals/asked.js';
import { commandToReplace, LEFT_TO_AWS, type RemedyPlanner } from './remedy.js';

/** The nodes that ask for quarantine past their group's limit. Those that have a place keep it; then the oldest mark. */
export function pastQuarantineLimit(oldestFirst: readonly OwnNode[]): Set<NodeState> {
  const hasPlace = (state: OwnNode): boolean => quarantinedAt(state) !== undefined;
  const hasBegun = ({ stored }: OwnNode): boolean => holdsSlot(stored) && stored.remedy === 'quarantine';
  const asking = oldestFirst
    .filter((state) => state.marks.length > 0 && !isGoing(state) && wishedRemedy(state) === 'quarantine')
    .filter((state) => hasPlace(state) || !protectedBy(state.node))
    .sort((a, b) => Number(hasPlace(b)) - Number(hasPlace(a)) || Number(hasBegun(b)) - Number(hasBegun(a)));
  const byGroup = [...groupBy(asking, ({ group }) => group).values()];
  return new Set(
    byGroup.flatMap((members) =>
      members.filter((state, place) => place >= state.policy.quarantine.max && !hasPlace(state)),
    ),
  );
}

export const keptUntil = (state: OwnNode, now: number): number =>
  (quarantinedAt(state) ?? now) + state.policy.quarantine.for;

function kept(facts: NodeFacts, until: string): Decision {
  const cancel = medicCommand(facts.config, 'unmark', facts.state.node.name);
  return decide(
    'Quarantined',
    `Kept cordoned in Standby ${until}, and then terminated. To end it now: ${commandToReplace(facts)}. To put it back in service: ${cancel}`,
  );
}

function whyReplacedInstead({ state, overQuarantineLimit, now }: NodeFacts): string | undefined {
  const { node, policy, reports } = state;
  if (quarantinedAt(state) !== undefined)
    return now >= keptUntil(state, now) && !protectedBy(node) ? 'Its quarantine is over.' : undefined;
  const asksToReplace = reports.some((report) => remedyOfReport(report, policy) === 'replace');
  return overQuarantineLimit.has(state) && asksToReplace
    ? 'Its group is at quarantine.max, and a report asks for replace.'
    : undefined;
}

export const QUARANTINE: RemedyPlanner = {
  whyReplacedInstead,

  refusal(facts) {
    const { state, overQuarantineLimit } = facts;
    const { group, policy } = state;
    const wayOut = `To replace it instead: ${commandToReplace(facts)}`;
    if (!group.provider.hasStandby) return `${group.provider.name} has no Standby to keep a machine in. ${wayOut}`;
    if (!overQuarantineLimit.has(state)) return undefined;
    return `Group ${group.name} already keeps its ${count(policy.quarantine.max, 'machine')} (quarantine.max). ${wayOut}`;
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
    const until = protectedBy(node) ? `while it has ${protectedBy(node)}` : `until ${timestamp(keptUntil(state, now))}`;
    return { state, next: withCordon(stored, cordonOf(node, stored.cordon, now)), decision: kept(facts, until) };
  },
};
