import type { PodAffinityTerm, Taint } from 'kubernetes-types/core/v1.js';
import { timestamp } from '../../../shared/basics/time.js';
import {
  CORDON,
  hasLabels,
  isFinished,
  isReady,
  matchesNode,
  NOT_READY,
  selectsNode,
  tolerates,
  volumeClaimsOf,
} from '../matching.js';
import { shortage } from '../resources.js';
import type { Store } from '../store.js';
import type { Node, ObjectOf, Pod } from '../types.js';

const activeOn = (store: Store, { metadata }: Node): Pod[] =>
  store.podsOn(metadata.name).filter((pod) => !isFinished(pod));

const untolerated = (pod: Pod, { spec }: Node, isSoft: boolean): Taint | undefined =>
  spec.taints?.find((taint) => (taint.effect === 'PreferNoSchedule') === isSoft && !tolerates(pod, taint));

/** Why the pod cannot go on the node, in the scheduler's words. */
function objection(store: Store, pod: Pod, volumes: ObjectOf<'persistentvolumes'>[], node: Node): string | undefined {
  if (node.spec.unschedulable && !tolerates(pod, CORDON)) return 'node(s) were unschedulable';
  if (untolerated(pod, node, false) || !(isReady(node) || tolerates(pod, NOT_READY)))
    return 'node(s) had untolerated taint(s)';
  if (!selectsNode(pod, node)) return "node(s) didn't match Pod's node affinity/selector";
  if (!volumes.every(({ spec }) => matchesNode(node, spec.nodeAffinity?.required)))
    return "node(s) didn't match PersistentVolume's node affinity";
  const companions = pod.spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const isHere = ({ labelSelector }: PodAffinityTerm): boolean =>
    activeOn(store, node).some((each) => hasLabels(each, labelSelector?.matchLabels));
  if (!companions.every(isHere)) return "node(s) didn't match pod affinity rules";
  const lacking = shortage(node.status.allocatable ?? {}, activeOn(store, node), pod);
  return lacking && `Insufficient ${lacking}`;
}

/** The emptiest node that takes the pod, or why there is none. */
function place(store: Store, pod: Pod, nodes: Node[]): { node?: Node; why?: string } {
  const volumes: ObjectOf<'persistentvolumes'>[] = [];
  for (const name of volumeClaimsOf(pod)) {
    const claim = store.get('persistentvolumeclaims', name, pod.metadata.namespace);
    const volume = store.get('persistentvolumes', claim?.spec.volumeName);
    if (!claim) return { why: `persistentvolumeclaim "${name}" not found` };
    if (volume) volumes.push(volume);
  }
  const objections = nodes.map((node) => objection(store, pod, volumes, node));
  const burden = (node: Node): number => (untolerated(pod, node, true) ? 1000 : 0) + activeOn(store, node).length;
  const [node] = nodes.filter((_, index) => !objections[index]).sort((a, b) => burden(a) - burden(b));
  if (node) return { node };
  const counted = [...new Set(objections)].map(
    (each) => `${objections.filter((other) => other === each).length} ${each}`,
  );
  return { why: counted.join(', ') };
}

export function schedulePods(store: Store): void {
  const nodes = store.list('nodes');
  const waiting = store.list('pods').filter(({ spec }) => !spec.nodeName && !spec.schedulingGates?.length);
  for (const pod of waiting.sort((a, b) => (b.spec.priority ?? 0) - (a.spec.priority ?? 0))) {
    const { node, why } = place(store, pod, nodes);
    const message = `0/${nodes.length} nodes are available: ${why}.`;
    const [old] = pod.status.conditions ?? [];
    if (!node && old?.message === message) continue;
    const now = timestamp(store.clock.now());
    const outcome = node
      ? { status: 'True', lastTransitionTime: now }
      : { status: 'False', reason: 'Unschedulable', message, lastTransitionTime: old?.lastTransitionTime ?? now };
    store.put('pods', {
      ...pod,
      spec: { ...pod.spec, nodeName: node?.metadata.name },
      status: { ...pod.status, conditions: [{ type: 'PodScheduled', ...outcome }] },
    });
  }
}
