import type { ContainerStatus, Pod, Volume } from 'kubernetes-types/core/v1.js';
import type { OwnerReference } from 'kubernetes-types/meta/v1.js';
import type { StringMap } from '../basics/collections.js';
import { MINUTE, timeOf } from '../basics/time.js';
import { claimsToBeDaemon, type Protection, protectionOf } from './protection.js';
import { tolerates } from './selectors.js';

export const WORKLOAD_KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet'] as const;

export interface WorkloadRef {
  kind: (typeof WORKLOAD_KINDS)[number];
  namespace: string;
  name: string;
}

export interface NodeFault {
  /** `runtime` covers the pod's sandbox too. */
  kind: 'volume' | 'runtime';
  /** Such as `FailedMount`. */
  reason: string;
  since: number;
  /** When its Events last showed it. */
  lastSeen?: number;
}

/** What decides whether a pod keeps its node. */
export interface PodView {
  namespace: string;
  name: string;
  uid: string;
  resourceVersion?: string;
  nodeName?: string;
  labels: StringMap;
  /** A DaemonSet's pod or a mirror pod: it comes and goes with the node. */
  belongsToNode: boolean;
  finished: boolean;
  started: boolean;
  /** Undefined while it is Ready. */
  unreadySince?: number;
  /** The scheduler has found no node for it. */
  unschedulable: boolean;
  boundAt?: number;
  /** The end of its grace period, once it is being deleted. */
  deadline?: number;
  graceSeconds: number;
  protection?: Protection;
  /** The UID of what would make another in its place. */
  controller?: string;
  /** The name of its Deployment, as far as the pod itself tells. */
  deployment?: string;
  /** Set for a service pod: its ReplicaSet or StatefulSet. */
  service?: WorkloadRef;
  toleratesCordon: boolean;
  /** Other pods may depend on it, as on a storage driver. */
  critical: boolean;
  /** Volumes of its own that may be attached to the machine. */
  volumeCount: number;
  hasVolumeClaim: boolean;
  /** Its PersistentVolumeClaims, as `namespace/name`. */
  claims: string[];
  hostNetwork: boolean;
  /** When its first container started, unless that has restarted since. */
  startedAt?: number;
  /** Its controller is a Job, which counts an eviction as a failure. */
  isJobPod: boolean;
  /** Known only for a Job's pod that has a `nodeFault`. */
  hasRunningSibling?: boolean;
  /** Set once its Events have been read, if it has started nothing for a cause that can be its node's. */
  nodeFault?: NodeFault;
  /** The sign that it cannot start, such as `ImagePullBackOff`. */
  startFailure?: string;
}

/** After this long past its grace period, a pod's kubelet is taken to be gone. */
export const DELETION_SLACK = MINUTE;

export const isDaemonPod = ({ metadata }: Pod): boolean =>
  metadata?.ownerReferences?.some(({ kind }) => kind === 'DaemonSet') ?? false;

export const isMirrorPod = ({ metadata }: Pod): boolean =>
  metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;

const hasRun = ({ state, lastState, restartCount, started }: ContainerStatus): boolean =>
  Boolean(
    state?.running || state?.terminated || lastState?.running || lastState?.terminated || restartCount || started,
  );

const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const CRITICAL_CLASSES = ['system-node-critical', 'system-cluster-critical'];
/** Every other reason for which a container waits is an error. */
const NORMAL_WAITS = ['ContainerCreating', 'PodInitializing'];

const mayAttach = (volume: Volume): boolean =>
  Boolean(volume.persistentVolumeClaim ?? volume.ephemeral ?? volume.awsElasticBlockStore);

/** A Deployment names each ReplicaSet after itself and the hash of its template. */
function deploymentOf(owner: OwnerReference | undefined, labels: StringMap = {}): string | undefined {
  const suffix = `-${labels['pod-template-hash']}`;
  return owner?.kind === 'ReplicaSet' && owner.name.endsWith(suffix) ? owner.name.slice(0, -suffix.length) : undefined;
}

function serviceOf(owner: OwnerReference | undefined, namespace: string): WorkloadRef | undefined {
  if (owner?.kind !== 'ReplicaSet' && owner?.kind !== 'StatefulSet') return undefined;
  // Other projects have kinds of the same names.
  return owner.apiVersion === 'apps/v1' ? { kind: owner.kind, namespace, name: owner.name } : undefined;
}

function claimOf(
  { name, persistentVolumeClaim, ephemeral }: Volume,
  namespace: string,
  podName = '',
): string | undefined {
  const claim = ephemeral ? `${podName}-${name}` : persistentVolumeClaim?.claimName;
  return claim && `${namespace}/${claim}`;
}

function firstStartOf(containers: readonly ContainerStatus[]): number | undefined {
  const starts = containers.flatMap(({ state, restartCount }) =>
    restartCount ? [] : (timeOf((state?.running ?? state?.terminated)?.startedAt) ?? []),
  );
  return starts.length > 0 ? Math.min(...starts) : undefined;
}

export function viewPod(pod: Pod): PodView {
  const { metadata = {}, spec, status } = pod;
  // A native sidecar runs from the start, whether or not the pod can ever begin its work.
  const sidecars = spec?.initContainers
    ?.filter(({ restartPolicy }) => restartPolicy === 'Always')
    .map(({ name }) => name);
  const containers = [
    status?.initContainerStatuses,
    status?.containerStatuses,
    status?.ephemeralContainerStatuses,
  ].flatMap((statuses) => statuses ?? []);
  const waits = containers.flatMap(({ state }) => state?.waiting?.reason ?? []);
  const owner = metadata.ownerReferences?.find(({ controller }) => controller) ?? metadata.ownerReferences?.[0];
  const conditionOf = (type: string) => status?.conditions?.find((each) => each.type === type);
  const [scheduled, ready] = [conditionOf('PodScheduled'), conditionOf('Ready')];
  const namespace = metadata.namespace ?? 'default';
  const createdAt = timeOf(metadata.creationTimestamp);
  return {
    namespace,
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion,
    nodeName: spec?.nodeName,
    labels: metadata.labels ?? {},
    belongsToNode: isDaemonPod(pod) || isMirrorPod(pod) || claimsToBeDaemon(pod),
    finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    started: status?.phase !== 'Pending' || containers.some((each) => hasRun(each) && !sidecars?.includes(each.name)),
    unreadySince: ready?.status === 'True' ? undefined : (timeOf(ready?.lastTransitionTime) ?? createdAt ?? 0),
    unschedulable: scheduled?.reason === 'Unschedulable',
    boundAt: (scheduled?.status === 'True' ? timeOf(scheduled.lastTransitionTime) : undefined) ?? createdAt,
    deadline: timeOf(metadata.deletionTimestamp),
    graceSeconds: metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30,
    protection: protectionOf(pod),
    controller: owner?.uid,
    deployment: deploymentOf(owner, metadata.labels),
    service: serviceOf(owner, namespace),
    toleratesCordon: tolerates(spec?.tolerations, CORDON),
    critical: CRITICAL_CLASSES.includes(spec?.priorityClassName ?? ''),
    volumeCount: spec?.volumes?.filter(mayAttach).length ?? 0,
    hasVolumeClaim: spec?.volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) ?? false,
    claims: spec?.volumes?.flatMap((volume) => claimOf(volume, namespace, metadata.name) ?? []) ?? [],
    hostNetwork: spec?.hostNetwork === true,
    startedAt: firstStartOf(containers),
    isJobPod: owner?.kind === 'Job',
    startFailure: waits.find((reason) => !NORMAL_WAITS.includes(reason)),
  };
}

export const podName = ({ namespace, name }: PodView): string => `${namespace}/${name}`;

export const isUnfinishedWorkload = (pod: PodView, now: number): boolean =>
  !pod.belongsToNode && !pod.finished && !(pod.deadline !== undefined && now > pod.deadline + DELETION_SLACK);

export const isProtected = ({ protection }: PodView, now: number): boolean =>
  protection !== undefined && (protection.until === undefined || now < protection.until);
