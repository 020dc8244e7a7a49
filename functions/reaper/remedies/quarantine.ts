import { groupBy } from '../../../shared/basics/collections.js';
import { count } from '../../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../../shared/basics/time.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { holdsSlot, isGoing, quarantinedAt } from '../../../shared/lifecycle/life.js';
import { withCordon } from '../../../shared/lifecycle/notes.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { medicCommand } from '../../../shared/names/commands.js';
import type { NodeFacts } from '../guards/guard.js';
import { remedyOfReport, wishedRemedy } from '../plan/asked.js';
import type { Case, OwnCase } from '../plan/case.js';
import { cordon } from '../plan/marking.js';
import { type Decision, decide } from '../plan/reasons.js';
import { commandToReplace, LEFT_TO_AWS, type RemedyPlanner } from './remedy.js';

/** The nodes that ask for quarantine past their group's limit. Those that have a place keep it; then the oldest mark. */
export function pastQuarantineLimit(oldestFirst: readonly OwnCase[]): Set<Case> {
  const hasPlace = (subject: OwnCase): boolean => quarantinedAt(subject) !== undefined;
  const hasBegun = ({ record }: OwnCase): boolean => holdsSlot(record) && record.remedy === 'quarantine';
  const asking = oldestFirst
    .filter((subject) => subject.marks.length > 0 && !isGoing(subject) && wishedRemedy(subject) === 'quarantine')
    .filter((subject) => hasPlace(subject) || !protectedBy(subject.node))
    .sort((a, b) => Number(hasPlace(b)) - Number(hasPlace(a)) || Number(hasBegun(b)) - Number(hasBegun(a)));
  const byGroup = [...groupBy(asking, ({ group }) => group).values()];
  return new Set(
    byGroup.flatMap((members) =>
      members.filter((subject, place) => place >= subject.policy.quarantine.max && !hasPlace(subject)),
    ),
  );
}

export const keptUntil = (subject: OwnCase, now: number): number =>
  (quarantinedAt(subject) ?? now) + subject.policy.quarantine.for;

function kept(facts: NodeFacts, until: string): Decision {
  const cancel = medicCommand(facts.config, 'unmark', facts.subject.node.name);
  return decide(
    'Quarantined',
    `Kept cordoned in Standby ${until}, and then terminated. To end it now: ${commandToReplace(facts)}. To put it back in service: ${cancel}`,
  );
}

function givesWay({ subject, overQuarantineLimit, now }: NodeFacts): string | undefined {
  const { node, policy, reports } = subject;
  if (quarantinedAt(subject) !== undefined)
    return now >= keptUntil(subject, now) && !protectedBy(node) ? 'Its quarantine is over.' : undefined;
  const asksToReplace = reports.some((report) => remedyOfReport(report, policy) === 'replace');
  return overQuarantineLimit.has(subject) && asksToReplace
    ? 'Its group is at quarantine.max, and a report asks for replace.'
    : undefined;
}

export const QUARANTINE: RemedyPlanner = {
  givesWay,

  refusal(facts) {
    const { subject, overQuarantineLimit } = facts;
    const { group, policy } = subject;
    const wayOut = `To replace it instead: ${commandToReplace(facts)}`;
    if (!group.provider.hasStandby) return `${group.provider.name} has no Standby to keep a machine in. ${wayOut}`;
    if (!overQuarantineLimit.has(subject)) return undefined;
    return `Group ${group.name} already keeps its ${count(policy.quarantine.max, 'machine')} (quarantine.max). ${wayOut}`;
  },

  ending({ subject, terms }) {
    if (subject.urgent) return LEFT_TO_AWS;
    const { machine, policy } = subject;
    const time = formatDuration(policy.quarantine.for);
    return {
      soon: decide('EmptyForQuarantine', `No pod runs here. ${machine.id} enters Standby after the quiet period.`),
      step: {
        kind: 'quarantine',
        terms,
        done: decide('Quarantined', `${machine.id} enters Standby, and is kept for ${time}.`),
      },
    };
  },

  follow(facts) {
    const { subject, now } = facts;
    const { node, record, marks, machine } = subject;
    const isOver = marks.length === 0 || wishedRemedy(subject) !== 'quarantine' || givesWay(facts);
    if (isOver || !isStandby(machine)) return undefined;
    const until = protectedBy(node)
      ? `while it has ${protectedBy(node)}`
      : `until ${timestamp(keptUntil(subject, now))}`;
    return { subject, record: withCordon(record, cordon(node, record.cordon, now)), decision: kept(facts, until) };
  },
};
