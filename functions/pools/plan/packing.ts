import type { Pod } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../../shared/basics/collections.js';
import { formatTaint, repelsPods, type Taint } from '../../../shared/kube/node.js';
import { acceptsNode, selects, tolerates } from '../../../shared/kube/selectors.js';
import { ZONE_LABEL } from '../../../shared/names/keys.js';
import type { SizedPod } from '../snapshot.js';
import { lacked, minus, type Resources } from './resources.js';

/** An unschedulable pod, with the tolerations that joining gives it. */
export interface WaitingPod {
  pod: Pod;
  sized: SizedPod;
  workload?: string;
}

/** Room on a node that exists, is booting or could be launched. */
export interface Room {
  name?: string;
  labels: StringMap;
  /** The zones that it may turn out to be in, if it does not exist yet. */
  zones?: string[];
  taints: Taint[];
  /** Undefined until a node of the group has been seen. */
  free?: Resources;
  pods: SizedPod[];
  /** In an exclusive pool: whose it is, or will be. */
  workload?: string;
  /** Whether this plan has put a waiting pod here. */
  wanted: boolean;
}

const avoids = (pod: SizedPod, other: SizedPod): boolean =>
  pod.avoids.some(
    ({ labelSelector, namespaces, namespaceSelector }) =>
      (namespaceSelector || (namespaces?.length ? namespaces : [pod.namespace]).includes(other.namespace)) &&
      selects(labelSelector, other.labels),
  );

const clash = (a: SizedPod, b: SizedPod): boolean =>
  a.hostPorts.some((port) => b.hostPorts.includes(port)) || avoids(a, b) || avoids(b, a);

/** Why the pod cannot go into the room, or undefined if it can. */
export function obstacle({ pod, sized }: WaitingPod, room: Room): string | undefined {
  const lack = room.free && lacked(sized.requests, room.free);
  if (lack) return `it asks for more ${lack} than a node has free`;
  const taint = room.taints.find((each) => repelsPods(each) && !tolerates(pod.spec?.tolerations, each));
  if (taint) return `it does not tolerate ${formatTaint(taint)}`;
  if (!room.free) return undefined;
  const labelSets = room.zones?.length
    ? room.zones.map((zone) => ({ ...room.labels, [ZONE_LABEL]: zone }))
    : [room.labels];
  if (!labelSets.some((labels) => acceptsNode(pod.spec ?? {}, labels, room.name)))
    return 'its node selector or affinity rules the nodes out';
  return room.pods.some((other) => clash(sized, other)) ? 'it clashes with a pod on the node' : undefined;
}

/** Puts the pod into the first room that takes it, and gives that room. */
export function place(waiting: WaitingPod, rooms: readonly Room[]): Room | undefined {
  const room = rooms.find(
    (each) =>
      (!each.free || each.workload === undefined || each.workload === waiting.workload) && !obstacle(waiting, each),
  );
  if (!room) return undefined;
  room.free &&= minus(room.free, waiting.sized.requests);
  room.pods.push(waiting.sized);
  room.workload ??= waiting.workload;
  room.wanted = true;
  return room;
}
