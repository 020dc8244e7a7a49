// The one answer to each question about a node's removal. The reaper, pools, uninstall and doctor all ask here.

import type { NodeView } from '../kube/node.js';
import { type Group, isRecent, machineOf } from '../machines/group.js';
import { isLeaving, isStandby, type Machine } from '../machines/machine.js';
import type { Standby } from '../state/ledger.js';
import { peek } from '../state/stored.js';
import { after, type Phase, phaseOf } from './lifecycle.js';
import { NO_RECORD, type RemovalRecord, removalAnnotation, type StoredRecord } from './record.js';

/** Where a node stands at one moment. */
export interface Life {
  stored: RemovalRecord;
  /** Undefined if the machine is in none of the groups that were read. */
  machine?: Machine;
  /** Its group is ending the machine, and our termination hook keeps it until it is drained. */
  awaitsDrain: boolean;
  phase: Phase;
}

const wholeRecord = ({ stored }: Life): StoredRecord => stored;

/** A record that cannot be read says nothing. `standby` is the ledger's note, which mends a record that was deleted. */
export function lifeOf(node: NodeView, group: Group | undefined, now: number, standby?: Standby): Life {
  let record: StoredRecord = peek(removalAnnotation, node) ?? NO_RECORD;
  const machine = machineOf(group, node);
  if (standby && isStandby(machine) && record.standbyAskedAt === undefined)
    record = after.askStandby(record, standby.askedAt);
  const awaitsDrain = group?.hooked === true && machine?.state === 'awaitingDrain' && !record.terminatedAt;
  return { stored: record, machine, awaitsDrain, phase: phaseOf(record, machine, awaitsDrain, now) };
}

/** The Node object is still there, but its machine is being ended. */
export const isGoing = ({ phase, machine }: Life): boolean => phase === 'leaving' || isLeaving(machine);

/** Such a node must stay cordoned, or pods would land on a machine that may be shutting down. */
export const mayBeGoing = (life: Life): boolean => isGoing(life) || life.phase === 'outcomeUnknown';

/** We terminated the machine, or completed its termination hook. */
export function wasEndedByUs(life: Life): boolean {
  const { terminatedAt, hookCompletedAt } = wholeRecord(life);
  return (terminatedAt ?? hookCompletedAt) !== undefined;
}

export const wasAskedToTerminate = (life: Life): boolean => wholeRecord(life).terminateAskedAt !== undefined;

/** A call may have made its group smaller, so another must not. */
export const mayHaveShrunk = (life: Life): boolean => wholeRecord(life).decrementTried === true;

export const standbyAskedAt = (life: Life): number | undefined => wholeRecord(life).standbyAskedAt;

export const isInOurStandby = (life: Life): boolean => standbyAskedAt(life) !== undefined && isStandby(life.machine);

/** The machine is in our Standby, or we asked for that so recently that a Describe may not show it. */
export function mayBeInOurStandby(life: Life, now: number): boolean {
  const askedAt = standbyAskedAt(life);
  return askedAt !== undefined && (isStandby(life.machine) || isRecent(askedAt, now));
}

export const rebootOf = (life: Life): StoredRecord['reboot'] => wholeRecord(life).reboot;

export const quarantinedAt = (life: Life): number | undefined => wholeRecord(life).quarantinedAt;

/** A reboot or a quarantine has begun. Neither is called off when the node's reports are withdrawn. */
export const remedyHasBegun = (life: Life): boolean => (rebootOf(life) ?? quarantinedAt(life)) !== undefined;

export const hasAskedForStandby = (record: StoredRecord): boolean => record.standbyAskedAt !== undefined;

/** We keep other tools off it, and its removal is not over. */
export const staysShielded = ({ shields, markedAt }: StoredRecord): boolean =>
  shields !== undefined && markedAt !== undefined;

export const slotTakenAt = ({ startedAt }: StoredRecord): number | undefined => startedAt;

export const holdsSlot = (record: RemovalRecord): boolean => slotTakenAt(record) !== undefined;

export const hookSeenAt = (life: Life): number | undefined => wholeRecord(life).hookSeenAt;

/** The reaper lifts this cordon by itself once the idle taint is off. */
export const isCordonedForIdleness = ({ stored }: Life): boolean =>
  stored.idle === true && stored.cordon?.ours === true;

/** When the writes were sent that start the quiet period and the load balancers' delay. */
export function waitingWritesOf(node: NodeView): (number | undefined)[] {
  const record = peek(removalAnnotation, node);
  return [record?.cordon?.at, record?.excludedAt];
}
