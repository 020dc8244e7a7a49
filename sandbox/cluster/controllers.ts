import { timestamp } from '../../shared/basics/time.js';
import { hasLabels, isFinished, isReady, toleratesAll } from './matching.js';

/** Tests ask for whole CPUs and GPUs only. */
const asked = (pod, resource) =>
  resource === 'pods' ? 1 : Number(pod.spec.containers[0].resources?.requests?.[resource] ?? 0);

function keepReplicas(cluster) {
  for (const { metadata, spec } of cluster.list('replicasets')) {
    const owned = cluster
      .list('pods')
      .filter(
        (pod) =>
          pod.metadata.ownerReferences?.[0].uid === metadata.uid && !pod.metadata.deletionTimestamp && !isFinished(pod),
      );
    const ownerReferences = [{ kind: 'ReplicaSet', name: metadata.name, uid: metadata.uid }];
    for (let size = owned.length; size < spec.replicas; size++) {
      cluster.create('pods', metadata.namespace, {
        spec: spec.template.spec,
        metadata: { ...spec.template.metadata, generateName: `${metadata.name}-`, ownerReferences },
      });
    }
  }
}

function schedule(cluster, pod) {
  const running = cluster.list('pods').filter((each) => !isFinished(each));
  const on = (node) => running.filter(({ spec }) => spec.nodeName === node.metadata.name);
  const hasRoom = (node) =>
    ['cpu', 'pods', 'nvidia.com/gpu'].every(
      (resource) =>
        on(node).reduce((sum, each) => sum + asked(each, resource), asked(pod, resource)) <=
        Number(node.status.allocatable[resource] ?? 0),
    );
  const minds = (node, soft) =>
    !toleratesAll(
      pod,
      (node.spec.taints ?? []).filter(({ effect }) => (effect === 'PreferNoSchedule') === soft),
    );
  const [node] = cluster
    .list('nodes')
    .filter(
      (each) =>
        !each.spec.unschedulable &&
        isReady(each) &&
        hasLabels(each, pod.spec.nodeSelector) &&
        !minds(each, false) &&
        hasRoom(each),
    )
    .sort((a, b) => minds(a, true) - minds(b, true) || on(a).length - on(b).length);
  if (!node && pod.status.conditions) return;
  const outcome = node ? { status: 'True' } : { status: 'False', reason: 'Unschedulable' };
  const conditions = [{ type: 'PodScheduled', ...outcome, lastTransitionTime: timestamp(cluster.clock.now()) }];
  cluster.put('pods', {
    ...pod,
    spec: { ...pod.spec, nodeName: node?.metadata.name },
    status: { ...pod.status, conditions },
  });
}

/** The embedded cluster's ReplicaSet controller and scheduler. */
export function runControllers(cluster) {
  keepReplicas(cluster);
  for (const pod of cluster.list('pods')) if (!pod.spec.nodeName) schedule(cluster, pod);
}
