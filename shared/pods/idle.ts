// What "empty" means for an on-demand node. The pools function marks the node idle, and the reaper checks again.
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import { isProtected, type PodView } from '../kube/pod.js';
import { selects } from '../kube/selectors.js';

/** A pod of `evictLast` never ends by itself, so it keeps no node from idling, unless it is protected. */
export const leavesWhenIdle = (pod: PodView, evictLast: readonly LabelSelector[], now: number): boolean =>
  !isProtected(pod, now) && evictLast.some((selector) => selects(selector, pod.labels));
