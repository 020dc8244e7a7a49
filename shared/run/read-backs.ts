// When a quiet period starts. A node's record stores when a write was sent, but the write may have landed much later.
// The first read or reply that shows the write proves that it has landed, so the period starts there.
import { LONGEST_WRITE } from '../state/lock.js';

/** When this run first saw each write. */
export type ReadBacks = Map<string, number>;

const keyOf = (uid: string, sentAt: number): string => `${uid}/${sentAt}`;

/**
 * Call this after each read or reply that shows a node, with the times of sending that its record bears. Gives whether
 * one of those writes is new to this run.
 */
export function noteReadBack(
  readBacks: ReadBacks,
  uid: string,
  sentTimes: readonly (number | undefined)[],
  now: number,
): boolean {
  const keys = sentTimes.flatMap((sentAt) => (sentAt === undefined ? [] : keyOf(uid, sentAt)));
  const unseen = keys.filter((key) => !readBacks.has(key));
  for (const key of unseen) readBacks.set(key, now);
  return unseen.length > 0;
}

/** A time by which the write had certainly landed. A write that is only planned so far counts from `now`. */
export const landedBy = (readBacks: ReadonlyMap<string, number>, uid: string, sentAt: number, now: number): number =>
  Math.min(readBacks.get(keyOf(uid, sentAt)) ?? now, sentAt + LONGEST_WRITE);
