// Every phase that a node can be in, and every way from one to the next. docs/architecture.md draws them.
import { isRecent } from '../machines/group.js';
import { isLeaving, type Machine } from '../machines/machine.js';
import { waitsForPods } from '../names/modes.js';
import type { Remedy } from '../names/remedies.js';
import { withoutGates } from './gates.js';
import { NO_RECORD, type StoredRecord } from './record.js';

export type Phase =
  /** No removal has begun. A report may stand, held by a guard. */
  | 'unmarked'
  /** It has a mark but no slot: it waits for its pods to end, for its turn, or for a guard to lift. */
  | 'marked'
  /** It is in Standby with its pods running, until its group has a new Ready node. */
  | 'awaitingReplacement'
  /** It has its slot and is out of its load balancers. Its pods are evicted, or in `rotate` waited for. */
  | 'emptying'
  /** No pod keeps it. It waits out the quiet period, its load balancers and its volumes. */
  | 'emptied'
  /** A terminate call went out, and no answer has come. */
  | 'outcomeUnknown'
  /** The machine is shutting down. */
  | 'leaving'
  /** EC2 was told to reboot it, and it has yet to come back. It keeps its slot. */
  | 'rebooting'
  /** It is kept in Standby for people to look at. */
  | 'quarantined'
  /** The removal is over, but the machine has yet to come out of Standby. */
  | 'releasing';

/** A phase is derived from the record and the machine, and never stored. `awaitsDrain`: our hook keeps the machine. */
export function phaseOf(record: StoredRecord, machine: Machine | undefined, awaitsDrain: boolean, now: number): Phase {
  // An accepted call can still fail later, so a machine that outlives the lag is asked for again.
  const wasTerminated = machine ? isRecent(record.terminatedAt, now) : record.terminatedAt !== undefined;
  const leavesByItself = isLeaving(machine) && (!awaitsDrain || record.hookCompletedAt !== undefined);
  if (wasTerminated || leavesByItself) return 'leaving';
  if (isRecent(record.terminateAskedAt, now)) return 'outcomeUnknown';
  if (record.markedAt === undefined) return record.standbyAskedAt === undefined ? 'unmarked' : 'releasing';
  if (record.remedy === 'reboot' && record.reboot) return 'rebooting';
  if (record.remedy === 'quarantine' && record.quarantinedAt !== undefined) return 'quarantined';
  if (record.startedAt === undefined) return 'marked';
  if (record.emptiedAt !== undefined) return 'emptied';
  const hasBegun = (record.excludedAt ?? record.drainingSince) !== undefined;
  return record.standbyAskedAt !== undefined && !hasBegun ? 'awaitingReplacement' : 'emptying';
}

type Change<Facts extends unknown[]> = (record: StoredRecord, ...facts: Facts) => StoredRecord;

/** A change to the record. It moves a node on from the phases in `from`, and else only brings the record up to date. */
const transition = <Facts extends unknown[]>(from: Phase[], to: Phase, change: Change<Facts>) =>
  Object.assign(change, { from, to });

type Marking = Pick<
  StoredRecord,
  'group' | 'mode' | 'defaultRemedy' | 'markedAt' | 'idle' | 'planned' | 'taint' | 'cordon'
>;

/** A mode that evicts gets its whole `drainTimeout`, however long services were moving before. */
const beginsToEvict = ({ mode: before }: StoredRecord, { mode }: Marking): boolean =>
  before !== undefined && mode !== undefined && waitsForPods(before) && !waitsForPods(mode);

/** The record after each thing that can happen to a node. A call to AWS is recorded before it is made. */
export const after = {
  mark: transition(['unmarked', 'releasing'], 'marked', (record, marking: Marking) => ({
    ...record,
    ...marking,
    terminatedAt: undefined,
    drainingSince: beginsToEvict(record, marking) ? undefined : record.drainingSince,
  })),
  /** Another remedy ends a reboot or a quarantine. */
  changeRemedy: transition(['rebooting', 'quarantined'], 'emptied', (record, remedy: Remedy) => ({
    ...record,
    remedy,
  })),
  takeSlot: transition(['marked'], 'emptying', (record, now: number) =>
    record.startedAt === undefined ? { ...record, startedAt: now, drainingSince: undefined } : record,
  ),
  giveSlotBack: transition(['awaitingReplacement', 'emptying', 'emptied'], 'marked', (record) => ({
    ...withoutGates(record),
    startedAt: undefined,
    excluded: undefined,
    excludedAt: undefined,
    emptiedAt: undefined,
  })),
  askStandby: transition(['emptying'], 'awaitingReplacement', (record, now: number) => ({
    ...record,
    standbyAskedAt: now,
  })),
  beginEmptying: transition(['awaitingReplacement'], 'emptying', (record, isLabelled: boolean, now: number) => ({
    ...record,
    excluded: record.excluded || !isLabelled || undefined,
    excludedAt: record.excludedAt ?? now,
  })),
  findEmpty: transition(['emptying'], 'emptied', (record, now: number) => ({
    ...record,
    emptiedAt: record.emptiedAt ?? now,
    refusals: undefined,
  })),
  findPods: transition(['emptied'], 'emptying', (record) => ({
    ...record,
    emptiedAt: undefined,
  })),
  askTermination: transition(['emptied'], 'outcomeUnknown', (record, shrinks: boolean, now: number) => ({
    ...record,
    terminateAskedAt: now,
    decrementTried: shrinks || record.decrementTried,
  })),
  /** A call that AWS refused comes off the record again. */
  withdrawCall: transition(['outcomeUnknown'], 'emptied', (_asked, before: StoredRecord) => before),
  terminate: transition(['outcomeUnknown'], 'leaving', (record, shrank: boolean, now: number) => ({
    ...record,
    terminatedAt: now,
    decrementInDoubt: (record.decrementTried && !shrank) || undefined,
  })),
  completeHook: transition(['emptying', 'emptied'], 'leaving', (record, now: number) => ({
    ...record,
    hookCompletedAt: now,
  })),
  reboot: transition(['emptied'], 'rebooting', (record, reboot: NonNullable<StoredRecord['reboot']>) => ({
    ...record,
    reboot,
    conditions: undefined,
  })),
  quarantine: transition(['emptied'], 'quarantined', (record, now: number) => ({
    ...record,
    quarantinedAt: record.quarantinedAt ?? now,
    standbyAskedAt: record.standbyAskedAt ?? now,
    drainingSince: undefined,
  })),
  releaseInStandby: transition(
    ['marked', 'awaitingReplacement', 'emptying', 'emptied', 'rebooting', 'quarantined'],
    'releasing',
    ({ group, standbyAskedAt }) => ({ group, standbyAskedAt }),
  ),
  release: transition(
    ['marked', 'awaitingReplacement', 'emptying', 'emptied', 'rebooting', 'quarantined', 'releasing'],
    'unmarked',
    () => NO_RECORD,
  ),
};
