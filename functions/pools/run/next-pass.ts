// When a run looks again. Without a reason to stay it ends, and the schedule starts the next.

import { sameData } from '../../../shared/basics/collections.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { UNBOUND_PODS } from '../../../shared/kube/api.js';
import { POOL_KEY } from '../../../shared/names/keys.js';
import { type NextPass, nodeWatch, podWatch, type Watch } from '../../../shared/run/wait.js';
import type { GroupPlan } from '../model/plan-parts.js';
import type { PoolsSnapshot } from '../model/snapshot.js';
import { asksForNode, schedulerRefusal } from '../observe/queue.js';
import type { PoolsPlan } from '../plan/plan.js';
import { wantedBy } from '../shape/shape.js';

/** How long after a launch a run stays for the node of a self-managed group. */
const NEW_NODE_WAIT = 5 * MINUTE;
const POLL = 15 * SECOND;

/** Only we can taint the new nodes of a self-managed group. */
const expectsBareNode = ({ group, memory: { booting }, hold }: GroupPlan, now: number): boolean =>
  !hold &&
  !group.managed &&
  wantedBy(group).taints.length > 0 &&
  booting !== undefined &&
  now - booting.since < NEW_NODE_WAIT;

/** For a node that joins, and for one of a pool that turns Ready or shows its devices. */
function newNodeWatch({ groups, versions, now }: PoolsSnapshot): Watch {
  const known = new Map(groups.flatMap(({ nodes }) => nodes.map((node) => [node.uid, node])));
  return nodeWatch(versions.nodes, ({ uid, instanceId, createdAt, labels, ready, allocatable }) => {
    const before = known.get(uid);
    if (!before) return instanceId !== undefined && now - createdAt < NEW_NODE_WAIT;
    return POOL_KEY in labels && (ready !== before.ready || !sameData(allocatable, before.allocatable));
  });
}

function newPodWatch({ queue, versions }: PoolsSnapshot): Watch {
  const known = new Set(queue.flatMap(({ pods }) => pods.map(({ uid }) => uid)));
  return podWatch(
    { ...UNBOUND_PODS, resourceVersion: versions.pods },
    (pod, isGone) =>
      !isGone && asksForNode(pod) && schedulerRefusal(pod) !== undefined && !known.has(pod.metadata?.uid ?? ''),
  );
}

export function nextPass(
  { sections }: PoolsPlan,
  snapshot: PoolsSnapshot,
  mayWatch: boolean,
  now: number,
): NextPass | undefined {
  const live = sections.filter(({ isDryRun }) => !isDryRun);
  const times = live.flatMap(({ dueAt }) => dueAt.filter((time) => time - now <= MINUTE));
  const watchesPods = live.some(({ pool }) => pool?.onDemand?.watch);
  const watchesNodes = watchesPods || live.some(({ groups }) => groups.some((plan) => expectsBareNode(plan, now)));
  if (!mayWatch || !watchesNodes) return times.length > 0 ? { at: Math.min(...times) } : undefined;
  return {
    at: Math.min(now + POLL, ...times),
    watches: [newNodeWatch(snapshot), ...(watchesPods ? [newPodWatch(snapshot)] : [])],
  };
}
