import type { Namespace, Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { isEmpty } from '../../shared/basics/collections.js';
import type { PodRule } from '../../shared/config/schema.js';
import { podPath, podsPath } from '../../shared/kube/api.js';
import { type KubeClient, unlessStatus } from '../../shared/kube/client.js';
import { selectorText } from '../../shared/kube/selectors.js';
import { type Additions, additionsFor, addsNothing, UNTOUCHED_NAMESPACE } from '../../shared/pods/additions.js';
import type { Runtime } from '../../shared/run/runtime.js';

export interface PodUpdate {
  pod: Pod;
  additions: Additions;
  /** The rules that select it. None if it only joins a pool. */
  rules: PodRule[];
}

const UNFINISHED = `status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!=${UNTOUCHED_NAMESPACE}`;

/** An existing pod's node selector cannot change. */
const withoutSelector = (rule: PodRule): PodRule => ({ ...rule, add: { ...rule.add, nodeSelector: {} } });

async function namespacesOf(kube: KubeClient, { namespaceSelector }: PodRule): Promise<(string | undefined)[]> {
  const labelSelector = selectorText(namespaceSelector);
  if (!labelSelector) return [undefined];
  return (await kube.list('/api/v1/namespaces', { labelSelector }, ({ metadata }: Namespace) => metadata?.name ?? ''))
    .items;
}

async function podsLacking(kube: KubeClient, rule: PodRule): Promise<Pod[]> {
  if (addsNothing(rule.add)) return [];
  const selectors = { labelSelector: selectorText(rule.podSelector), fieldSelector: UNFINISHED };
  const keep = (pod: Pod): Pod[] =>
    pod.metadata?.deletionTimestamp || addsNothing(additionsFor(pod, [rule], [])) ? [] : [pod];
  const lists = await pMap(
    await namespacesOf(kube, rule),
    (namespace) => kube.list(podsPath(namespace), selectors, keep),
    { concurrency: 4 },
  );
  return lists.flatMap(({ items }) => items.flat());
}

/** What the rules, and joining a pool, would add to pods that exist. `pending` are the unbound pods that ask for a pool. */
export async function findPodUpdates(
  { kube, config }: Runtime,
  rules: readonly PodRule[],
  pending: readonly Pod[],
  errors: unknown[],
): Promise<PodUpdate[]> {
  const found = new Map(pending.map((pod) => [pod.metadata?.uid, { pod, rules: [] as PodRule[] }]));
  for (const rule of rules.map(withoutSelector)) {
    const pods = await podsLacking(kube, rule).catch((error: unknown) => {
      errors.push(error);
      return [];
    });
    for (const pod of pods)
      found.set(pod.metadata?.uid, { pod, rules: [...(found.get(pod.metadata?.uid)?.rules ?? []), rule] });
  }
  return [...found.values()]
    .map((each) => ({
      ...each,
      additions: additionsFor(each.pod, each.rules, each.pod.spec?.nodeName ? [] : config.pools),
    }))
    .filter(({ additions }) => !addsNothing(additions));
}

/** Gives false if the pod changed or went since it was read. */
export async function updatePod(kube: KubeClient, { pod, additions }: PodUpdate): Promise<boolean> {
  const { namespace = 'default', name = '', resourceVersion } = pod.metadata ?? {};
  const { labels, annotations, tolerations } = additions;
  const patch = {
    metadata: { resourceVersion, ...(!isEmpty(labels) && { labels }), ...(!isEmpty(annotations) && { annotations }) },
    ...(tolerations.length > 0 && { spec: { tolerations: [...(pod.spec?.tolerations ?? []), ...tolerations] } }),
  };
  return (await unlessStatus(kube.patch(podPath({ namespace, name }), patch), 404, 409)) !== undefined;
}
