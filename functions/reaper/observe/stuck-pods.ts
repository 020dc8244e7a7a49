import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { groupBy } from '../../../shared/basics/collections.js';
import type { StuckPodsRule } from '../../../shared/config/health.js';
import { podsOn, podsPath } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { viewPod } from '../../../shared/kube/pod.js';
import { hasNotStartedFor, readPodEvents, withStartFailures } from '../../../shared/kube/start-failures.js';
import type { StuckPods } from '../../../shared/state/ledger.js';
import type { StuckPodEvidence } from '../signals/stuck-pods.js';
import { firstFailureOf, hasRunContainer, isStuck, suspectsAmong } from '../signals/stuck-pods.js';

/** Keeps only what `project` gives, so that a list of all pods needs little memory. */
async function listSome<Raw, Item>(
  kube: KubeClient,
  path: string,
  fieldSelector: string | undefined,
  project: (raw: Raw) => Item | undefined,
): Promise<Item[]> {
  return (await kube.list(path, { fieldSelector }, project)).items.filter((item) => item !== undefined);
}

/** Bound pods that have started nothing for the rule's `for`. Only those that could matter come with their Events. */
export async function readLatePods(
  kube: KubeClient,
  rule: StuckPodsRule,
  known: readonly StuckPods[],
  now: number,
): Promise<PodView[]> {
  const ifLate = (raw: Pod) => [viewPod(raw)].find((pod) => hasNotStartedFor(pod, rule.for, now));
  const late = await listSome(kube, podsPath(), 'status.phase=Pending,spec.nodeName!=', ifLate);
  const unexplained = late.filter(({ startFailure }) => !startFailure);
  const mayBeStuck = [...unexplained, ...withStartFailures(late, []).filter(isStuck)];
  const hasSuspect = [...groupBy(mayBeStuck, ({ nodeName }) => nodeName).values()].some(
    (pods) => pods.length >= rule.pods,
  );
  return withStartFailures(late, hasSuspect || known.length > 0 ? await readPodEvents(kube, unexplained) : []);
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
  const suspects = suspectsAmong(nodes, late, rule).map(([, pods]) => pods);
  const controllers = new Set(late.filter(isStuck).map(({ controller }) => controller));
  const reported = nodes.filter(({ uid }) => known.some(({ nodeUid }) => nodeUid === uid));
  const isElsewhere = (pod: PodView): boolean => isStuck(pod) && !reported.some(({ name }) => name === pod.nodeName);
  const hasStuckSuccessors = late.some(isElsewhere)
    ? known.filter(({ pods }) => pods.some(({ controller }) => controllers.has(controller)))
    : [];
  const since = Math.min(...suspects.map(firstFailureOf), ...hasStuckSuccessors.map(({ at }) => at));

  const ifStartedSince = (raw: Pod) =>
    [viewPod(raw)].find((pod) => pod.started && Math.max(pod.startedAt ?? 0, pod.boundAt ?? 0) >= since);
  const classOf = ({ metadata, spec }: PersistentVolumeClaim) =>
    spec?.storageClassName ? ([`${metadata?.namespace}/${metadata?.name}`, spec.storageClassName] as const) : undefined;
  const needsClasses = suspects.some(([pod]) => pod?.nodeFault.kind === 'volume');
  const [started, onReported, classes] = await Promise.all([
    Number.isFinite(since) ? listSome(kube, podsPath(), 'status.phase!=Pending', ifStartedSince) : [],
    pMap(reported, ({ name }) => podsOn(kube, name, viewPod), { concurrency: 8 }),
    needsClasses ? listSome(kube, '/api/v1/persistentvolumeclaims', undefined, classOf) : [],
  ]);
  return {
    late,
    started: [...started, ...onReported.flat()].filter(hasRunContainer),
    storageClasses: new Map(classes),
  };
}

/** An eviction counts towards a Job's `backoffLimit`, and a Job that reaches it ends its running pods. */
export async function withRunningSiblings(kube: KubeClient, pods: readonly PodView[]): Promise<PodView[]> {
  const namespaces = new Set(pods.filter((pod) => isStuck(pod) && pod.isJobPod).map(({ namespace }) => namespace));
  const controllersIn = (namespace: string) =>
    listSome(kube, podsPath(namespace), 'status.phase=Running', (raw: Pod) => viewPod(raw).controller);
  const running = new Set((await pMap(namespaces, controllersIn)).flat());
  return pods.map((pod) =>
    pod.isJobPod && isStuck(pod) ? { ...pod, hasRunningSibling: running.has(pod.controller ?? '') } : pod,
  );
}
