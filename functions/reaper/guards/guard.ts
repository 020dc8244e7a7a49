import type { Advice } from '../../../shared/names/commands.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { NodeFacts } from '../model/context.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import type { Candidate } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import type { NodeReason } from '../model/reasons.js';

/** A node whose turn it is to be given a slot. */
export interface TurnFacts extends NodeFacts {
  candidate: Candidate;
  entry: GroupEntry;
  /** The nodes of its group, by instance id. */
  members: ReadonlyMap<string, OwnNode>;
  /** The slot that the ledger already has for the node. */
  slot?: Slot;
  /** Whether there is a slot for it within this limit of its group. */
  groupHasRoom(limit: number): boolean;
  clusterHasRoom: boolean;
  clusterLimit: number;
  /** Why its group cannot get smaller just now, if the node is to shrink it. */
  shrinkRefusal?: ShrinkRefusal;
}

/** What a guard can stop, from the most to the least, and what it is told. */
export interface FactsByStop {
  /** The node is not known to be ours to remove. */
  ownership: NodeFacts<NodeState>;
  /** Nothing is done to it, not even a cordon. */
  everything: NodeFacts;
  /** Reports put no taint on it, and a removal that rests on them stands still. */
  reports: NodeFacts;
  /** Reports put no taint on it. */
  marking: NodeFacts;
  /** It is marked and cordoned, but not emptied. */
  emptying: NodeFacts;
  /** Its removal stands still, even if it has a slot. */
  progress: TurnFacts;
  /** It gets no slot. A removal that has one goes on. */
  starting: TurnFacts;
}

export type Stop = keyof FactsByStop;

export interface Guard<Stops extends Stop> {
  reason: NodeReason;
  stops: Stops;
  /** Whether a machine that goes whatever we do is drained all the same. */
  exemptsUrgent: boolean;
  /** What a node that is held before its turn keeps meanwhile: its slot, or its whole record with its deadlines running. */
  keeps?: 'slot' | 'record';
  /** Gives the sentence that says why, if the guard holds the node. */
  check(facts: FactsByStop[Stops]): string | Advice | undefined;
}
