import type { Pod, PodCondition } from 'kubernetes-types/core/v1.js';
import { byText } from '../../../shared/basics/text.js';
import { timeOf } from '../../../shared/basics/time.js';
import type { Pool } from '../../../shared/config/schema.js';
import { podsPath, UNBOUND_PODS } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import { isDaemonPod } from '../../../shared/kube/pod.js';
import { admitted, afterJoining } from '../../../shared/pods/admit.js';
import { admits, askedClaim, askedPools, namesPool, namespaceOf } from '../../../shared/pods/asking.js';
import type { Batch, PodUpdate, WaitingPod } from '../model/snapshot.js';
import { updateBetween } from '../pod-rules/pod-updates.js';
import { footprintOf, volumeClaimsOf } from './footprint.js';

export interface Unbound {
  queue: Batch[];
  joins: PodUpdate[];
  resourceVersion: string;
}

/** The pool that the pod asks for. If it names several, the first that admits its namespace. */
function askedPool(pod: Pod, pools: readonly Pool[]): string | undefined {
  const names = askedPools(pod);
  return names.find((name) => pools.some((pool) => pool.name === name && admits(pool, namespaceOf(pod)))) ?? names[0];
}

/** A pod that has preempted others is nominated for their node, and only waits for them to exit. */
export const asksForNode = (pod: Pod): boolean =>
  !pod.spec?.nodeName &&
  !pod.status?.nominatedNodeName &&
  !pod.metadata?.deletionTimestamp &&
  !isDaemonPod(pod) &&
  namesPool(pod);

/** Volcano calls a pod `Schedulable` if there is a node for it, but not yet for the rest of its gang. */
const WAITING_REASONS = ['Unschedulable', 'Schedulable'];

/** The scheduler's condition, if it has tried the pod and not placed it. */
export const schedulerRefusal = ({ status }: Pod): PodCondition | undefined =>
  status?.conditions?.find(
    ({ type, status: value, reason = '' }) =>
      type === 'PodScheduled' && value === 'False' && WAITING_REASONS.includes(reason),
  );

export const joinFor = (pod: Pod, pools: readonly Pool[]): PodUpdate | undefined =>
  updateBetween(pod, admitted(pod, [], pools), [askedPool(pod, pools) ?? askedClaim(pod) ?? '']);

/** A batch that has yet to be given its pods. */
function batchLike(pod: Pod, pools: readonly Pool[], schedulerSays: string): Batch {
  const joined = afterJoining(pod, pools);
  const pool = askedPool(pod, pools);
  const { nodeSelector, affinity, tolerations, priority = 0, resourceClaims = [] } = joined.spec ?? {};
  return {
    ...footprintOf(
      joined,
      pools.find(({ name }) => name === pool),
    ),
    pods: [],
    pool,
    claim: askedClaim(pod),
    priority,
    placement: { nodeSelector, affinity, tolerations },
    hasJoined: (tolerations?.length ?? 0) === (pod.spec?.tolerations?.length ?? 0),
    claimsDevices: resourceClaims.length > 0,
    volumeClaims: volumeClaimsOf(pod.spec),
    schedulerSays,
  };
}

const byAge = (a: WaitingPod, b: WaitingPod): number =>
  a.createdAt - b.createdAt || byText(a.namespace, b.namespace) || byText(a.name, b.name);

/** The unbound pods that ask for a pool or a claim. No whole pod is kept, since there may be tens of thousands. */
export async function readUnbound(kube: KubeClient, pools: readonly Pool[]): Promise<Unbound> {
  const batches = new Map<string, Batch>();
  // The pods of one job get the same changes, so they share one copy of the text.
  const texts = new Map<string, string>();
  const shared = (join: PodUpdate): PodUpdate => {
    if (!texts.has(join.changes)) texts.set(join.changes, join.changes);
    return { ...join, changes: texts.get(join.changes) ?? join.changes };
  };
  const project = (pod: Pod): { join?: PodUpdate; batch?: Batch; waiting?: WaitingPod } => {
    if (pod.spec?.nodeName || !namesPool(pod)) return {};
    const own = joinFor(pod, pools);
    const join = own && shared(own);
    const refusal = schedulerRefusal(pod);
    if (!refusal || !asksForNode(pod)) return { join };
    const like = batchLike(pod, pools, refusal.message ?? 'nothing');
    const batch = batches.get(like.schedulingHash) ?? like;
    batch.hasJoined ||= like.hasJoined;
    batches.set(batch.schedulingHash, batch);
    const { name = '', uid = '', creationTimestamp } = pod.metadata ?? {};
    return {
      join,
      batch,
      waiting: { namespace: batch.namespace, name, uid, createdAt: timeOf(creationTimestamp) ?? 0 },
    };
  };
  // A list can start over, so its pods are counted only once it is whole.
  const { items, resourceVersion } = await kube.list(podsPath(), UNBOUND_PODS, project);
  for (const { batch, waiting } of items) if (waiting) batch?.pods.push(waiting);
  const queue = [...batches.values()].map((batch) => ({ ...batch, pods: batch.pods.sort(byAge) }));
  return { queue, joins: items.flatMap(({ join }) => join ?? []), resourceVersion };
}
