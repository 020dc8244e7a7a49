import { expectingRefusal, refusalOf } from '../../../shared/aws/refusal.js';
import { chunks, sameData } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { plain } from '../../../shared/basics/text.js';
import { SECOND } from '../../../shared/basics/time.js';
import { getNode, podsOn } from '../../../shared/kube/api.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { type PodView, podName, viewPod } from '../../../shared/kube/pod.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withRefusals } from '../../../shared/lifecycle/notes.js';
import type { EvictionRefusal } from '../../../shared/lifecycle/record.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { RunOverError } from '../../../shared/state/lock.js';
import type { OwnCase } from '../plan/case.js';
import type { NodePlan, Step } from '../plan/node-plan.js';
import { type Decision, decide } from '../plan/reasons.js';
import { runningPods } from '../plan/workload.js';
import { deletePod, evictPod } from './evict.js';
import type { Gate } from './gate.js';
import { NodeChangedError, type NodeWriter } from './node-writer.js';

const EVICTIONS_AT_ONCE = 10;
const EVICTION_RETRY = SECOND;
/** Enough to name the pods in a sentence, and small enough for an annotation. */
const MOST_REFUSALS_KEPT = 10;

export interface StepContext {
  runtime: Runtime;
  gate: Gate;
  plan: NodePlan;
  subject: OwnCase;
  writer: NodeWriter;
  /** When each pod's eviction was last refused in this run, by UID. */
  refusedAt: Map<string, number>;
  errors: unknown[];
}

export interface StepResult {
  decision: Decision;
  /** Pods were evicted or a group changed. */
  progressed: boolean;
  /** The next plan will differ even though nothing progressed. */
  replan?: boolean;
}

async function assertStillMarked({ runtime, writer }: StepContext): Promise<void> {
  const fresh = await getNode(runtime.kube, writer.node.name);
  const { uid, taints } = writer.node;
  const isSame =
    fresh?.uid === uid && sameData(fresh.taints, taints) && protectedBy(fresh) === protectedBy(writer.node);
  if (!isSame) throw new NodeChangedError();
}

async function removePods(context: StepContext, kind: 'evict' | 'delete', pods: PodView[]): Promise<StepResult> {
  const { runtime, gate, plan, subject, writer, refusedAt, errors } = context;
  const { kube, clock } = runtime;
  // A conditional write that succeeds shows that the mark is still on.
  let isConfirmed = await writer.write(plan.record, plan.decision);
  const refusals = new Map(plan.record.refusals?.map((refusal) => [refusal.uid, refusal]));
  let progressed = false;

  const remove = async (pod: PodView): Promise<void> => {
    const cause = await (kind === 'evict' ? evictPod : deletePod)(kube, pod).catch((error: unknown) => {
      errors.push(error);
      return plain(messageOf(error), 200);
    });
    progressed ||= cause === undefined;
    if (cause === undefined) return void refusals.delete(pod.uid);
    refusedAt.set(pod.uid, clock.now());
    refusals.set(pod.uid, { uid: pod.uid, pod: podName(pod), cause });
  };
  const due = pods.filter(({ uid }) => clock.now() - (refusedAt.get(uid) ?? 0) >= EVICTION_RETRY);
  for (const batch of chunks(due, EVICTIONS_AT_ONCE)) {
    await Promise.all([gate.pass(subject.group), isConfirmed || assertStillMarked(context)]);
    await Promise.all(batch.map(remove));
    isConfirmed = false;
  }

  const kept: EvictionRefusal[] = pods.flatMap(({ uid }) => refusals.get(uid) ?? []).slice(0, MOST_REFUSALS_KEPT);
  const replan = await writer.write(withRefusals(plan.record, kept), plan.decision);
  return { decision: plan.decision, progressed, replan };
}

async function terminate(context: StepContext, step: Extract<Step, { kind: 'terminate' }>): Promise<StepResult> {
  const { runtime, gate, plan, subject, writer } = context;
  const { kube, clock, autoScaling } = runtime;
  const { name, ready } = writer.node;
  const instanceId = subject.machine.id;
  // With no quiet period the cordon is new, and the last look must come after it.
  if (!writer.node.cordoned) await writer.write(plan.record);
  const [pods] = await Promise.all([podsOn(kube, name, viewPod), gate.pass(subject.group)]);
  if (runningPods(pods, ready && !step.idle, clock.now()).length > 0) throw new NodeChangedError('a pod arrived');

  const asked = after.askTermination(plan.record, step.shrink, clock.now());
  if (!(await writer.write(asked))) await assertStillMarked(context);
  let { done } = step;
  try {
    gate.assertTimeLeft();
    const refusal = await expectingRefusal(
      autoScaling.terminate(instanceId, step.shrink),
      'gone',
      ...(step.idle ? [] : ['atMinimum' as const]),
    );
    if (refusal === 'atMinimum') {
      await expectingRefusal(autoScaling.terminate(instanceId, false), 'gone');
      done = decide(
        'Terminated',
        `Terminated ${instanceId}; group ${subject.group.name} is at its minimum size, so it is replaced instead.`,
      );
    }
  } catch (error) {
    // When nothing happened for certain, the call comes off the record and the decrement stays available.
    if (refusalOf(error) || error instanceof RunOverError) await writer.writeOutcome(plan.record);
    throw error;
  }
  await writer.writeOutcome(after.terminate(asked, clock.now()), done);
  return { decision: done, progressed: true };
}

async function enterStandby(context: StepContext): Promise<StepResult> {
  const { runtime, gate, plan, subject, writer } = context;
  await gate.pass(subject.group);
  const asked = after.askStandby(plan.record, runtime.clock.now());
  if (!(await writer.write(asked))) await assertStillMarked(context);
  gate.assertTimeLeft();
  // "Wrong state" is a Describe that has not yet caught up with our last call.
  const refusal = await expectingRefusal(
    runtime.autoScaling.enterStandby(subject.group, subject.machine.id),
    'wrongState',
  );
  await writer.writeOutcome(asked, plan.decision);
  return { decision: plan.decision, progressed: !refusal };
}

/** Undoing and letting go are allowed during a pause, so these two pass the gate with no group. */
async function exitStandby({ runtime, gate, plan, subject, writer }: StepContext): Promise<StepResult> {
  await writer.write(plan.record);
  await gate.pass(undefined);
  await expectingRefusal(runtime.autoScaling.exitStandby(subject.group, subject.machine.id), 'wrongState');
  await writer.writeOutcome(after.release(plan.record));
  return { decision: plan.decision, progressed: false };
}

async function completeHook({ runtime, gate, plan, subject, writer }: StepContext): Promise<StepResult> {
  await gate.pass(undefined);
  await runtime.autoScaling.completeHook(subject.group, subject.machine.id);
  await writer.writeOutcome(after.completeHook(plan.record, runtime.clock.now()), plan.decision);
  return { decision: plan.decision, progressed: true };
}

export function takeStep(context: StepContext, step: Step): Promise<StepResult> {
  switch (step.kind) {
    case 'evict':
    case 'delete':
      return removePods(context, step.kind, step.pods);
    case 'terminate':
      return terminate(context, step);
    case 'enterStandby':
      return enterStandby(context);
    case 'exitStandby':
      return exitStandby(context);
    case 'completeHook':
      return completeHook(context);
  }
}
