// How far a group's roll has come.
import type { NodePlan } from '../../functions/reaper/api.js';
import { foreignMarks } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { count } from '../../shared/basics/text.js';
import { timeOf } from '../../shared/basics/time.js';
import { type NodeView, readySince } from '../../shared/kube/node.js';
import { holdsSlot, isGoing, quarantinedAt } from '../../shared/lifecycle/life.js';
import { MAX_AGE_SOURCE } from '../../shared/names/keys.js';
import type { HistoryEntry } from '../../shared/state/history.js';
import { rollThread } from '../../shared/state/history.js';
import { isPlanned } from '../../shared/state/reports.js';
import { rollAnnotation } from '../../shared/state/roll.js';
import { peek } from '../../shared/state/stored.js';
import { type NodeStatus, type RollStatus, shownTime } from './shape.js';

export interface Row {
  plan: NodePlan;
  status: NodeStatus;
}

interface GroupFacts {
  rows: readonly Row[];
  /** The group's nodes that are neither marked nor reported. */
  others: readonly NodeView[];
  history: readonly HistoryEntry[];
  isReplacing: boolean;
  now: number;
}

const plannedSince = ({ state: { node, reports } }: NodePlan): number | undefined =>
  reports.some(isPlanned) ? (peek(rollAnnotation, node)?.time ?? reports.find(isPlanned)?.time) : undefined;

function markedByPersonSince({ state }: NodePlan, now: number): number | undefined {
  const [mark] = foreignMarks(state);
  const bringsNewNode = state.stored.remedy !== 'reboot' && quarantinedAt(state) === undefined;
  return mark && bringsNewNode ? (timeOf(mark.timeAdded) ?? state.stored.markedAt ?? now) : undefined;
}

/** Several nodes that a person marked count as a roll too, and so does the last of them while new nodes are joining. */
export function rollOf({ rows, others, history, isReplacing, now }: GroupFacts): RollStatus | undefined {
  const isByRoll = rows.some(({ plan }) => plannedSince(plan) !== undefined);
  const sinceOf = ({ plan }: Row) => (isByRoll ? plannedSince(plan) : markedByPersonSince(plan, now));
  const rolled = rows.filter((row) => sinceOf(row) !== undefined);
  const since = Math.min(...rolled.map((row) => sinceOf(row) ?? now));
  const joined = others.filter(({ ready, createdAt }) => ready && createdAt > since);
  if (!isByRoll && rolled.length < 2 && !(isReplacing && joined.length > 0)) return undefined;

  // A repair in the same group is no part of a roll.
  const isOfRoll = ({ thread, markedAt, causes }: HistoryEntry): boolean =>
    thread === rollThread(since) ||
    (markedAt >= since && (!isByRoll || causes.some(({ source }) => source === MAX_AGE_SOURCE)));
  const ended = history.filter((entry) => entry.outcome === 'terminated' && !entry.unconfirmed && isOfRoll(entry));
  const going = rolled.filter(({ plan }) => isGoing(plan.state)).map(({ plan }) => plan.state.node.instanceId);
  const done = new Set([...ended.map(({ instanceId }) => instanceId), ...going]);
  // The history can be newer than the list of nodes.
  const remaining = rolled.filter(({ plan }) => !done.has(plan.state.node.instanceId));
  const underWay = remaining.filter(({ plan }) => holdsSlot(plan.state.stored)).length;
  const soak = remaining.find(({ status }) => status.reason === 'Soaking')?.plan.state.policy?.soak;
  const soakEndsAt = Math.min(...joined.map((node) => readySince(node, now) ?? now)) + (soak ?? 0);
  return {
    since: shownTime(since),
    total: done.size + remaining.length,
    done: done.size,
    underWay,
    queued: remaining.length - underWay,
    remaining: remaining.length,
    joined: joined.length,
    waitsFor: [...groupBy(remaining, ({ status }) => status.reason)].map(([reason, { length }]) => ({
      reason,
      nodes: length,
    })),
    soakEndsAt: soak && soakEndsAt > now ? shownTime(soakEndsAt) : undefined,
  };
}

/** Such as `2 of 6 nodes done, 1 under way, 3 queued. Waiting for: 1 PodsRunning, 3 MaxInFlight.` */
export function describeRoll({ total, done, underWay, queued, waitsFor, soakEndsAt }: RollStatus): string {
  const reasons = waitsFor.map(({ reason, nodes }) => `${nodes} ${reason}`).join(', ');
  return [
    `${done} of ${count(total, 'node')} done, ${underWay} under way, ${queued} queued.`,
    ...(reasons ? [`Waiting for: ${reasons}.`] : []),
    ...(soakEndsAt ? [`The soak ends at ${soakEndsAt}.`] : []),
  ].join(' ');
}
