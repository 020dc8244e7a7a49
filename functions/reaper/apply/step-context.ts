import { sameData } from '../../../shared/basics/collections.js';
import { getNode } from '../../../shared/kube/api.js';
import { protectedBy } from '../../../shared/kube/node.js';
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

export async function assertStillMarked({ runtime, writer }: StepContext): Promise<void> {
  const fresh = await getNode(runtime.kube, writer.node.name);
  const { uid, taints } = writer.node;
  const isSame =
    fresh?.uid === uid && sameData(fresh.taints, taints) && protectedBy(fresh) === protectedBy(writer.node);
  if (!isSame) throw new NodeChangedError();
}
