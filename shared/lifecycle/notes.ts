// Changes to a record that leave the node in its phase.

import { sameData } from '../basics/collections.js';
import type { NodeView } from '../kube/node.js';
import type { StoredRecord } from './record.js';

/**
 * For a node that may not be touched. Taking its mark off can then be told from never having had one, and the format
 * shows what was asked.
 */
export const withSighting = (
  record: StoredRecord,
  sighting: Pick<StoredRecord, 'group' | 'markedAt' | 'mode' | 'remedy'>,
): StoredRecord => ({ ...record, ...sighting });

export const withCordon = (record: StoredRecord, cordon: StoredRecord['cordon']): StoredRecord => ({
  ...record,
  cordon,
});

/** `since` is undefined while something else stops the drain, so that its deadline does not run out. */
export const withDrainClock = (record: StoredRecord, since: number | undefined): StoredRecord => ({
  ...record,
  drainingSince: since,
});

export const withHookClock = (record: StoredRecord, awaitsDrain: boolean, now: number): StoredRecord => ({
  ...record,
  hookSeenAt: awaitsDrain ? (record.hookSeenAt ?? now) : undefined,
});

export const withRefusals = (record: StoredRecord, refusals: NonNullable<StoredRecord['refusals']>): StoredRecord => ({
  ...record,
  refusals: refusals.length > 0 ? refusals : undefined,
});

export const withConditions = (
  record: StoredRecord,
  conditions: NonNullable<StoredRecord['conditions']>,
): StoredRecord => ({ ...record, conditions: conditions.length > 0 ? conditions : undefined });

export const withEvictions = (
  record: StoredRecord,
  podsEvicted: number,
  returning = record.returning,
): StoredRecord => ({
  ...record,
  podsEvicted: podsEvicted || undefined,
  returning,
});

export const withVolumesStaying = (record: StoredRecord, volumesStaying: number): StoredRecord => ({
  ...record,
  volumesStaying,
});

/** An annotation that someone else has put on stays theirs. */
export function withShields(
  record: StoredRecord,
  node: NodeView,
  before: StoredRecord,
  wanted: string[],
): StoredRecord {
  const shields = wanted.filter((key) => before.shields?.includes(key) || node.annotations[key] !== 'true');
  return { ...record, shields: shields.length > 0 ? shields : undefined };
}

/** The quiet period and the load balancers' delay run from when their write is made, not from the plan's reads. */
export function withNewWaitsFrom(record: StoredRecord, before: StoredRecord, time: number): StoredRecord {
  const { cordon, excludedAt } = record;
  return {
    ...record,
    cordon: cordon && !sameData(cordon, before.cordon) ? { ...cordon, at: time } : cordon,
    excludedAt: excludedAt !== undefined && excludedAt !== before.excludedAt ? time : excludedAt,
  };
}
