import pMap from 'p-map';
import { type PodView, podName } from '../../../shared/kube/pod.js';
import { restartDeployment } from '../../../shared/kube/workload.js';
import { withEvictions, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { PodStep } from '../model/node-plan.js';
import { assertStillMarked, type StepContext, type StepResult } from './step-context.js';
import { tellPods } from './tell-pods.js';

/** Enough to name the pods in a sentence, and small enough for an annotation. */
const MOST_REFUSALS_KEPT = 10;

/** A pod that is already being deleted, and only gets a shorter grace period, has been counted before. */
const countRunning = (pods: readonly PodView[]): number => pods.filter(({ deadline }) => deadline === undefined).length;

export async function removePods(context: StepContext, { kind, pods, restarts }: PodStep): Promise<StepResult> {
  const { runtime, leaseCheck, plan, state, writer, evictor } = context;
  const evictedBefore = plan.next.podsEvicted ?? 0;
  // Counting ahead spares a second write when all goes well. A write that succeeds shows that the mark is still on.
  const expected = plan.next.refusals ? 0 : countRunning(pods);
  let isConfirmed = await writer.write(withEvictions(plan.next, evictedBefore + expected), plan.decision);

  const assertMayGoOn = async (): Promise<void> => {
    await Promise.all([leaseCheck.assertMayAct(state.group), isConfirmed || assertStillMarked(context)]);
    isConfirmed = false;
  };
  const { accepted, refused } = await evictor.send(kind, pods, assertMayGoOn);
  if (kind === 'delete') await tellPods(runtime, state, accepted, 'forced');

  const kept = refused
    .slice(0, MOST_REFUSALS_KEPT)
    .map(({ pod, cause }) => ({ uid: pod.uid, pod: podName(pod), cause }));
  const evicted = evictedBefore + countRunning(accepted);
  const replan = await writer.write(withRefusals(withEvictions(plan.next, evicted), kept), plan.decision);

  // Last, so that a Deployment that refuses the patch does not keep the other pods here.
  if (restarts.length > 0) await assertMayGoOn();
  const restarted = await pMap(restarts, ({ workload, pod }) => restartDeployment(runtime.kube, workload, pod), {
    concurrency: 10,
  });
  return { decision: plan.decision, progressed: refused.length < pods.length || restarted.includes(true), replan };
}
