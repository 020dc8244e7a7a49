import type { PodSpec, Toleration } from 'kubernetes-types/core/v1.js';
import { deletePod } from '../eviction.js';
import { isFinished, selectsNode, tolerates } from '../matching.js';
import type { Store } from '../store.js';
import type { ObjectOf, Pod } from '../types.js';
import { addPod, ownedBy } from './owned.js';

const tolerating = (effect: string, problems: string[]): Toleration[] =>
  problems.map((problem) => ({ key: `node.kubernetes.io/${problem}`, operator: 'Exists', effect }));

/** What the controller adds to each pod. The cordon is among them, and nobody's own taint is. */
const TOLERATIONS = [
  ...tolerating('NoExecute', ['not-ready', 'unreachable']),
  ...tolerating('NoSchedule', ['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable']),
];

function pinnedTo(nodeName: string, spec: PodSpec): PodSpec {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] }];
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity } };
}

const targetOf = ({ spec }: Pod): string | undefined =>
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0]?.matchFields?.[0]
    ?.values?.[0];

/** A `NoSchedule` taint leaves a node's pod running, but keeps its successor off. */
export function keepDaemonSet(store: Store, set: ObjectOf<'daemonsets'>): void {
  const { name, namespace, uid } = set.metadata;
  const { metadata, spec: given = { containers: [] } } = set.spec.template;
  const spec = { ...given, tolerations: [...(given.tolerations ?? []), ...TOLERATIONS] };
  const unclaimed = new Map(store.podsOwnedBy(uid).map((pod) => [targetOf(pod), pod]));
  for (const node of store.list('nodes')) {
    const pod = unclaimed.get(node.metadata.name);
    const effects = node.spec.taints?.filter((taint) => !tolerates({ spec }, taint)).map(({ effect }) => effect) ?? [];
    const mayStay = selectsNode({ spec }, node) && !effects.includes('NoExecute');
    if (mayStay && pod && !isFinished(pod)) unclaimed.delete(node.metadata.name);
    if (pod || !mayStay || effects.includes('NoSchedule')) continue;
    const identity = { namespace, generateName: `${name}-`, ownerReferences: ownedBy('DaemonSet', set) };
    addPod(store, { metadata, spec: pinnedTo(node.metadata.name, spec) }, identity);
  }
  for (const pod of unclaimed.values()) deletePod(store, pod);
}
