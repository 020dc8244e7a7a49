import { sameData } from '../../../shared/basics/collections.js';
import { getNode } from '../../../shared/kube/api.js';
import { protectedBy } from '../../../shared/kube/node.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { OwnCase } from '../plan/case.js';
import type { NodePlan } from '../plan/node-plan.js';
import type { Decision } from '../plan/reasons.js';
import type { Evictor } from './evictor.js';
import type { Gate } from './gate.js';
import { NodeChangedError, type NodeWriter } from './node-writer.js';

export interface StepContext {
  runtime: Runtime;
  gate: Gate;
  plan: NodePlan;
  subject: OwnCase;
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

export async function assertStillMarked({ runtime, writer }: StepContext): Promise<void> {
  const fresh = await getNode(runtime.kube, writer.node.name);
  const { uid, taints } = writer.node;
  const isSame =
    fresh?.uid === uid && sameData(fresh.taints, taints) && protectedBy(fresh) === protectedBy(writer.node);
  if (!isSame) throw new NodeChangedError();
}
