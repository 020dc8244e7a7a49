// What pod rules and pools make of a pod. Nothing here replaces anything that the pod has.
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { isEmpty, type StringMap } from '../basics/collections.js';
import { sharedTaints, workloadTaint } from '../config/pool-shape.js';
import type { PodRule, Pool } from '../config/schema.js';
import type { Taint } from '../kube/node.js';
import { isDaemonPod, isMirrorPod } from '../kube/pod.js';
import { selects } from '../kube/selectors.js';
import { WORKLOAD_TAINT } from '../names/keys.js';
import { admits, askedClaim, askedPools, exclusiveOwner, isClaimOf, namespaceOf, requiredTerms } from './asking.js';
import { tolerationFor, withTolerations } from './tolerations.js';

export const UNTOUCHED_NAMESPACE = 'kube-system';

const isUntouched = (pod: Pod): boolean => namespaceOf(pod) === UNTOUCHED_NAMESPACE || isMirrorPod(pod);

const withSpec = (pod: Pod, spec: Partial<PodSpec>): Pod => ({
  ...pod,
  spec: { containers: [], ...pod.spec, ...spec },
});

function selectorFrom({ nodeSelector, defaultNodeSelector }: PodRule['add'], pod: Pod): StringMap {
  // A pod that is bound to its node already would be refused there over a selector that does not fit.
  if (isDaemonPod(pod) || pod.spec?.nodeName) return {};
  const hasOwn = !isEmpty(pod.spec?.nodeSelector ?? {}) || requiredTerms(pod).length > 0;
  return hasOwn ? nodeSelector : { ...defaultNodeSelector, ...nodeSelector };
}

function afterRule(pod: Pod, { podSelector, add }: PodRule): Pod {
  const { metadata, spec } = pod;
  if (!selects(podSelector, metadata?.labels ?? {})) return pod;
  const labels = { ...add.labels, ...metadata?.labels };
  const annotations = { ...add.annotations, ...metadata?.annotations };
  return withSpec(
    { ...pod, metadata: { ...metadata, labels, annotations } },
    {
      nodeSelector: { ...selectorFrom(add, pod), ...spec?.nodeSelector },
      tolerations: withTolerations(spec?.tolerations, add.tolerations),
    },
  );
}

/** The caller has put the rules `inOrder`, and has checked their namespace selectors. */
export const afterRules = (pod: Pod, rules: readonly PodRule[]): Pod =>
  isUntouched(pod) ? pod : rules.reduce(afterRule, pod);

/** The webhook cannot read a claim, so its pods tolerate every pool that it may be in. Their selector does the rest. */
function claimTaints(pod: Pod, pools: readonly Pool[]): Taint[] {
  const claim = askedClaim(pod);
  const claimable = pools.filter(({ claims }) => claims);
  if (claim === undefined || !isClaimOf(claim, namespaceOf(pod)) || claimable.length === 0) return [];
  return [...claimable.flatMap(sharedTaints), workloadTaint(claim)];
}

function taintsToTolerate(pod: Pod, pools: readonly Pool[]): Taint[] {
  const open = pools.filter((pool) => admits(pool, namespaceOf(pod)));
  const asked = askedPools(pod).flatMap((name) => open.find((pool) => pool.name === name) ?? []);
  const shared = asked.flatMap(sharedTaints);
  const exclusive = asked.find(({ exclusiveBy }) => exclusiveBy);
  if (!exclusive) return [...shared, ...claimTaints(pod, open)];
  const owner = exclusiveOwner(pod, exclusive);
  const hasJoined = pod.spec?.tolerations?.some(({ key }) => key === WORKLOAD_TAINT);
  return owner && !hasJoined ? [...shared, workloadTaint(owner.id)] : shared;
}

/** The pod with the tolerations for the pools, or the claim, that it asks for. */
export function afterJoining(pod: Pod, pools: readonly Pool[]): Pod {
  if (isUntouched(pod)) return pod;
  const wanted = taintsToTolerate(pod, pools).map(tolerationFor);
  return withSpec(pod, { tolerations: withTolerations(pod.spec?.tolerations, wanted) });
}

/** The rules come first, because one may add the selector that asks for a pool. */
export const admitted = (pod: Pod, rules: readonly PodRule[], pools: readonly Pool[]): Pod =>
  afterJoining(
    afterRules(pod, rules),
    pools.filter(({ dryRun }) => !dryRun),
  );
