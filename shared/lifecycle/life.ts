// The one answer to each question about a node's removal. The reaper, pools, uninstall and doctor all ask here.
import type { NodeView } from '../kube/node.js';
import { DESCRIBE_LAG, type Group, machineOf } from '../machines/group.js';
import { isLeaving, isStandby, type Machine } from '../machines/machine.js';
import { peek } from '../state/stored.js';
import { type Phase, phaseOf } from './lifecycle.js';
import { NO_RECORD, type RemovalRecord, removalAnnotation, type StoredRecord } from './record.js';

/** Where a node stands at one moment. */
export interface Life {
  record: RemovalRecord;
  /** Undefined if it is in none of the groups that were read. */
  machine?: Machine;
  /** Its group is ending the machine, and our termination hook keeps it until it is drained. */
  awaitsDrain: boolean;
  phase: Phase;
}

const stored = ({ record }: Life): StoredRecord => record;

/** A record that cannot be read says nothing. */
export function lifeOf(node: NodeView, group: Group | undefined, now: number): Life {
  const record: StoredRecord = peek(removalAnnotation, node) ?? NO_RECORD;
  const machine = machineOf(group, node);
  const awaitsDrain = group?.hooked === true && machine?.state === 'awaitingDrain' && !record.terminatedAt;
  return { record, machine, awaitsDrain, phase: phaseOf(record, machine, awaitsDrain, now) };
}

/** Its Node is still there, but the machine is on its way out. */
export const isGoing = ({ phase, machine }: Life): boolean => phase === 'leaving' || isLeaving(machine);

/** Such a node must stay cordoned, or pods would land on a machine that may be shutting down. */
export const mayBeGoing = (life: Life): boolean => isGoing(life) || life.phase === 'outcomeUnknown';

/** We terminated it, or let its hook go. */
export function wasEndedByUs(life: Life): boolean {
  const { terminatedAt, hookCompletedAt } = stored(life);
  return (terminatedAt ?? hookCompletedAt) !== undefined;
}

export const wasAskedToTerminate = (life: Life): boolean => stored(life).terminateAskedAt !== undefined;

/** A call may have made its group smaller, so another must not. */
export const mayHaveShrunk = (life: Life): boolean => stored(life).decrementTried === true;

export const standbyAskedAt = (life: Life): number | undefined => stored(life).standbyAskedAt;

export const isInOurStandby = (life: Life): boolean => standbyAskedAt(life) !== undefined && isStandby(life.machine);

/** The same, or a Describe has yet to show our call. */
export function mayBeInOurStandby(life: Life, now: number): boolean {
  const askedAt = standbyAskedAt(life);
  return askedAt !== undefined && (isStandby(life.machine) || now - askedAt < DESCRIBE_LAG);
}

/** Its group has lost something by it already: pods were asked to leave, or the machine may not be serving. */
export const hasBeenDisrupted = (life: Life): boolean =>
  stored(life).excluded === true || life.record.drainingSince !== undefined || isInOurStandby(life) || mayBeGoing(life);

export const slotTakenAt = ({ startedAt }: StoredRecord): number | undefined => startedAt;

export const holdsSlot = (record: RemovalRecord): boolean => slotTakenAt(record) !== undefined;

export const hookSeenAt = (life: Life): number | undefined => stored(life).hookSeenAt;

/** The reaper lifts this cordon by itself once the idle taint is off. */
export const isCordonedForIdleness = ({ record }: Life): boolean =>
  record.idle === true && record.cordon?.ours === true;
