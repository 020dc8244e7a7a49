// An act is written down as unconfirmed before it is done, and confirmed afterwards. So a crash at any point leaves
// an entry that the next sweep can confirm or drop from what it finds.
import { groupBy } from '../../../shared/basics/collections.js';
import { HOUR, MINUTE } from '../../../shared/basics/time.js';
import type { NodeView } from '../../../shared/kube/node.js';
import {
  isInOurStandby,
  type Life,
  lifeOf,
  quarantinedAt,
  rebootOf,
  wasAskedToTerminate,
} from '../../../shared/lifecycle/life.js';
import { isLeaving } from '../../../shared/machines/machine.js';
import { bounded, type History, type HistoryEntry } from '../../../shared/state/history.js';
import type { Snapshot } from '../model/snapshot.js';

/** A node belongs to the same roll as an earlier one if it is marked this soon after the earlier one has gone. */
const ROLL_GAP = HOUR;

export type Verdict = 'happened' | 'didNotHappen' | 'unknown';

/** What a node that is still there says about an entry. */
export function verdictOf({ outcome }: HistoryEntry, node: NodeView, life: Life): Verdict {
  const judged = (wasAsked: boolean, isDone: boolean): Verdict => {
    if (!wasAsked) return 'didNotHappen';
    return isDone ? 'happened' : 'unknown';
  };
  const isMarked = life.stored.markedAt !== undefined;
  const isOver = life.phase === 'leaving' || !life.machine;
  switch (outcome) {
    case 'terminated':
      return judged(wasAskedToTerminate(life) || life.phase === 'leaving', isOver || isLeaving(life.machine));
    case 'interrupted':
      return judged(isMarked || life.phase === 'leaving', isOver);
    case 'rebooted':
      return judged(rebootOf(life) !== undefined, node.bootId !== rebootOf(life)?.bootId);
    case 'quarantined':
      return judged(quarantinedAt(life) !== undefined, isInOurStandby(life));
    case 'cancelled':
      return isMarked ? 'didNotHappen' : 'happened';
  }
}

/** Gives a way to ask what the snapshot says about an entry. */
export function verdictsFrom({ nodes, groups, now }: Snapshot): (entry: HistoryEntry) => Verdict {
  const byInstance = groupBy(nodes, ({ instanceId }) => instanceId);
  return (entry) => {
    const { instanceId, outcome } = entry;
    const [node] = byInstance.get(instanceId) ?? [];
    const group = groups.find(({ machines }) => machines.has(instanceId));
    if (node) return verdictOf(entry, node, lifeOf(node, group, now));
    if (outcome !== 'terminated' && outcome !== 'interrupted') return 'didNotHappen';
    // A Node can be deleted while its machine runs on.
    return group && !isLeaving(group.machines.get(instanceId)) ? 'unknown' : 'happened';
  };
}

export function withVerdicts({ entries }: History, judge: (entry: HistoryEntry) => Verdict): HistoryEntry[] {
  return entries.flatMap((entry) => {
    const verdict = entry.unconfirmed ? judge(entry) : 'unknown';
    if (verdict === 'unknown') return entry;
    return verdict === 'happened' ? { ...entry, unconfirmed: undefined } : [];
  });
}

/** Nodes that were marked with one note are one roll, also across groups. */
const rollOf = ({ note, group, causes }: HistoryEntry): string => note || `${group}/${causes[0]?.reason}`;

function threadOf(entry: HistoryEntry, earlier: readonly HistoryEntry[]): string {
  const previous = earlier.findLast((each) => rollOf(each) === rollOf(entry));
  return previous?.thread && entry.markedAt - previous.endedAt < ROLL_GAP ? previous.thread : entry.id;
}

/** Adds the entries for what is about to be done. A confirmed entry is never written again. */
export function withIntentions(entries: readonly HistoryEntry[], intended: readonly HistoryEntry[]): History {
  const result = [...entries];
  for (const entry of intended) {
    const index = result.findIndex(({ id }) => id === entry.id);
    const known = result[index];
    if (!known) result.push({ ...entry, thread: entry.thread ?? threadOf(entry, result) });
    else if (known.unconfirmed) {
      // A new time alone is not worth a write in every pass.
      const endedAt = entry.endedAt - known.endedAt < MINUTE ? known.endedAt : entry.endedAt;
      result[index] = { ...entry, endedAt, thread: known.thread };
    }
  }
  return bounded(result);
}

export function newlyConfirmed(before: History, after: readonly HistoryEntry[]): HistoryEntry[] {
  const open = new Set(before.entries.filter(({ unconfirmed }) => unconfirmed).map(({ id }) => id));
  return after.filter(({ id, unconfirmed }) => open.has(id) && !unconfirmed);
}
