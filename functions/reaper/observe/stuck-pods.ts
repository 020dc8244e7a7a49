import type { Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { groupBy } from '../../../shared/basics/collections.js';
import type { StuckPodsRule } from '../../../shared/config/health.js';
import { podsOn, podsPath } from '../../../shared/kube/api.js';
import type { KubeClient, ListOptions } from '../../../shared/kube/client.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { viewPod } from '../../../shared/kube/pod.js';
import {
  hasNotStartedFor,
  readPodEvents,
  storageClassOf,
  withStartFailures,
} from '../../../shared/kube/start-failures.js';
import type { StuckPods } from '../../../shared/state/ledger.js';
import { firstFailureOf, isStuck, type StuckPodEvidence, startOf } from '../signals/like-pods.js';
import { hasRunContainer, suspectsAmong, withRunningSiblings } from '../signals/stuck-pods.js';

/** Keeps only the pods that are wanted, so that a list of all pods needs little memory. */
async function listPods(
  kube: KubeClient,
  options: ListOptions,
  isWanted: (pod: PodView) => boolean,
  namespace?: string,
): Promise<PodView[]> {
  const ifWanted = (raw: Pod): PodView[] => [viewPod(raw)].filter(isWanted);
  return (await kube.list(podsPath(namespace), options, ifWanted)).items.flat();
}

const readStorageClasses = async (kube: KubeClient): Promise<Map<string, string>> =>
  new Map(
    (await kube.list('/api/v1/persistentvolumeclaims', {}, storageClassOf)).items.filter((each) => each !== undefined),
  );

/** Without their Events: the pods whose status names no failure, or one that a node can cause. */
const thatMayBeStuck = (late: readonly PodView[]): PodView[] => [
  ...late.filter(({ startFailure }) => !startFailure),
  ...withStartFailures(late, []).filter(isStuck),
];

/** Bound pods that have started nothing for the rule's `for`. None unless some node is suspect or has been reported. */
export async function readLatePods(
  kube: KubeClient,
  rule: StuckPodsRule,
  known: readonly StuckPods[],
  now: number,
): Promise<PodView[]> {
  const isLate = (pod: PodView): boolean => hasNotStartedFor(pod, rule.for, now);
  const hasSuspect = (pods: readonly PodView[]): boolean =>
    [...groupBy(thatMayBeStuck(pods), ({ nodeName }) => nodeName).values()].some(({ length }) => length >= rule.pods);
  const fieldSelector = 'status.phase=Pending,spec.nodeName!=';
  // A current list can cost a scan of every pod in etcd. The cache is enough to rule a suspect out, but not to blame one.
  if (known.length === 0 && !hasSuspect(await listPods(kube, { fieldSelector, mayBeStale: true }, isLate))) return [];
  const late = await listPods(kube, { fieldSelector }, isLate);
  return withStartFailures(late, await readPodEvents(kube, thatMayBeStuck(late)));
}

/** The reports whose workloads are stuck on another node too. They may have to be withdrawn. */
function reportsInDoubt(
  known: readonly StuckPods[],
  reported: readonly NodeView[],
  late: readonly PodView[],
): StuckPods[] {
  const stuckByController = groupBy(late.filter(isStuck), ({ controller }) => controller);
  return known.filter(({ nodeUid, pods }) => {
    const node = reported.find(({ uid }) => uid === nodeUid);
    const isElsewhere = ({ nodeName }: PodView): boolean => nodeName !== node?.name;
    return node && pods.some(({ controller }) => controller && stuckByController.get(controller)?.some(isElsewhere));
  });
}

/** With no suspect and no report, this is one list of the bound, pending pods. */
export async function readStuckPodEvidence(
  kube: KubeClient,
  nodes: readonly NodeView[],
  known: readonly StuckPods[],
  rule: StuckPodsRule,
  now: number,
): Promise<StuckPodEvidence> {
  const late = await readLatePods(kube, rule, known, now);
  const suspects = suspectsAmong(nodes, late, rule);
  const reported = nodes.filter(({ uid }) => known.some(({ nodeUid }) => nodeUid === uid));
  const times = [
    ...suspects.map(({ pods }) => firstFailureOf(pods)),
    ...reportsInDoubt(known, reported, late).map(({ at }) => at),
  ];
  const since = Math.min(...times);
  const [startedSince, onReported, storageClasses] = await Promise.all([
    times.length > 0 ? listPods(kube, { fieldSelector: 'status.phase!=Pending' }, (pod) => startOf(pod) >= since) : [],
    pMap(reported, ({ name }) => podsOn(kube, name, viewPod), { concurrency: 8 }),
    suspects.some(({ kind }) => kind === 'volume') ? readStorageClasses(kube) : new Map<string, string>(),
  ]);
  return { late, started: [...startedSince, ...onReported.flat()].filter(hasRunContainer), storageClasses };
}

/** An eviction counts towards a Job's `backoffLimit`, and a Job that reaches it ends its running pods. */
export async function readRunningSiblings(kube: KubeClient, pods: readonly PodView[]): Promise<PodView[]> {
  const stuck = pods.filter((pod) => isStuck(pod) && pod.isJobPod);
  const isSibling = (pod: PodView): boolean => stuck.some(({ controller }) => controller === pod.controller);
  const siblingsIn = (namespace: string) =>
    listPods(kube, { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' }, isSibling, namespace);
  const siblings = await pMap(new Set(stuck.map(({ namespace }) => namespace)), siblingsIn);
  return withRunningSiblings(pods, siblings.flat());
}
