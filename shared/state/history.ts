import * as z from 'zod/mini';
import { plain } from '../basics/text.js';
import { timestamp } from '../basics/time.js';
import type { KubeClient } from '../kube/client.js';
import { HISTORY_OUTCOMES, type HistoryRecord } from '../names/events.js';
import { HISTORY } from '../names/keys.js';
import { MODES } from '../names/modes.js';
import { REMEDIES } from '../names/remedies.js';
import { Store } from './store.js';
import { storedTime } from './stored.js';

const text = z.optional(z.string());

const cause = z.object({ source: z.string(), reason: z.string(), message: text });

const entry = z.object({
  /** The same whenever the same act is planned, so that no retry records it twice. */
  id: z.string(),
  /** Written before the act. A later plan confirms the entry or takes it out. */
  unconfirmed: z.optional(z.boolean()),
  /** A checker, alarm, alert or condition spoke against a node that was terminated, so the outage guard goes on counting it. */
  suspected: z.optional(z.boolean()),
  /** Cancelled because its reports were withdrawn, so a mark that follows soon keeps its age. */
  recovered: z.optional(z.boolean()),
  /** The same for all the nodes of one roll. */
  thread: text,
  node: z.string(),
  instanceId: z.string(),
  group: text,
  outcome: z.enum(HISTORY_OUTCOMES),
  mode: z.optional(z.enum(MODES)),
  remedy: z.enum(REMEDIES),
  causes: z.array(cause),
  note: text,
  markedAt: storedTime,
  startedAt: z.optional(storedTime),
  endedAt: storedTime,
  podsEvicted: z.number(),
  zone: text,
  instanceType: text,
  image: text,
});

const history = z.object({ entries: z.array(entry) });

export type Cause = z.infer<typeof cause>;
export type HistoryEntry = z.infer<typeof entry>;
/** Oldest first. */
export type History = z.infer<typeof history>;

export const BLANK_HISTORY: History = { entries: [] };

export const historyStore = (kube: KubeClient): Store<History> => new Store(kube, HISTORY, history, BLANK_HISTORY);

/** The `thread` of the entries of one roll, which is known by its time. */
export const rollThread = (time: number): string => `roll/${time}`;

export const MOST_ENTRIES = 500;
/** Enough to remember the age of each mark that flaps. */
const CANCELLATIONS_KEPT = 100;
const MOST_CAUSES = 4;
/** A ConfigMap holds 1 MiB. */
const MOST_BYTES = 1_000_000;
const MOST_BYTES_PER_ENTRY = MOST_BYTES / MOST_ENTRIES - 100;

const bytesOf = (each: HistoryEntry): number => Buffer.byteLength(JSON.stringify(each)) + 1;

/** Cuts the entry's free texts as far as is needed for the latest 500 to fit. */
export function shortened(given: HistoryEntry, length = 300): HistoryEntry {
  const cut = (words: string): string => plain(words, length);
  const causes = given.causes.slice(0, MOST_CAUSES).map(({ source, reason, message }) => ({
    source: cut(source),
    reason: cut(reason),
    message: message && cut(message),
  }));
  const result = { ...given, causes, note: given.note && cut(given.note) };
  return bytesOf(result) <= MOST_BYTES_PER_ENTRY || length < 10 ? result : shortened(given, Math.floor(length / 2));
}

/**
 * The latest 500 entries. Cancellations go first, down to the latest 100, so that flapping nodes cannot push out real
 * removals. Unconfirmed entries come on top, as far as there is room.
 */
export function bounded(entries: readonly HistoryEntry[]): History {
  const confirmed = entries.filter(({ unconfirmed }) => !unconfirmed);
  const spare = confirmed.filter(({ outcome }) => outcome === 'cancelled').slice(0, -CANCELLATIONS_KEPT);
  const dropped = new Set(
    [...new Set([...spare, ...confirmed])].slice(0, Math.max(0, confirmed.length - MOST_ENTRIES)),
  );
  const remaining = entries.filter((each) => !dropped.has(each));
  // A flood of unconfirmed cancellations must not take the room of removals either.
  const isSpare = ({ unconfirmed, outcome }: HistoryEntry): number =>
    Number(unconfirmed === true && outcome === 'cancelled');
  let bytes = 0;
  for (const each of remaining.toReversed().sort((a, b) => isSpare(a) - isSpare(b))) {
    bytes += bytesOf(each);
    if (bytes > MOST_BYTES) dropped.add(each);
  }
  return { entries: remaining.filter((each) => !dropped.has(each)) };
}

/** The entry as programs get it: from `history -o json`, the bus and the log. */
export const toHistoryRecord = (each: HistoryEntry): HistoryRecord => ({
  node: each.node,
  instanceId: each.instanceId,
  group: each.group ?? null,
  outcome: each.outcome,
  confirmed: !each.unconfirmed,
  mode: each.mode ?? null,
  remedy: each.remedy,
  causes: each.causes,
  note: each.note ?? null,
  markedAt: timestamp(each.markedAt),
  startedAt: each.startedAt === undefined ? undefined : timestamp(each.startedAt),
  endedAt: timestamp(each.endedAt),
  podsEvicted: each.podsEvicted,
  zone: each.zone ?? null,
  instanceType: each.instanceType ?? null,
  image: each.image ?? null,
});
