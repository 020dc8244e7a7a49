// Which nodes `roll` and `wait` mean by a group's name.
import { InputError } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { listNodes } from '../../shared/kube/api.js';
import { labelledGroup, type NodeView } from '../../shared/kube/node.js';
import { groupFinder } from '../../shared/machines/group.js';
import type { Session } from '../session/session.js';
import { groupNameOf } from './group-names.js';
import { readHistory } from './ledgers.js';

export type GroupNamer = (node: NodeView) => string | undefined;

/** A self-managed node need not have a label that names its group. Only Auto Scaling knows all of such a group's nodes. */
export async function groupNamer(session: Session, nodes: NodeView[], asked: readonly string[]): Promise<GroupNamer> {
  const labelled = new Set(nodes.map(labelledGroup));
  const needsAws = labelled.has(undefined) && asked.some((name) => !labelled.has(name));
  if (!needsAws || !session.local.config.cluster) return labelledGroup;
  const groupOf = groupFinder(await session.runtime(session.config).autoScaling.clusterGroups());
  return (node) => labelledGroup(node) ?? groupOf(node)?.name;
}

/** A misspelt name must not pass for a roll that is done. */
export function assertKnownGroups(asked: readonly string[], known: readonly (string | undefined)[]): void {
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const names = nameSome([...new Set(known)].filter((name) => name !== undefined).sort(), 10) || 'none';
  const hint = known.includes(undefined)
    ? '. Some nodes have no label that names their group: pass --cluster, so that AWS is asked'
    : '';
  throw new InputError(`no node is in a group named "${unknown}"; the known groups are: ${names}${hint}`);
}

/** A group that a roll has shrunk to nothing is still known to the history. */
export async function checkGroups(session: Session, groups: readonly string[]): Promise<void> {
  if (groups.length === 0) return;
  const [{ items: nodes }, { entries }] = await Promise.all([listNodes(session.kube), readHistory(session.kube)]);
  const recorded = [...nodes.map(groupNameOf), ...entries.flatMap(({ group }) => group ?? [])];
  const groupOf = await groupNamer(
    session,
    nodes,
    groups.filter((name) => !recorded.includes(name)),
  );
  assertKnownGroups(groups, [...recorded, ...nodes.map(groupOf)]);
}
