// A machine that goes while a volume is mounted makes that volume's next pod wait for minutes.
import type { NodeView } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { withVolumesStaying } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { OwnNode } from '../model/node-state.js';

const volumesOf = (pods: readonly PodView[]): number => pods.reduce((sum, { volumeCount }) => sum + volumeCount, 0);

/**
 * A node lists its volumes in use, but not whose they are. A DaemonSet's volumes never leave that list, and a network
 * file system never enters it. So while the pods that must leave are still here, we note how many volumes may stay.
 */
export function notingVolumes(
  record: RemovalRecord,
  node: NodeView,
  pods: readonly PodView[],
  running: readonly PodView[],
): RemovalRecord {
  const ofPodsThatStay = volumesOf(pods.filter((pod) => !pod.finished && !running.includes(pod)));
  const notTheirs =
    volumesOf(running) > 0 ? Math.max(0, node.volumesInUse - volumesOf(running)) : record.volumesStaying;
  if (ofPodsThatStay === 0 && record.volumesStaying === undefined) return record;
  return withVolumesStaying(record, Math.min(ofPodsThatStay, notTheirs ?? ofPodsThatStay));
}

/** When to stop waiting for the departed pods' volumes, if the node waits for any. */
export function volumeDeadline({ node, policy }: OwnNode, record: RemovalRecord, now: number): number | undefined {
  const deadline = (record.emptiedAt ?? now) + policy.volumeTimeout;
  return node.ready && node.volumesInUse > (record.volumesStaying ?? 0) && now < deadline ? deadline : undefined;
}
