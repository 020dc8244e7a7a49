import { sameData } from '../../../shared/basics/collections.js';
import { getNode } from '../../../shared/kube/api.js';
import { type NodeView, protectedBy } from '../../../shared/kube/node.js';
import { REPORTS_ANNOTATION, ROLL_ANNOTATION } from '../../../shared/names/keys.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { NodePlan } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import type { Evictor } from './evictor.js';
import type { LeaseAndPauseCheck } from './lease-and-pause-check.js';
import { NodeChangedError, type NodeWriter } from './node-writer.js';

export interface StepContext {
  runtime: Runtime;
  leaseCheck: LeaseAndPauseCheck;
  plan: NodePlan;
  state: OwnNode;
  writer: NodeWriter;
  evictor: Evictor;
}

export interface StepResult {
  decision: Decision;
  /** Pods were evicted or a group changed. */
  progressed: boolean;
  /** The next plan will differ even though nothing progressed. */
  replan?: boolean;
}

/** Our own taint outlasts the report or the roll that it stands for, so the taints alone do not say what is asked. */
const whatIsAskedOf = (node: NodeView): unknown[] => [
  node.uid,
  node.taints,
  protectedBy(node),
  node.annotations[REPORTS_ANNOTATION],
  node.annotations[ROLL_ANNOTATION],
  node.conditions.map(({ type, status }) => [type, status]),
];

export async function assertStillMarked({ runtime, writer }: StepContext): Promise<void> {
  const fresh = await getNode(runtime.kube, writer.node.name);
  if (!fresh || !sameData(whatIsAskedOf(fresh), whatIsAskedOf(writer.node))) throw new NodeChangedError();
}
