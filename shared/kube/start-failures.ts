// A pod whose volume will not mount looks, in its status, just like one that pulls its image. Only Events tell them apart.
import type { Event, PersistentVolumeClaim } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { groupBy, lookUp } from '../basics/collections.js';
import { MINUTE, timeOf } from '../basics/time.js';
import type { KubeClient } from './client.js';
import type { NodeFault, PodView } from './pod.js';
import { isProtected } from './pod.js';

/** A pod that has started nothing gets this long, whatever the signs. */
export const START_PATIENCE = 5 * MINUTE;

/** For more pods than this, one list of all pods' Events costs less than a list for each. */
const MOST_EVENT_LISTS = 30;

const FAILURES: Record<string, NodeFault['kind']> = {
  FailedMount: 'volume',
  FailedMapVolume: 'volume',
  FailedAttachVolume: 'volume',
  FailedCreatePodSandBox: 'runtime',
};
/** An image is pulled only once the volumes are mounted and the sandbox stands, so an earlier failure is over. */
const PROGRESS = ['Pulling', 'Pulled'];
/** The one reason for which a container waits that can be the runtime's fault. */
const RUNTIME_WAIT = 'CreateContainerError';

/** The same Events also report faults of the workload, the subnet or the registry. No two versions word them alike. */
const NOT_THE_NODES = [
  /\b(secrets?|configmaps?|serviceaccounts?|persistentvolumeclaims?)\b.{0,300}(not found|cache|key)/i,
  /non-existent|couldn't find key|hostPath type check/i,
  /multi-attach|already (exclusively )?attached|VolumeInUse/i,
  /assign an IP|no (available )?IP address|InsufficientFreeAddresses|failed to allocate/i,
  /pull(ing)? image/i,
];

/** What is kept of an Event about a pod. */
export interface PodEvent {
  podUid?: string;
  reason: string;
  firstSeen: number;
  lastSeen: number;
  mayBeTheNodes: boolean;
}

export function viewPodEvent(event: Event): PodEvent {
  const { involvedObject, reason = '', message = '', series, firstTimestamp, lastTimestamp, eventTime } = event;
  const lastSeen = timeOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime) ?? 0;
  const mayBeTheNodes = !NOT_THE_NODES.some((pattern) => pattern.test(message));
  return {
    podUid: involvedObject.uid,
    reason,
    firstSeen: timeOf(firstTimestamp ?? eventTime) ?? lastSeen,
    lastSeen,
    mayBeTheNodes,
  };
}

/** `events` has the latest first. With none, the fault counts from the pod's binding. */
function faultFrom(
  kind: NodeFault['kind'],
  reason: string,
  { boundAt = 0 }: PodView,
  events: readonly PodEvent[],
): NodeFault {
  const firstSeen = events.length > 0 ? Math.min(...events.map((event) => event.firstSeen)) : boundAt;
  return { kind, reason, since: Math.max(boundAt, firstSeen), lastSeen: events[0]?.lastSeen };
}

function nodeFaultOf(pod: PodView, own: readonly PodEvent[], failures: readonly PodEvent[]): NodeFault | undefined {
  if (pod.startFailure === RUNTIME_WAIT) {
    const tries = own.filter(({ reason, mayBeTheNodes }) => reason === 'Failed' && mayBeTheNodes);
    return faultFrom('runtime', RUNTIME_WAIT, pod, tries);
  }
  const reason = failures[0]?.reason ?? '';
  const kind = lookUp(FAILURES, reason);
  // One failure that is not the node's is enough to doubt them all: a missing Secret also makes the mount time out.
  const areAllTheNodes = !pod.startFailure && failures.every(({ mayBeTheNodes }) => mayBeTheNodes);
  return kind && areAllTheNodes ? faultFrom(kind, reason, pod, failures) : undefined;
}

/** The pods, each with the failure that its Events show. */
export function withStartFailures(pods: readonly PodView[], events: readonly PodEvent[]): PodView[] {
  const byPod = groupBy(
    events.toSorted((a, b) => b.lastSeen - a.lastSeen),
    ({ podUid }) => podUid,
  );
  return pods.map((pod) => {
    if (pod.started) return pod;
    const own = byPod.get(pod.uid) ?? [];
    const progressAt = own.find(({ reason }) => PROGRESS.includes(reason))?.lastSeen ?? Number.NEGATIVE_INFINITY;
    const failures = own.filter(({ reason, lastSeen }) => Object.hasOwn(FAILURES, reason) && lastSeen > progressAt);
    return {
      ...pod,
      startFailure: pod.startFailure ?? failures[0]?.reason,
      nodeFault: nodeFaultOf(pod, own, failures),
    };
  });
}

/** The claim, as `namespace/name`, and its StorageClass if it has one. */
export const storageClassOf = ({ metadata = {}, spec }: PersistentVolumeClaim): [string, string] | undefined =>
  spec?.storageClassName ? [`${metadata.namespace ?? 'default'}/${metadata.name}`, spec.storageClassName] : undefined;

export const hasNotStartedFor = (pod: PodView, time: number, now: number): boolean =>
  !pod.started && now - (pod.boundAt ?? now) >= time;

export async function readPodEvents(kube: KubeClient, pods: readonly PodView[]): Promise<PodEvent[]> {
  const uids = new Set<string | undefined>(pods.map(({ uid }) => uid));
  const list = async (path: string, fieldSelector: string): Promise<PodEvent[]> => {
    const ifWanted = (event: Event) => (uids.has(event.involvedObject.uid) ? viewPodEvent(event) : undefined);
    return (await kube.list(path, { fieldSelector }, ifWanted)).items.filter((event) => event !== undefined);
  };
  if (pods.length > MOST_EVENT_LISTS) return list('/api/v1/events', 'involvedObject.kind=Pod');
  const ofPod = ({ namespace, uid }: PodView) =>
    list(`/api/v1/namespaces/${encodeURIComponent(namespace)}/events`, `involvedObject.uid=${uid}`);
  return (await pMap(pods, ofPod, { concurrency: 4 })).flat();
}

/** Reads the Events of only those pods for which they could decide anything. */
export async function readStartFailures(
  kube: KubeClient,
  pods: readonly PodView[],
  now: number,
  patience = START_PATIENCE,
): Promise<PodView[]> {
  const late = pods.filter(
    (pod) => hasNotStartedFor(pod, patience, now) && !pod.startFailure && !pod.belongsToNode && !isProtected(pod, now),
  );
  return withStartFailures(pods, await readPodEvents(kube, late));
}
