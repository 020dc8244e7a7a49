import pMap from 'p-map';
import { plain } from '../../shared/basics/text.js';
import { postEvent } from '../../shared/kube/events.js';
import { POOL_DECISION } from '../../shared/names/events.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import type { PodNotice } from './plan/demand.js';
import { type PoolDecision, traitsOf } from './plan/reasons.js';

/** A long queue must not turn into thousands of Events a minute; the oldest pods come first. */
const MOST_NOTICES = 200;

export async function tellPods({ kube, clock, log }: Runtime, notices: readonly PodNotice[]): Promise<void> {
  const tell = (podNotice: PodNotice): Promise<unknown> => {
    const { pod, reason, message } = podNotice;
    const { name = '', namespace = 'default', uid = '' } = pod.metadata ?? {};
    const notice = {
      about: { kind: 'Pod', name, namespace, uid } as const,
      reason,
      message: plain(message),
      warning: traitsOf(podNotice).action === 'hold',
    };
    return bestEffort(log, 'post an Event', postEvent(kube, notice, clock.now()));
  };
  await pMap(notices.slice(0, MOST_NOTICES), tell, { concurrency: 8 });
}

export async function publishDecisions(
  { bus, log, config }: Runtime,
  decisions: readonly PoolDecision[],
): Promise<void> {
  const details = decisions.map((decision) => ({ ...decision, cluster: config.cluster, dryRun: config.dryRun }));
  for (const detail of details) log.info('Pool decision', detail);
  await bestEffort(
    log,
    'publish decisions',
    bus.publish(details.map((detail) => ({ 'detail-type': POOL_DECISION, detail }))),
  );
}
