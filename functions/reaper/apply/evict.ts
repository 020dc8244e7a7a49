import type { Preconditions } from 'kubernetes-types/meta/v1.js';
import { plain } from '../../../shared/basics/text.js';
import { podPath } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import { hasStatus, KubeError } from '../../../shared/kube/errors.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { FORCE_GRACE_SECONDS } from '../pods/eviction-order.js';

/** Why the API server keeps a pod for now, or undefined if the error is a fault. */
function causeOfRefusal(error: unknown): string | undefined {
  if (!(error instanceof KubeError)) return undefined;
  const { message = '', details } = error.details;
  // A webhook or a policy chooses its own status code. Its own words come last, so the pod's name is left out.
  const denial = /(admission webhook|failed calling webhook|ValidatingAdmissionPolicy).*/s.exec(message);
  if (denial) return plain(denial[0], 600);
  const budget = details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
  if (error.status === 429 && budget)
    return `disruption budget ${/budget (\S+)/.exec(budget.message ?? '')?.[1] ?? 'unnamed'}`;
  if (error.status === 429)
    return /disruption budget/i.test(message) ? 'a disruption budget' : 'the API server is throttling';
  if (message.includes('more than one PodDisruptionBudget')) return 'more than one disruption budget selects it';
  const namespaceEnds =
    hasStatus(error, 403) && details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
  return namespaceEnds ? 'its namespace is being deleted' : undefined;
}

/** Gives the cause if the API server refuses. 404 means that this pod has already gone, and so does 409 if only its UID was a condition. */
async function refusalOfCall(
  call: Promise<unknown>,
  { resourceVersion }: Preconditions = {},
): Promise<string | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    const cause = causeOfRefusal(error);
    if (cause) return cause;
    if (hasStatus(error, 409) && resourceVersion) return 'it has just changed';
    if (hasStatus(error, 404, 409)) return undefined;
    throw error;
  }
}

function evictIf(preconditions: Preconditions, kube: KubeClient, pod: PodView): Promise<string | undefined> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name: pod.name, namespace: pod.namespace },
    deleteOptions: { preconditions },
  };
  return refusalOfCall(kube.create(`${podPath(pod)}/eviction`, eviction), preconditions);
}

export const evictPod = (kube: KubeClient, pod: PodView): Promise<string | undefined> =>
  evictIf({ uid: pod.uid }, kube, pod);

/** The pod may start before the call arrives, and is then a running job. */
export const evictStuckPod = (kube: KubeClient, pod: PodView): Promise<string | undefined> =>
  evictIf({ uid: pod.uid, resourceVersion: pod.resourceVersion }, kube, pod);

export function deletePod(kube: KubeClient, pod: PodView): Promise<string | undefined> {
  const body = {
    apiVersion: 'v1',
    kind: 'DeleteOptions',
    gracePeriodSeconds: Math.min(pod.graceSeconds, FORCE_GRACE_SECONDS),
    preconditions: { uid: pod.uid },
  };
  return refusalOfCall(kube.request({ method: 'DELETE', path: podPath(pod), body }));
}
