// Which nodes a `roll` command means.
import { groupBy } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { byText, nameSome } from '../../shared/basics/text.js';
import { foreignManager } from '../../shared/config/policy.js';
import type { NodeView } from '../../shared/kube/node.js';
import { isGoing, lifeOf, quarantinedAt } from '../../shared/lifecycle/life.js';
import { assertKnownGroups, type GroupNamer } from '../cluster/group-members.js';
import { assertNotEmpty, nodesMatching } from '../cluster/select-nodes.js';
import type { Session } from '../session/session.js';
import { tell } from '../terminal/output.js';

export interface Choice {
  groups: string[];
  selector?: string;
  olderThan?: number;
  outdated?: boolean;
}

export function assertChoice({ groups, selector, olderThan, outdated }: Choice): void {
  assertNotEmpty(selector);
  if (groups.length > 0 && selector !== undefined) throw new InputError('give either groups or --selector');
  if (groups.length === 0 && selector === undefined && !olderThan && !outdated)
    throw new InputError('say which nodes: give groups, --selector, --older-than or --outdated');
}

export const namesOf = (nodes: readonly NodeView[]): string => nameSome(nodes.map(({ name }) => name));

/** Keeps the nodes for which `objection` gives nothing, and says why the others are left out. */
export function leavingOut(nodes: readonly NodeView[], objection: (node: NodeView) => string | undefined): NodeView[] {
  const byObjection = groupBy(nodes, objection);
  for (const [words, members] of byObjection) if (words) tell(`Left out, because ${words}: ${namesOf(members)}.`);
  return byObjection.get(undefined) ?? [];
}

/** The nodes of the named groups, or those that the selector matches, or else all. */
export async function inScope(
  session: Session,
  nodes: NodeView[],
  choice: Choice,
  groupOf: GroupNamer,
): Promise<NodeView[]> {
  const { groups, selector } = choice;
  if (selector !== undefined) return nodesMatching(session.kube, selector);
  assertKnownGroups(groups, nodes.map(groupOf));
  return nodes.filter((node) => groups.length === 0 || groups.includes(groupOf(node) ?? ''));
}

/** Of the nodes in scope, those that a roll can replace and that `--older-than` and `--outdated` leave. */
export async function narrow(
  session: Session,
  nodes: NodeView[],
  { olderThan, outdated }: Choice,
): Promise<NodeView[]> {
  const now = session.clock.now();
  const isStaying = (node: NodeView): boolean => {
    const life = lifeOf(node, undefined, now);
    return !isGoing(life) && quarantinedAt(life) === undefined;
  };
  const old = nodes
    .filter((node) => isStaying(node) && (!olderThan || now - node.createdAt > olderThan))
    .sort((a, b) => byText(a.name, b.name));
  const ours = leavingOut(old, (node) => {
    const manager = foreignManager(session.config, node);
    if (manager) return `${manager} manages the machine`;
    return node.instanceId ? undefined : 'the node names no EC2 instance';
  });
  if (!outdated) return ours;

  // It loads the EC2 client, which would slow the start of every command.
  const { readOutdated } = await import('./outdated.js');
  const verdictOn = await readOutdated(session, ours);
  const judged = leavingOut(ours, (node) => {
    const { unknownBecause } = verdictOn(node);
    return unknownBecause && `--outdated cannot tell (${unknownBecause})`;
  });
  return judged.filter((node) => verdictOn(node).isOutdated);
}
