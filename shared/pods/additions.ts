import { createHash } from 'node:crypto';
import type { Pod, Toleration } from 'kubernetes-types/core/v1.js';
import { isEmpty, lookUp, pickBy, type StringMap } from '../basics/collections.js';
import { sharedTaints } from '../config/pool-shape.js';
import type { PodRule, Pool } from '../config/schema.js';
import type { Taint } from '../kube/node.js';
import { isDaemonPod, isMirrorPod } from '../kube/pod.js';
import { selects } from '../kube/selectors.js';
import { POOL_KEY, WORKLOAD_TAINT } from '../names/keys.js';

export const UNTOUCHED_NAMESPACE = 'kube-system';

/** What a pod lacks. Nothing here replaces anything that the pod has. */
export interface Additions {
  labels: StringMap;
  annotations: StringMap;
  nodeSelector: StringMap;
  tolerations: Toleration[];
}

export const addsNothing = (additions: Additions): boolean => Object.values(additions).every(isEmpty);

const covers = (held: Toleration, wanted: Toleration): boolean =>
  (!held.key || held.key === wanted.key) &&
  (!held.effect || held.effect === wanted.effect) &&
  (held.operator === 'Exists' || (wanted.operator !== 'Exists' && (held.value ?? '') === (wanted.value ?? ''))) &&
  (held.tolerationSeconds ?? Number.POSITIVE_INFINITY) >= (wanted.tolerationSeconds ?? Number.POSITIVE_INFINITY);

const tolerationFor = ({ key, value, effect }: Taint): Toleration => ({
  key,
  operator: 'Equal',
  ...(value && { value }),
  effect,
});

export const askedPool = ({ spec }: Pod, pools: readonly Pool[]): Pool | undefined =>
  pools.find(({ name }) => name === spec?.nodeSelector?.[POOL_KEY]);

export const mayJoin = ({ metadata }: Pod, { namespaces }: Pool): boolean =>
  namespaces?.includes(metadata?.namespace ?? 'default') ?? true;

const workloadToleration = ({ spec }: Pod): Toleration | undefined =>
  spec?.tolerations?.find(({ key }) => key === WORKLOAD_TAINT);

/** The value of the claim taint that a pod may run under. Tolerations cannot be removed, so the first one stands. */
export function workloadOf(pod: Pod, { exclusiveBy }: Pool): string | undefined {
  const label = exclusiveBy && lookUp(pod.metadata?.labels, exclusiveBy);
  const hash =
    label &&
    createHash('sha256')
      .update(`${pod.metadata?.namespace ?? 'default'}/${label}`)
      .digest('hex')
      .slice(0, 16);
  return exclusiveBy && (workloadToleration(pod)?.value || hash || undefined);
}

function joiningTolerations(pod: Pod, pools: readonly Pool[]): Toleration[] {
  const pool = askedPool(pod, pools);
  if (!pool || pool.dryRun || !mayJoin(pod, pool)) return [];
  const value = workloadToleration(pod) ? undefined : workloadOf(pod, pool);
  const claim = value ? [{ key: WORKLOAD_TAINT, value, effect: 'NoSchedule' }] : [];
  return [...sharedTaints(pool), ...claim].map(tolerationFor);
}

/** The pod as it would be with the additions, as far as rules and pools look. */
export const withAdditions = (pod: Pod, { labels, annotations, nodeSelector, tolerations }: Additions): Pod => ({
  ...pod,
  metadata: {
    ...pod.metadata,
    labels: { ...pod.metadata?.labels, ...labels },
    annotations: { ...pod.metadata?.annotations, ...annotations },
  },
  spec: {
    containers: [],
    ...pod.spec,
    nodeSelector: { ...pod.spec?.nodeSelector, ...nodeSelector },
    tolerations: [...(pod.spec?.tolerations ?? []), ...tolerations],
  },
});

/**
 * What the rules and pools add to a pod. The caller has checked the rules' namespace selectors. A rule may add the
 * label that another selects, so they are applied until none is left: a second call then adds nothing.
 */
export function additionsFor(pod: Pod, rules: readonly PodRule[], pools: readonly Pool[]): Additions {
  const additions: Additions = { labels: {}, annotations: {}, nodeSelector: {}, tolerations: [] };
  if (pod.metadata?.namespace === UNTOUCHED_NAMESPACE || isMirrorPod(pod)) return additions;
  // A pod that is bound to its node already would be refused there over a selector that does not fit.
  const takesSelector = !isDaemonPod(pod) && !pod.spec?.nodeName;

  const addMissing = (into: StringMap, own: StringMap | undefined, wanted: StringMap): void =>
    void Object.assign(
      into,
      pickBy(wanted, (key) => lookUp(own, key) === undefined && !Object.hasOwn(into, key)),
    );
  const tolerate = (wanted: Toleration): void => {
    if (![...(pod.spec?.tolerations ?? []), ...additions.tolerations].some((held) => covers(held, wanted)))
      additions.tolerations.push(wanted);
  };

  const waiting = [...rules];
  for (;;) {
    const labels = { ...pod.metadata?.labels, ...additions.labels };
    const index = waiting.findIndex(({ podSelector }) => selects(podSelector, labels));
    const [rule] = index < 0 ? [] : waiting.splice(index, 1);
    if (!rule) break;
    addMissing(additions.labels, pod.metadata?.labels, rule.add.labels);
    addMissing(additions.annotations, pod.metadata?.annotations, rule.add.annotations);
    if (takesSelector) addMissing(additions.nodeSelector, pod.spec?.nodeSelector, rule.add.nodeSelector);
    rule.add.tolerations.forEach(tolerate);
  }
  joiningTolerations(withAdditions(pod, additions), pools).forEach(tolerate);
  return additions;
}
