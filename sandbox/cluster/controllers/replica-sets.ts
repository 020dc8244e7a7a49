import { deletePod } from '../eviction.js';
import { isHealthy } from '../matching.js';
import type { Store } from '../store.js';
import type { Pod } from '../types.js';
import { activePodsOf, addPod, ownedBy } from './owned.js';

/** How far a pod has come. A ReplicaSet that shrinks ends those that have come least far, and then the newest. */
const progressOf = (pod: Pod): number =>
  Number(Boolean(pod.spec.nodeName)) + Number(pod.status.phase === 'Running') + Number(isHealthy(pod));

export function keepReplicas(store: Store): void {
  for (const replicaSet of store.list('replicasets')) {
    const { name, namespace } = replicaSet.metadata;
    const { replicas = 1, template } = replicaSet.spec;
    const pods = activePodsOf(store, replicaSet);
    for (let size = pods.length; size < replicas; size++)
      addPod(store, template, {
        namespace,
        generateName: `${name}-`,
        ownerReferences: ownedBy('ReplicaSet', replicaSet),
      });
    if (pods.length <= replicas) continue;
    for (const pod of pods.sort((a, b) => progressOf(b) - progressOf(a)).slice(replicas)) deletePod(store, pod);
  }
}
