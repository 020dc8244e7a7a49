// A service pod's workload is its Deployment, or else its controller.
import type { Deployment, DeploymentSpec } from 'kubernetes-types/apps/v1.js';
import { MOVED_FROM_ANNOTATION, PRODUCT } from '../names/keys.js';
import type { KubeClient } from './client.js';
import { unlessStatus } from './errors.js';
import type { PodView, WorkloadRef } from './pod.js';

/** A ReplicaSet and a StatefulSet have every field of a Deployment that is read for them. */
export type WorkloadObject = Omit<Deployment, 'kind'>;

export interface WorkloadView extends WorkloadRef {
  resourceVersion?: string;
  generation: number;
  /** 0 if the workload has been deleted. */
  replicas: number;
  /** Its pods that have not finished and are not being deleted. A controller's own `status` lags. */
  pods: PodView[];
  isRollingOut: boolean;
  /** The UID of the pod that our last restart was for. */
  movedFrom?: string;
  /** Why a restart would not start the new pod before it stops the old one. */
  whyNoRestart?: string;
}

/** Such as `Deployment shop/web`. It is also the workload's key. */
export const workloadName = ({ kind, namespace, name }: WorkloadRef): string => `${kind} ${namespace}/${name}`;

export const workloadPath = ({ kind, namespace, name }: WorkloadRef): string =>
  `/apis/apps/v1/namespaces/${encodeURIComponent(namespace)}/${kind.toLowerCase()}s/${encodeURIComponent(name)}`;

/** The Deployment that owns a ReplicaSet, if one does. */
export function deploymentOwning(ref: WorkloadRef, object: WorkloadObject | undefined): WorkloadRef | undefined {
  const owner = object?.metadata?.ownerReferences?.find(
    ({ kind, apiVersion }) => kind === 'Deployment' && apiVersion === 'apps/v1',
  );
  return ref.kind === 'ReplicaSet' && owner ? { ...ref, kind: 'Deployment', name: owner.name } : undefined;
}

/** For one replica Kubernetes rounds a percentage of unavailable pods down, and one of extra pods up. */
function startsNewPodFirst({ type, rollingUpdate }: DeploymentSpec['strategy'] = {}): boolean {
  const { maxUnavailable = '25%', maxSurge = '25%' } = rollingUpdate ?? {};
  const unavailable =
    typeof maxUnavailable === 'number' ? maxUnavailable : Math.floor(Number.parseInt(maxUnavailable, 10) / 100);
  return type !== 'Recreate' && unavailable === 0 && Number.parseInt(String(maxSurge), 10) > 0;
}

function whyNoRestart({ kind }: WorkloadRef, { metadata, spec }: WorkloadObject): string | undefined {
  if (kind !== 'Deployment') return `it is a ${kind}`;
  if (spec?.paused) return 'it is paused';
  // An operator undoes a change to a Deployment that it owns.
  if (metadata?.ownerReferences?.length) return 'an operator owns it';
  if (spec?.template.spec?.nodeName) return 'its template names the node';
  return startsNewPodFirst(spec?.strategy) ? undefined : 'its strategy stops the old pod first';
}

/** Why the pod of a single replica must stop before its successor starts. */
export function whyNoSecondCopy(workload: WorkloadView, pod: PodView): string | undefined {
  if (pod.hasVolumeClaim) return workload.whyNoRestart ?? 'its pod has a PersistentVolumeClaim';
  return workload.whyNoRestart ?? (pod.toleratesCordon ? 'its pod tolerates the cordon' : undefined);
}

/** Another workload's selector can fit the same pods. */
function owns({ kind, name }: WorkloadRef, { service, deployment = name }: PodView): boolean {
  return kind === 'Deployment'
    ? service?.kind === 'ReplicaSet' && deployment === name
    : service?.kind === kind && service.name === name;
}

/** `selected` are the pods of its namespace that its selector fits. */
export function viewWorkload(
  ref: WorkloadRef,
  object: WorkloadObject | undefined,
  selected: readonly PodView[],
): WorkloadView {
  const { metadata: { resourceVersion, generation = 0 } = {}, spec, status = {} } = object ?? {};
  const replicas = object ? (spec?.replicas ?? 1) : 0;
  const pods = selected.filter((pod) => owns(ref, pod) && !pod.finished && pod.deadline === undefined);
  const { observedGeneration = generation, updatedReplicas = 0, replicas: existing = 0 } = status;
  const hasOldPods = existing > updatedReplicas || new Set(pods.map(({ controller }) => controller)).size > 1;
  return {
    ...ref,
    resourceVersion,
    generation,
    replicas,
    pods,
    isRollingOut: observedGeneration < generation || hasOldPods,
    movedFrom: spec?.template.metadata?.annotations?.[MOVED_FROM_ANNOTATION],
    whyNoRestart: object && whyNoRestart(ref, object),
  };
}

/**
 * Restarts a Deployment as `kubectl rollout restart` does, unless it has changed since it was read. Gives whether it
 * has now restarted. Flux would undo a change that was made under one of kubectl's field managers.
 */
export async function restartDeployment(kube: KubeClient, workload: WorkloadView, pod: PodView): Promise<boolean> {
  const patch = {
    metadata: { resourceVersion: workload.resourceVersion },
    spec: { template: { metadata: { annotations: { [MOVED_FROM_ANNOTATION]: pod.uid } } } },
  };
  const path = `${workloadPath(workload)}?fieldManager=${PRODUCT}`;
  const patched = await unlessStatus(kube.patch<Deployment>(path, patch), 404, 409);
  return patched?.spec?.template.metadata?.annotations?.[MOVED_FROM_ANNOTATION] === pod.uid;
}
