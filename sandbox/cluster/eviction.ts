import { SECOND, timestamp } from '../../shared/basics/time.js';
import { hasLabels, isFinished, isHealthy } from './matching.js';
import { failure } from './routes.js';
import type { Store } from './store.js';
import type { ObjectOf, Pod, Reply } from './types.js';

const covers = ({ metadata, spec }: ObjectOf<'poddisruptionbudgets'>, pod: Pod): boolean =>
  pod.metadata.namespace === metadata.namespace && hasLabels(pod, spec.selector.matchLabels);

/** If evicting the pod now would break a budget, the API server's answer. */
export function refusalByBudget(store: Store, pod: Pod): Reply | undefined {
  const [budget, another] = store.list('poddisruptionbudgets').filter((each) => covers(each, pod));
  if (!budget || !isHealthy(pod)) return undefined;
  if (another)
    return failure(
      500,
      'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
    );
  const healthy = store.list('pods').filter((each) => covers(budget, each) && isHealthy(each)).length;
  if (healthy > budget.spec.minAvailable) return undefined;
  const message = `The disruption budget ${budget.metadata.name} needs ${budget.spec.minAvailable} healthy pods and has ${healthy} currently`;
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
