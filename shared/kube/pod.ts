import type { ContainerStatus, Pod } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../basics/collections.js';
import { MINUTE, timeOf } from '../basics/time.js';

/** What decides whether a pod keeps its node. */
export interface PodView {
  namespace: string;
  name: string;
  uid: string;
  nodeName?: string;
  labels: StringMap;
  /** A DaemonSet's pod or a mirror pod: it comes and goes with the node. */
  belongsToNode: boolean;
  finished: boolean;
  started: boolean;
  boundAt?: number;
  /** The end of its grace period, once it is being deleted. */
  deadline?: number;
  graceSeconds: number;
  /** Why it must not be evicted. */
  protection?: string;
}

/** After this long past its grace period, a pod's kubelet is taken to be gone. */
export const DELETION_SLACK = MINUTE;

export const isDaemonPod = ({ metadata }: Pod): boolean =>
  metadata?.ownerReferences?.some(({ kind }) => kind === 'DaemonSet') ?? false;

export const isMirrorPod = ({ metadata }: Pod): boolean =>
  metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;

function protectionOf({ metadata }: Pod): string | undefined {
  const guards = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false', 'karpenter.sh/do-not-disrupt': 'true' };
  const guard = Object.entries(guards).find(([key, value]) => metadata?.annotations?.[key]?.toLowerCase() === value);
  if (guard) return guard.join('=');
  return metadata?.ownerReferences?.length ? undefined : 'no owner would recreate it';
}

const hasRun = ({ state, lastState, restartCount, started }: ContainerStatus): boolean =>
  Boolean(
    state?.running || state?.terminated || lastState?.running || lastState?.terminated || restartCount || started,
  );

export function viewPod(pod: Pod): PodView {
  const { metadata = {}, spec, status } = pod;
  const containers = [status?.initContainerStatuses, status?.containerStatuses, status?.ephemeralContainerStatuses];
  const scheduled = status?.conditions?.find((each) => each.type === 'PodScheduled' && each.status === 'True');
  return {
    namespace: metadata.namespace ?? 'default',
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    nodeName: spec?.nodeName,
    labels: metadata.labels ?? {},
    belongsToNode: isDaemonPod(pod) || isMirrorPod(pod),
    finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    started: status?.phase !== 'Pending' || containers.some((statuses) => statuses?.some(hasRun)),
    boundAt: timeOf(scheduled?.lastTransitionTime) ?? timeOf(metadata.creationTimestamp),
    deadline: timeOf(metadata.deletionTimestamp),
    graceSeconds: metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30,
    protection: protectionOf(pod),
  };
}

export const podName = ({ namespace, name }: PodView): string => `${namespace}/${name}`;

export const isUnfinishedWorkload = (pod: PodView, now: number): boolean =>
  !pod.belongsToNode && !pod.finished && !(pod.deadline !== undefined && now > pod.deadline + DELETION_SLACK);
