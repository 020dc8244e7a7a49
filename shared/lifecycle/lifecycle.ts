// Every phase that a node can be in, and every way from one to the next. docs/architecture.md draws them.
import { DESCRIBE_LAG } from '../machines/group.js';
import { isLeaving, type Machine } from '../machines/machine.js';
import { NO_RECORD, type StoredRecord } from './record.js';

export type Phase =
  /** No removal has begun. A report may stand, held by a guard. */
  | 'unmarked'
  /** It has a mark but no slot: it waits for its pods to end, for its turn, or for a guard to lift. */
  | 'marked'
  /** It is in Standby with its pods running, until its group has a new Ready node. */
  | 'awaitingReplacement'
  /** It has its slot, and its pods are leaving. */
  | 'emptying'
  /** A terminate call went out, and no answer has come. */
  | 'outcomeUnknown'
  /** The machine is shutting down. */
  | 'leaving'
  /** The removal is cancelled, but the machine has yet to come out of Standby. */
  | 'releasing';

const isRecent = (time: number | undefined, now: number): boolean => time !== undefined && now - time < DESCRIBE_LAG;

/** A phase is derived from the record and the machine, and never stored. `awaitsDrain`: our hook keeps the machine. */
export function phaseOf(record: StoredRecord, machine: Machine | undefined, awaitsDrain: boolean, now: number): Phase {
  // An accepted call can still fail later, so a machine that outlives the lag is asked for again.
  const wasTerminated = machine ? isRecent(record.terminatedAt, now) : record.terminatedAt !== undefined;
  const leavesByItself = isLeaving(machine) && (!awaitsDrain || record.hookCompletedAt !== undefined);
  if (wasTerminated || leavesByItself) return 'leaving';
  if (isRecent(record.terminateAskedAt, now)) return 'outcomeUnknown';
  if (record.markedAt === undefined) return record.standbyAskedAt === undefined ? 'unmarked' : 'releasing';
  if (record.startedAt === undefined) return 'marked';
  return record.standbyAskedAt !== undefined && record.drainingSince === undefined ? 'awaitingReplacement' : 'emptying';
}

type Change<Facts extends unknown[]> = (record: StoredRecord, ...facts: Facts) => StoredRecord;

/** A change to the record. It moves a node on from the phases in `from`, and else only brings the record up to date. */
const transition = <Facts extends unknown[]>(from: Phase[], to: Phase, change: Change<Facts>) =>
  Object.assign(change, { from, to });

type Marking = Pick<StoredRecord, 'group' | 'mode' | 'markedAt' | 'idle' | 'taint' | 'cordon'>;

/** The record after each thing that can happen to a node. A call to AWS is recorded before it is made. */
export const after = {
  mark: transition(['unmarked', 'releasing'], 'marked', (record, marking: Marking) => ({
    ...record,
    ...marking,
    terminatedAt: undefined,
  })),
  takeSlot: transition(['marked'], 'emptying', (record, cordon: StoredRecord['cordon'], now: number) =>
    record.startedAt === undefined
      ? { ...record, cordon, startedAt: now, drainingSince: undefined }
      : { ...record, cordon },
  ),
  giveSlotBack: transition(['emptying'], 'marked', (record) => ({ ...record, startedAt: undefined })),
  askStandby: transition(['emptying'], 'awaitingReplacement', (record, now: number) => ({
    ...record,
    standbyAskedAt: now,
  })),
  drain: transition(['awaitingReplacement'], 'emptying', (record, lacksLabel: boolean, now: number) => ({
    ...record,
    drainingSince: record.drainingSince ?? now,
    excluded: record.excluded || lacksLabel || undefined,
  })),
  askTermination: transition(['emptying'], 'outcomeUnknown', (record, shrinks: boolean, now: number) => ({
    ...record,
    terminateAskedAt: now,
    decrementTried: shrinks || record.decrementTried,
  })),
  terminate: transition(['outcomeUnknown'], 'leaving', (record, now: number) => ({ ...record, terminatedAt: now })),
  completeHook: transition(['emptying'], 'leaving', (record, now: number) => ({ ...record, hookCompletedAt: now })),
  /** With no Standby to undo, a cancelled removal leaves no record at all. */
  cancelSurge: transition(['awaitingReplacement', 'emptying'], 'releasing', ({ group, standbyAskedAt }) => ({
    group,
    standbyAskedAt,
  })),
  release: transition(['marked', 'emptying', 'releasing'], 'unmarked', () => NO_RECORD),
};
