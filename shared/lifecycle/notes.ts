// Changes to a record that leave the node in its phase.
import type { StoredRecord } from './record.js';

/** For a node that may not be touched: taking its mark off can then be told from never having had one. */
export const withSighting = (
  record: StoredRecord,
  group: string | undefined,
  markedAt: number | undefined,
): StoredRecord => ({ ...record, group: group ?? record.group, markedAt });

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

/** The ledger says which nodes hold slots. The record follows it, so that a lost ledger can be rebuilt. */
export const withSlotSince = (record: StoredRecord, startedAt: number | undefined): StoredRecord => ({
  ...record,
  startedAt,
});

export const withConditions = (
  record: StoredRecord,
  conditions: NonNullable<StoredRecord['conditions']>,
): StoredRecord => ({ ...record, conditions: conditions.length > 0 ? conditions : undefined });
