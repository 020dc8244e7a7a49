import { byText, nameSome } from '../../../shared/basics/text.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import { isUnfinishedWorkload, type PodView, podName } from '../../../shared/kube/pod.js';
import { selects } from '../../../shared/kube/selectors.js';
import type { Mode } from '../../../shared/names/modes.js';

/** A pod that has started nothing this long after binding, on a Ready node marked bad, never will. */
const START_TIMEOUT = 5 * MINUTE;

export const FORCE_GRACE_SECONDS = 120;

/** The pods that keep a node, by name. */
export function runningPods(pods: readonly PodView[], readyAndBad: boolean, now: number): PodView[] {
  const neverStarts = ({ started, boundAt = now }: PodView): boolean =>
    readyAndBad && !started && now - boundAt >= START_TIMEOUT;
  return pods
    .filter((pod) => isUnfinishedWorkload(pod, now) && !neverStarts(pod))
    .sort((a, b) => byText(podName(a), podName(b)));
}

export interface Workload {
  /** To evict or delete now. */
  removable: PodView[];
  exiting: PodView[];
  /** Left to end by themselves. */
  awaited: PodView[];
}

/** Sorts running pods by what the mode does with them. `evictLast` pods appear only once the others are gone. */
export function sortWorkload(
  running: readonly PodView[],
  policy: GroupPolicy,
  mode: Mode,
  spareProtected: boolean,
): Workload {
  const first = running.filter((pod) => !policy.evictLast.some((selector) => selects(selector, pod.labels)));
  const waitsForAll = mode === 'wait' && first.length > 0;
  const workload: Workload = { removable: [], exiting: [], awaited: [] };
  for (const pod of first.length > 0 ? first : running) {
    const isSpared = waitsForAll || (spareProtected && pod.protection !== undefined);
    const mustHurry = mode === 'force' && !isSpared && pod.graceSeconds > FORCE_GRACE_SECONDS;
    if (pod.deadline !== undefined && !mustHurry && !waitsForAll) workload.exiting.push(pod);
    else workload[isSpared ? 'awaited' : 'removable'].push(pod);
  }
  return workload;
}

export const namePods = (pods: readonly PodView[]): string => nameSome(pods.map(podName));

export const nameProtectedPods = (pods: readonly PodView[]): string =>
  nameSome(pods.map((pod) => `${podName(pod)} (${pod.protection})`));
