import type { Suggestion } from '../../../shared/names/commands.js';
import { suggestMedic } from '../../../shared/names/commands.js';
import type { Slot } from '../../../shared/state/ledger.js';
import type { NodeFacts } from '../model/context.js';
import type { ShrinkRefusal } from '../model/group-sizes.js';
import type { Candidate, NodePlan, Step } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';

/** What a node was given when its turn came. A node whose machine its group has already replaced or given up gets no slot. */
export interface Turn {
  slot?: Slot;
  /** Why the node's group cannot get smaller just now. */
  shrinkRefusal?: ShrinkRefusal;
  /** A node that the group has to spare serves as the replacement, so Standby launches none. */
  usesSurplus?: boolean;
}

/** How a removal ends. */
export interface Ending {
  /** What to say while the node is empty and the step is still to come. */
  soon: Decision;
  step?: Step;
  /** What to say with the step, if not `soon`. */
  decision?: Decision;
}

/** The part of a plan that differs from one remedy to the next. */
export interface RemedyPlanner {
  /** Why the machine is replaced instead, as a sentence. */
  whyReplacedInstead?(facts: NodeFacts): string | undefined;
  /** Why this remedy may not be used on the node, as a sentence. */
  refusal?(facts: NodeFacts): string | undefined;
  ending(candidate: Candidate, turn: Turn, now: number): Ending;
  /** The plan for a node that is rebooting or in quarantine. With undefined, the node is planned like any marked node. */
  follow?(facts: NodeFacts): NodePlan | undefined;
}

/** A person's reboot or quarantine never becomes our terminate call, not even after a Spot warning. */
export const LEFT_TO_AWS: Ending = {
  soon: decide('Terminating', 'No pod runs here, and AWS is about to end the machine.'),
};

export const offerReplace = ({ state, config }: NodeFacts, purpose: string): Suggestion =>
  suggestMedic(config, purpose, 'mark', state.node.name, '--remedy', 'replace');
