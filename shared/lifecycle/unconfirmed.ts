import { isRecent } from '../machines/group.js';
import type { UnconfirmedCall } from '../machines/projection.js';
import { LONGEST_WRITE } from '../state/lock.js';
import type { Life } from './life.js';
import type { StoredRecord } from './record.js';

/** The reaper's recent calls for one machine, as its node's record tells them. `project` drops those that are shown. */
export function unconfirmedCalls({ stored, machine }: Life, now: number): UnconfirmedCall[] {
  if (!machine) return [];
  const {
    terminateAskedAt,
    terminatedAt,
    decrementTried = false,
    decrementInDoubt = false,
    standbyAskedAt,
  }: StoredRecord = stored;
  const calls: UnconfirmedCall[] = [];
  // The record does not say whether the call to enter Standby was answered.
  if (isRecent(standbyAskedAt, now)) calls.push({ kind: 'enterStandby', machine, decrement: false, inDoubt: true });
  const inDoubt = terminatedAt === undefined || decrementInDoubt;
  const isUnderWay = terminatedAt === undefined && now - (terminateAskedAt ?? 0) < LONGEST_WRITE;
  if (isRecent(terminatedAt ?? terminateAskedAt, now))
    calls.push({ kind: 'terminate', machine, decrement: decrementTried, inDoubt, isUnderWay });
  return calls;
}
