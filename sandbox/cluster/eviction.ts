import { SECOND, timestamp } from '../../shared/basics/time.js';
import { hasLabels, isFinished, isHealthy } from './matching.js';
import { shareOf } from './resources.js';
import { failure } from './routes.js';
import type { Store } from './store.js';
import type { ObjectOf, Pod, Reply } from './types.js';

type Budget = ObjectOf<'poddisruptionbudgets'>;

const covers = ({ metadata, spec }: Budget, pod: Pod): boolean =>
  pod.metadata.namespace === metadata.namespace && hasLabels(pod, spec.selector?.matchLabels);

/** The replicas that the pods' controllers want. A Deployment speaks for its ReplicaSets. */
function expectedOf(store: Store, pods: Pod[]): number {
  const controllers = pods.map(({ metadata: { ownerReferences: [owner] = [], namespace } }) => {
    if (owner?.kind === 'StatefulSet') return store.get('statefulsets', owner.name, namespace);
    const replicaSet = store.get('replicasets', owner?.name, namespace);
    return store.get('deployments', replicaSet?.metadata.ownerReferences?.[0]?.name, namespace) ?? replicaSet;
  });
  return [...new Set(controllers)].reduce((sum, controller) => sum + (controller?.spec.replicas ?? 0), 0);
}

function neededOf(store: Store, { spec: { minAvailable = 0, maxUnavailable } }: Budget, pods: Pod[]): number {
  const expected = expectedOf(store, pods);
  if (maxUnavailable === undefined) return shareOf(minAvailable, expected, Math.ceil);
  // With no controller to ask, the budget allows nothing.
  return expected === 0 ? pods.length : Math.max(0, expected - shareOf(maxUnavailable, expected, Math.ceil));
}

/** If evicting the pod now would break a budget, the API server's answer. */
export function refusalByBudget(store: Store, pod: Pod): Reply | undefined {
  const [budget, another] = store.list('poddisruptionbudgets').filter((each) => covers(each, pod));
  if (!budget || pod.status.phase !== 'Running' || pod.metadata.deletionTimestamp) return undefined;
  if (another)
    return failure(
      500,
      'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
    );
  const pods = store.list('pods').filter((each) => covers(budget, each));
  const [healthy, needed] = [pods.filter(isHealthy).length, neededOf(store, budget, pods)];
  const letsUnreadyGo = budget.spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (needed > 0 && healthy >= needed);
  if (healthy > needed || (!isHealthy(pod) && letsUnreadyGo)) return undefined;
  const message = `The disruption budget ${budget.metadata.name} needs ${needed} healthy pods and has ${healthy} currently`;
  return failure(429, "Cannot evict pod as it would violate the pod's disruption budget.", {
    causes: [{ reason: 'DisruptionBudget', message }],
  });
}

/** A pod that may be running stays until its kubelet has ended it. */
export function deletePod(store: Store, pod: Pod, grace = pod.spec.terminationGracePeriodSeconds ?? 30): void {
  if (grace === 0 || !pod.spec.nodeName || isFinished(pod)) {
    store.remove('pods', pod);
  } else if (grace < (pod.metadata.deletionGracePeriodSeconds ?? Number.POSITIVE_INFINITY)) {
    const deletionTimestamp = timestamp(store.clock.now() + grace * SECOND);
    store.put('pods', { ...pod, metadata: { ...pod.metadata, deletionTimestamp, deletionGracePeriodSeconds: grace } });
  }
}
