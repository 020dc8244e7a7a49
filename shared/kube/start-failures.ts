// A pod whose volume will not mount looks, in its status, just like one that pulls its image. Only Events tell them apart.

import type { Event } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { MINUTE, timeOf } from '../basics/time.js';
import type { KubeClient } from './client.js';
import { isProtected, type PodView } from './pod.js';

/** A pod that has started nothing gets this long, whatever the signs. */
export const START_PATIENCE = 5 * MINUTE;

const FAILURES = ['FailedMount', 'FailedMapVolume', 'FailedAttachVolume', 'FailedCreatePodSandBox'];
/** An image is pulled only once the volumes are mounted and the sandbox stands, so an earlier failure is over. */
const PROGRESS = ['Pulling', 'Pulled'];

const lastSeen = ({ series, lastTimestamp, eventTime }: Event): number =>
  timeOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime) ?? 0;

/** The pod, with the failure that its Events show. */
export function withStartFailure(pod: PodView, events: readonly Event[]): PodView {
  const latestOf = (reasons: string[]): Event | undefined =>
    events
      .filter(({ involvedObject, reason = '' }) => involvedObject.uid === pod.uid && reasons.includes(reason))
      .sort((a, b) => lastSeen(b) - lastSeen(a))[0];
  const [failure, progress] = [latestOf(FAILURES), latestOf(PROGRESS)];
  const stands = failure && !(progress && lastSeen(progress) >= lastSeen(failure));
  return stands ? { ...pod, startFailure: pod.startFailure ?? failure.reason } : pod;
}

/** Reads the Events of only those pods for which they could decide anything. */
export function readStartFailures(kube: KubeClient, pods: readonly PodView[], now: number): Promise<PodView[]> {
  const complete = async (pod: PodView): Promise<PodView> => {
    const isLate = !pod.started && now - (pod.boundAt ?? now) >= START_PATIENCE;
    if (!isLate || pod.startFailure || pod.belongsToNode || isProtected(pod, now)) return pod;
    const path = `/api/v1/namespaces/${encodeURIComponent(pod.namespace)}/events`;
    const { items } = await kube.list(
      path,
      { fieldSelector: `involvedObject.uid=${pod.uid}` },
      (event: Event) => event,
    );
    return withStartFailure(pod, items);
  };
  return pMap(pods, complete, { concurrency: 4 });
}
