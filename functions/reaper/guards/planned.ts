// Guards that hold only rolls and `removal.maxAge`.
import { formatDuration, MINUTE, timestamp } from '../../../shared/basics/time.js';
import { readySince } from '../../../shared/kube/node.js';
import { isGoing } from '../../../shared/lifecycle/life.js';
import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { OwnNode } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';
import { namePods } from '../pods/eviction-order.js';
import { endlessPods } from '../pods/rules.js';
import { rollTimeOf } from '../signals/planned.js';
import type { TurnFacts } from './guard.js';
import { outageAround } from './outage.js';

interface NewNode {
  name: string;
  createdAt: number;
  /** Undefined unless it is Ready, with no report and no mark. */
  wellSince?: number;
}

function asNewNode(member: OwnNode, now: number): NewNode {
  const { node, reportStatuses } = member;
  const isReported = reportStatuses.some(
    ({ report, state }) => !isPlanned(report) && (state === 'standing' || state === 'damped'),
  );
  const isWell = !isReported && foreignMarks(member).length === 0;
  return { name: node.name, createdAt: node.createdAt, wellSince: isWell ? readySince(node, now) : undefined };
}

/** Every queued node of a roll asks the same question. */
const firstNewNodes = new WeakMap<TurnFacts['members'], Map<number, NewNode | undefined>>();

/** Of the nodes that joined after `time`, the one that has been well for longest. */
function firstNewNode({ members, now }: TurnFacts, time: number): NewNode | undefined {
  const known = firstNewNodes.get(members) ?? new Map<number, NewNode | undefined>();
  firstNewNodes.set(members, known);
  if (!known.has(time)) {
    const joined = [...members.values()].filter(
      (member) => member.node.createdAt > time && !isGoing(member) && member.impact !== 'replaced',
    );
    const wellSince = (each: NewNode): number => each.wellSince ?? Number.MAX_SAFE_INTEGER;
    known.set(time, joined.map((member) => asNewNode(member, now)).sort((a, b) => wellSince(a) - wellSince(b))[0]);
  }
  return known.get(time);
}

/** The nodes of a roll's queue may be the only healthy ones left. */
export function rollInOutage(facts: TurnFacts): string | undefined {
  const place = facts.candidate.next.planned && outageAround(facts);
  return (
    place &&
    `More than half of ${place.kind} ${place.name} has been suspect, so no planned removal starts until the outage guard lifts.`
  );
}

/** One node goes first. The others follow once a node that joined after their mark has been well for `soak`. */
export function soaking(facts: TurnFacts): string | undefined {
  const { state, candidate, entry, workloads, now } = facts;
  if (!candidate.next.planned || candidate.shrink || state.policy.soak === 0) return undefined;
  // A report that came and went has moved the node's own mark, and must not make the node a second one to go first.
  const markedAt = rollTimeOf(state) ?? candidate.markedAt;
  // A roll's time is from the clock of whoever asked for it, which may be ahead of ours.
  const earliest = Math.min(markedAt - MINUTE, candidate.markedAt);
  const ahead = entry.slots.filter((slot) => slot.planned && slot.startedAt >= earliest && slot !== facts.slot);
  const first = firstNewNode(facts, markedAt);
  const soak = `removal.soak (${formatDuration(state.policy.soak)})`;
  if (!first)
    return ahead.length > 0
      ? `One node goes first. This one follows when a new node has been Ready, with no report, for ${soak}.`
      : undefined;
  if (first.wellSince === undefined)
    return `The new node ${first.name} has yet to be Ready, with no report, for ${soak}.`;

  const endsAt = first.wellSince + state.policy.soak;
  if (now < endsAt) return `The new node ${first.name} is soaking until ${timestamp(endsAt)}.`;
  // A node can be Ready on an image on which no pod starts.
  const missing = ahead.flatMap((slot) => slot.workloads ?? []).find(({ at }) => at < endsAt);
  return missing && `The soak goes on until the first node's workloads are back: ${workloads.describe(missing)}.`;
}

/** `roll` refuses such nodes beforehand. For `maxAge` nobody is there to be refused. */
export function servicesWouldStay({ state, candidate, config, now }: TurnFacts): Advice | undefined {
  if (candidate.next.planned !== 'maxAge') return undefined;
  const pods = endlessPods(candidate.nodePods.running, candidate.mode, state.policy, now);
  if (pods.length === 0) return undefined;
  const message = `The node is past removal.maxAge, but rotate would wait without end for its service pods: ${namePods(pods)}. Set removal.moveServices: true.`;
  return advise(
    message,
    suggestMedic(config, 'Or, to evict them once a replacement is Ready', 'mark', state.node.name, '--mode', 'surge'),
  );
}
