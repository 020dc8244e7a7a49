import type { Pod } from 'kubernetes-types/core/v1.js';
import { byText } from '../../../shared/basics/text.js';
import type { Pool } from '../../../shared/config/schema.js';
import { isDaemonPod } from '../../../shared/kube/pod.js';
import { additionsFor, askedPool, mayJoin, withAdditions, workloadOf } from '../../../shared/pods/additions.js';
import { sizePod } from '../snapshot.js';
import type { WaitingPod } from './packing.js';
import type { Finding } from './reasons.js';

/** An Event for a waiting pod. */
export interface PodNotice extends Finding {
  pod: Pod;
}

const isUnschedulable = ({ status }: Pod): boolean =>
  status?.conditions?.some(
    ({ type, status: value, reason }) => type === 'PodScheduled' && value === 'False' && reason === 'Unschedulable',
  ) ?? false;

const age = ({ metadata }: Pod): string => `${metadata?.creationTimestamp} ${metadata?.namespace} ${metadata?.name}`;

/** The pods that wait for this pool, oldest first, and those that ask for it in vain. */
export function queueFor(pool: Pool, pending: readonly Pod[]): { queue: WaitingPod[]; notices: PodNotice[] } {
  const queue: WaitingPod[] = [];
  const notices: PodNotice[] = [];
  const asking = pending.filter(
    (pod) => askedPool(pod, [pool]) && !isDaemonPod(pod) && !pod.metadata?.deletionTimestamp,
  );
  for (const pod of asking.sort((a, b) => byText(age(a), age(b)))) {
    const workload = workloadOf(pod, pool);
    if (!mayJoin(pod, pool)) {
      notices.push({
        pod,
        reason: 'NamespaceNotAllowed',
        message: `Pool ${pool.name} is only for the namespaces ${pool.namespaces?.join(', ')}.`,
      });
    } else if (pool.exclusiveBy && !workload) {
      notices.push({
        pod,
        reason: 'NoWorkloadLabel',
        message: `Pool ${pool.name} keeps workloads apart by the label ${pool.exclusiveBy}; give the pod that label.`,
      });
    } else if (isUnschedulable(pod)) {
      const joined = withAdditions(pod, additionsFor(pod, [], [{ ...pool, dryRun: false }]));
      queue.push({ pod: joined, sized: sizePod(pod), workload });
    }
  }
  return { queue, notices };
}
