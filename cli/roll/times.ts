// Which roll each chosen node is part of. A roll is known by its time.
import { groupBy } from '../../shared/basics/collections.js';
import { wholeSecond } from '../../shared/basics/time.js';
import type { NodeView } from '../../shared/kube/node.js';
import type { History } from '../../shared/state/history.js';
import { rollThread } from '../../shared/state/history.js';
import { rollAnnotation } from '../../shared/state/roll.js';
import { peek } from '../../shared/state/stored.js';
import type { GroupNamer } from '../cluster/group-members.js';

export interface RollFacts {
  /** All of the cluster's. */
  nodes: readonly NodeView[];
  history: History;
  groupOf: GroupNamer;
  /** The chosen nodes are known to be outdated. */
  areOutdated: boolean;
  now: number;
}

const timeOn = (node: NodeView): number | undefined => peek(rollAnnotation, node)?.time;

const timesOn = (nodes: readonly NodeView[]): number[] =>
  [...new Set(nodes.flatMap((node) => timeOn(node) ?? []))].sort((a, b) => a - b);

/**
 * A roll that is under way keeps its time, so the same command can be run again. A node that joined during that roll is
 * left out, unless it is outdated too.
 */
export function rollTimes(chosen: readonly NodeView[], facts: RollFacts): Map<NodeView, number> {
  const { nodes, history, groupOf, areOutdated, now } = facts;
  // The server's clock is known only to a second, and no node may be newer than its own roll.
  const fresh = chosen.reduce((latest, { createdAt }) => Math.max(latest, createdAt), wholeSecond(now));
  const [ofChosen, allMembers] = [timesOn(chosen), groupBy(nodes, groupOf)];
  const times = new Map<NodeView, number>();
  for (const [group, members] of groupBy(chosen, groupOf)) {
    // One group may be done while the roll goes on in another.
    const hasPassedHere = (time: number): boolean =>
      history.entries.some(
        (entry) => entry.thread === rollThread(time) && entry.group === group && entry.outcome !== 'cancelled',
      );
    const fitsAll = (time: number): boolean => members.every(({ createdAt }) => createdAt <= time);
    const began =
      timesOn(allMembers.get(group) ?? [])[0] ?? ofChosen.find((time) => hasPassedHere(time) || fitsAll(time)) ?? fresh;
    for (const node of members) {
      const time = timeOn(node) ?? (node.createdAt <= began ? began : undefined);
      if (time !== undefined || areOutdated) times.set(node, time ?? fresh);
    }
  }
  return times;
}
