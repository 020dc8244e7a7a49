// Workloads that never end by themselves.
import { aWorkload } from '../../../sandbox/cluster/objects.js';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { SECOND } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';

export const budgets: Feature = {
  share: 1,
  /** A Spot warning repeats a refused eviction for two minutes, which is slow to play. */
  setUp: ({ world, random, has }) =>
    world.addApp({
      name: 'app',
      ...(has('slowExits')
        ? { replicas: 2, exitTakes: 25 * SECOND }
        : { replicas: 3, minAvailable: random.chance(has('spot') ? 0.1 : 0.4) ? 3 : 2 }),
    }),
  shows: ['a budget refuses an eviction', 'evicted', (_stage, _pod, _call, isAccepted) => !isAccepted],
  /** Takes down every workload, whichever feature made it. */
  async windDown({ world }) {
    for (const resource of ['poddisruptionbudgets', 'deployments', 'statefulsets', 'replicasets'])
      for (const { metadata } of world.cluster.list(resource))
        await world.call('DELETE', pathOf(resource, 'default', metadata.name));
    for (const pod of world.cluster.list('pods')) if (pod.metadata.labels?.app) await world.kubelet.removePod(pod);
  },
};

export const slowExits: Feature = {
  share: 0.15,
  shows: ['an evicted pod is slow to exit', 'evicted', (_stage, { metadata }) => metadata.labels?.app === 'app'],
};

const SERVICES = { deployments: 'front', statefulsets: 'store' };

/** From now on, the new pods of one service never turn Ready. */
function breakService({ world, random }) {
  const fault = {
    app: random.pick(Object.values(SERVICES)),
    failsWith: random.pick(['NeverReady', 'CrashLoopBackOff']),
  };
  world.breakPods(fault);
  return `${fault.app} ${fault.failsWith}`;
}

export const services: Feature = {
  share: 0.15,
  async setUp({ world, random }) {
    for (const [resource, name] of Object.entries(SERVICES)) {
      const options = { name, replicas: random.between(1, 3), readyAfter: random.pick([5, 21, 90]) * SECOND };
      await world.create(resource, aWorkload(options));
      if (random.chance(0.5)) await world.addBudget(name, name, { maxUnavailable: 1 });
    }
  },
  actions: { 'break service': [1, breakService] },
  shows: [
    'we evict a pod of a Deployment or a StatefulSet',
    'evicted',
    (_stage, { metadata }) => Object.values(SERVICES).includes(metadata.labels?.app),
  ],
};
