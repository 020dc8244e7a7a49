// How a pod says which pool, or which claim, it wants.
import { createHash } from 'node:crypto';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { lookUp } from '../basics/collections.js';
import type { Pool } from '../config/schema.js';
import { CLAIM_LABEL, POOL_KEY, WORKLOAD_TAINT } from '../names/keys.js';

export const namespaceOf = ({ metadata }: Pod): string => metadata?.namespace ?? 'default';

export const requiredTerms = ({ spec }: Pod) =>
  spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];

/** The values of a node label that the pod names in its node selector, or else in its required node affinity. */
function askedValues(pod: Pod, label: string): string[] {
  const selected = lookUp(pod.spec?.nodeSelector, label);
  if (selected !== undefined) return [selected];
  return requiredTerms(pod)
    .flatMap(({ matchExpressions }) => matchExpressions ?? [])
    .flatMap(({ key, operator, values }) => (key === label && operator === 'In' ? (values ?? []) : []));
}

export const askedPools = (pod: Pod): string[] => askedValues(pod, POOL_KEY);

/** Such as `train.ml`. */
export const askedClaim = (pod: Pod): string | undefined => askedValues(pod, CLAIM_LABEL)[0];

export const namesPool = (pod: Pod): boolean => askedPools(pod).length > 0 || askedClaim(pod) !== undefined;

export const claimName = (name: string, namespace: string): string => `${name}.${namespace}`;

/** A claim's own name may hold dots; a namespace's may not. */
export const isClaimOf = (claim: string, namespace: string): boolean => claim.endsWith(`.${namespace}`);

export const admits = ({ namespaces }: Pool, namespace: string): boolean => namespaces?.includes(namespace) ?? true;

/** Whom a node is kept for. */
export interface Owner {
  /** The value of its workload taint. */
  id: string;
  /** The name that people see. Undefined if the pod's label has changed since the pod joined. */
  name?: string;
}

/** Whom the pod belongs to under `exclusiveBy`. A toleration cannot be removed, so it outranks a label that changed. */
export function exclusiveOwner(pod: Pod, { exclusiveBy }: Pool): Owner | undefined {
  if (!exclusiveBy) return undefined;
  const tolerated = pod.spec?.tolerations?.find(({ key }) => key === WORKLOAD_TAINT)?.value;
  const label = lookUp(pod.metadata?.labels, exclusiveBy);
  const id =
    label &&
    createHash('sha256')
      .update(`${namespaceOf(pod)}/${label}`)
      .digest('hex')
      .slice(0, 16);
  if (tolerated && tolerated !== id) return { id: tolerated };
  return label && id ? { id, name: claimName(label, namespaceOf(pod)) } : undefined;
}
