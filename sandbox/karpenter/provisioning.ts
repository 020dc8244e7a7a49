import { isDaemon, isFinished, isReady } from '../cluster/matching.js';
import { isUnschedulable, type Room, takes } from '../cluster/room.js';
import type { Node, Pod } from '../cluster/types.js';
import type { NodePool } from './resources.js';

const emptyRoom = ({ labels, taints, allocatable }: NodePool): Room => ({ labels, taints, allocatable, pods: [] });

const staying = ({ machines }: NodePool): NodePool['machines'] => machines.filter(({ ending }) => !ending);

/** One entry for each node to launch: for pending pods, for pods on nodes that are being deleted, and for static pools. */
export function launchesFor(pools: readonly NodePool[], nodes: readonly Node[], pods: readonly Pod[]): NodePool[] {
  const live = pods.filter((pod) => !isFinished(pod) && !pod.metadata.deletionTimestamp);
  const leaving = pools.flatMap(({ machines }) => machines.flatMap(({ ending, nodeName }) => (ending ? nodeName : [])));
  const open = nodes.filter(
    (node) => isReady(node) && !node.spec.unschedulable && !leaving.includes(node.metadata.name),
  );
  const rooms = open.map(({ metadata: { name, labels }, spec: { taints }, status }): Room => {
    // It counts on the GPUs that a node is yet to report.
    const own = pools.flatMap(({ machines }) => machines).find(({ nodeName }) => nodeName === name);
    const present = live.filter(({ spec }) => spec.nodeName === name);
    return { labels, taints, allocatable: (own ?? status).allocatable, pods: present };
  });
  const hasJoined = (name: string): boolean =>
    nodes.some(
      (node) =>
        node.metadata.name === name && node.status.conditions?.every(({ reason }) => reason !== 'KubeletNotReady'),
    );
  const launches: NodePool[] = [];
  for (const pool of pools) {
    for (let size = staying(pool).length; size < (pool.replicas ?? 0); size++) launches.push(pool);
    for (const { nodeName } of staying(pool)) if (!hasJoined(nodeName)) rooms.push(emptyRoom(pool));
  }

  const mayGrow = (pool: NodePool): boolean =>
    pool.replicas === undefined && pool.machines.length + launches.filter((each) => each === pool).length < pool.limit;
  const needsRoom = (pod: Pod): boolean =>
    !isDaemon(pod) && (pod.spec.nodeName ? leaving.includes(pod.spec.nodeName) : isUnschedulable(pod));
  for (const pod of live.filter(needsRoom)) {
    const room = rooms.find((each) => takes(each, pod));
    room?.pods.push(pod);
    const pool = room ? undefined : pools.find((each) => mayGrow(each) && takes(emptyRoom(each), pod));
    if (!pool) continue;
    launches.push(pool);
    rooms.push({ ...emptyRoom(pool), pods: [pod] });
  }
  return launches;
}
