// Changes to a record that leave the node in its phase.

import { sameData } from '../basics/collections.js';
import type { NodeView } from '../kube/node.js';
import type { MovedWorkload } from '../state/ledger.js';
import type { RemovalRecord, StoredRecord } from './record.js';

/**
 * For a node that a guard keeps us from touching. The note lets a later sweep see that the mark was taken off. It also
 * decides the stored format, so that release 0.1 does not terminate a node that asks for a reboot.
 */
export const withMarkSeen = (
  record: StoredRecord,
  seen: Pick<StoredRecord, 'group' | 'markedAt' | 'mode' | 'remedy'>,
): StoredRecord => ({ ...record, ...seen });

export const withCordon = (record: StoredRecord, cordon: StoredRecord['cordon']): StoredRecord => ({
  ...record,
  cordon,
});

/** `since` is undefined while something else stops the drain, so that its deadline does not run out. */
export const withDrainClock = (record: StoredRecord, since: number | undefined): StoredRecord => ({
  ...record,
  drainingSince: since,
  awaitsWorkloadSince: undefined,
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

/** Gives a new cordon, and a new exclusion from load balancers, the time at which their write is sent. */
export function withSendingTime(record: StoredRecord, before: StoredRecord, time: number): StoredRecord {
  const { cordon, excludedAt } = record;
  return {
    ...record,
    cordon: cordon && !sameData(cordon, before.cordon) ? { ...cordon, at: time } : cordon,
    excludedAt: excludedAt !== undefined && excludedAt !== before.excludedAt ? time : excludedAt,
  };
}

/** A cordon that is lifted and put back starts the quiet period again. */
export const cordonOf = (
  node: NodeView,
  known: RemovalRecord['cordon'],
  now: number,
): NonNullable<RemovalRecord['cordon']> =>
  node.cordoned ? (known ?? { at: now, ours: false }) : { at: now, ours: true };

export const withOwnTaint = (record: StoredRecord, taint: StoredRecord['taint']): StoredRecord => ({
  ...record,
  taint,
});

export const withReadyAfterReboot = (record: StoredRecord, readyAt: number | undefined): StoredRecord => ({
  ...record,
  reboot: record.reboot && { ...record.reboot, readyAt },
});

export const withMoves = (record: StoredRecord, moved: MovedWorkload[], restarts = record.restarts): StoredRecord => ({
  ...record,
  moved: moved.length > 0 ? moved : undefined,
  restarts: restarts?.length ? restarts : undefined,
});

/** A wait for a workload has a clock of its own, because it must never make a drain escalate. */
export const withWorkloadClock = (record: StoredRecord, now: number): StoredRecord => ({
  ...record,
  drainingSince: undefined,
  awaitsWorkloadSince: record.awaitsWorkloadSince ?? now,
});
