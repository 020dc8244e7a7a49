import type { StatefulSetStatus } from 'kubernetes-types/apps/v1.js';
import { deletePod } from '../eviction.js';
import { isFinished, isHealthy } from '../matching.js';
import type { Store } from '../store.js';
import type { ObjectOf, Pod } from '../types.js';
import { addPod, hashOf, ownedBy } from './owned.js';

type StatefulSet = ObjectOf<'statefulsets'>;

const REVISION_LABEL = 'controller-revision-hash';

const revisionOf = ({ metadata, spec }: StatefulSet): string => `${metadata.name}-${hashOf(spec.template)}`;

const isUpdated = (set: StatefulSet, { metadata }: Pod): boolean =>
  metadata.labels?.[REVISION_LABEL] === revisionOf(set);

const ordinalOf = ({ metadata }: Pod): number => Number(metadata.name.split('-').at(-1));

/** A pod's successor has the same name, so it comes only when the pod has gone, and by default after every lower one is Ready. */
export function keepStatefulSet(store: Store, set: StatefulSet): void {
  const { name, namespace, uid } = set.metadata;
  const { replicas = 1, template, podManagementPolicy, updateStrategy } = set.spec;
  for (let ordinal = 0; ordinal < replicas; ordinal++) {
    const pod = store.get('pods', `${name}-${ordinal}`, namespace);
    if (!pod) {
      const labels = { ...template.metadata?.labels, [REVISION_LABEL]: revisionOf(set) };
      addPod(store, template, {
        name: `${name}-${ordinal}`,
        namespace,
        labels,
        ownerReferences: ownedBy('StatefulSet', set),
      });
    } else if (isFinished(pod)) deletePod(store, pod);
    if (podManagementPolicy !== 'Parallel' && !(pod && isHealthy(pod))) return;
  }
  const pods = store.podsOwnedBy(uid).sort((a, b) => ordinalOf(a) - ordinalOf(b));
  const mayUpdate = updateStrategy?.type !== 'OnDelete' && pods.every(isHealthy);
  const going = pods.findLast((pod) => ordinalOf(pod) >= replicas || (mayUpdate && !isUpdated(set, pod)));
  if (going) deletePod(store, going);
}

export function statefulSetStatus(store: Store, set: StatefulSet): StatefulSetStatus {
  const pods = store.podsOwnedBy(set.metadata.uid);
  const [ready, updated] = [pods.filter(isHealthy).length, pods.filter((pod) => isUpdated(set, pod)).length];
  return {
    observedGeneration: set.metadata.generation,
    replicas: pods.length,
    readyReplicas: ready || undefined,
    availableReplicas: ready,
    updatedReplicas: updated || undefined,
    updateRevision: revisionOf(set),
    currentRevision: updated === pods.length ? revisionOf(set) : set.status.currentRevision,
  };
}
