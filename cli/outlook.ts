// What `mark` tells a person before it marks.
import { decisionsOf, PROBATION } from '../functions/reaper/api.js';
import { groupBy } from '../shared/basics/collections.js';
import { count, nameSome } from '../shared/basics/text.js';
import { wholeSecond } from '../shared/basics/time.js';
import { listNodes } from '../shared/kube/api.js';
import { formatTaint, type NodeView, type Taint } from '../shared/kube/node.js';
import { BAD_TAINT } from '../shared/names/keys.js';
import type { Ledger } from '../shared/state/ledger.js';
import { forecast } from './forecast.js';
import { groupNameOf } from './group-names.js';
import type { Session } from './session.js';

export const withMark = ({ taints }: NodeView, mark: Taint): Taint[] => [
  ...taints.filter(({ key }) => key !== BAD_TAINT),
  mark,
];

export async function outlook(
  session: Session,
  chosen: readonly NodeView[],
  mark: Taint,
  ledger: Ledger,
): Promise<string[]> {
  const names = new Set(chosen.map(({ name }) => name));
  const nodes = (await listNodes(session.kube)).items.map((node) =>
    names.has(node.name) ? { ...node, taints: withMark(node, mark) } : node,
  );
  const { plan } = await forecast(session, nodes, ledger.pauses);
  const decisions = decisionsOf(plan).filter(({ name }) => names.has(name));
  const byOutcome = groupBy(decisions, ({ action, reason }) => `${action} (${reason})`);
  return [
    `This puts ${formatTaint(mark)} on ${chosen.length} of ${count(nodes.length, 'node')} in ${session.where}.`,
    'Each will be emptied and terminated. At first:',
    ...[...byOutcome].map(
      ([outcome, members]) => `${members.length} ${outcome}: ${nameSome(members.map(({ name }) => name))}`,
    ),
  ];
}

/** The reaper takes a mark on a new replacement for a sign that the group launches bad nodes. */
export function freshRollWarnings(chosen: readonly NodeView[], ledger: Ledger, now: number): string[] {
  return Object.values(ledger.groups).flatMap(({ name, replacing }) => {
    if (!replacing) return [];
    const isFresh = (node: NodeView): boolean =>
      groupNameOf(node) === name && node.createdAt >= wholeSecond(replacing.from) && now - node.createdAt < PROBATION;
    const fresh = chosen.filter(isFresh).map((node) => node.name);
    if (fresh.length === 0) return [];
    return `warning: group ${name} was just rolled, and these are its new nodes: ${nameSome(fresh)}. Marking one so soon counts as a failed replacement, and two of those pause the group.`;
  });
}
