import { chunks } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { plain } from '../../../shared/basics/text.js';
import { SECOND } from '../../../shared/basics/time.js';
import { type PodView, podName } from '../../../shared/kube/pod.js';
import { withEvictions, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { EvictionRefusal } from '../../../shared/lifecycle/record.js';
import { deletePod, evictPod } from './evict.js';
import { assertStillMarked, type StepContext, type StepResult } from './step-context.js';
import { tellPods } from './tell-pods.js';

const EVICTIONS_AT_ONCE = 10;
const EVICTION_RETRY = SECOND;
/** Enough to name the pods in a sentence, and small enough for an annotation. */
const MOST_REFUSALS_KEPT = 10;

export async function removePods(context: StepContext, kind: 'evict' | 'delete', pods: PodView[]): Promise<StepResult> {
  const { runtime, gate, plan, subject, writer, refusedAt, errors } = context;
  const { kube, clock } = runtime;
  const refusals = new Map(plan.record.refusals?.map((refusal) => [refusal.uid, refusal]));
  const isFirstTry = ({ uid, deadline }: PodView): boolean => deadline === undefined && !refusals.has(uid);
  const evictedBefore = plan.record.podsEvicted ?? 0;
  // Counting ahead spares a second write when all goes well. A write that succeeds shows that the mark is still on.
  let isConfirmed = await writer.write(
    withEvictions(plan.record, evictedBefore + pods.filter(isFirstTry).length),
    plan.decision,
  );
  const accepted: PodView[] = [];

  const remove = async (pod: PodView): Promise<void> => {
    const cause = await (kind === 'evict' ? evictPod : deletePod)(kube, pod).catch((error: unknown) => {
      errors.push(error);
      return plain(messageOf(error), 200);
    });
    if (cause === undefined) {
      accepted.push(pod);
      return void refusals.delete(pod.uid);
    }
    refusedAt.set(pod.uid, clock.now());
    refusals.set(pod.uid, { uid: pod.uid, pod: podName(pod), cause });
  };
  const due = pods.filter(({ uid }) => clock.now() - (refusedAt.get(uid) ?? 0) >= EVICTION_RETRY);
  for (const batch of chunks(due, EVICTIONS_AT_ONCE)) {
    await Promise.all([gate.pass(subject.group), isConfirmed || assertStillMarked(context)]);
    await Promise.all([...batch.map(remove), kind === 'delete' && tellPods(runtime, subject, batch, 'forced')]);
    isConfirmed = false;
  }

  const kept: EvictionRefusal[] = pods.flatMap(({ uid }) => refusals.get(uid) ?? []).slice(0, MOST_REFUSALS_KEPT);
  const evicted = evictedBefore + accepted.filter(({ deadline }) => deadline === undefined).length;
  const replan = await writer.write(withRefusals(withEvictions(plan.record, evicted), kept), plan.decision);
  return { decision: plan.decision, progressed: accepted.length > 0, replan };
}
