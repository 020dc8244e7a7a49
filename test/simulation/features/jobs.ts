// What teams and the scheduler put on the nodes.
import { aPod, aWorkload } from '../../../sandbox/cluster/objects.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { isEnding } from '../referee/view.js';
import type { Feature } from './feature.js';

const JOBS = [
  {},
  {},
  { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  { startsAfter: 6 * MINUTE },
  { volume: 'data', unmountTakes: 3 * SECOND },
  { volume: 'data', unmountTakes: 3 * MINUTE },
];

export async function addPod({ world, random }, options) {
  const name = `pod-${world.cluster.revision}`;
  const script = { runsFor: random.between(20, 240) * SECOND, exitTakes: random.pick([0, 0, 3]) * SECOND };
  await world.create('pods', aPod({ name, ...script, ...options }));
  return `${name} ${JSON.stringify(options)}`;
}

const jobsIn = (world) => world.cluster.list('pods').filter(({ metadata }) => !metadata.labels?.app);

async function finish({ world, random }) {
  const job = random.pick(jobsIn(world).filter(({ status }) => status.phase === 'Running'));
  return job && (await world.kubelet.finish(job)) && job.metadata.name;
}

/** A busy scheduler still binds a pod up to 2 s after a node was closed to it. */
export function bindLate(stage, machine, { labels, namespace } = { labels: {}, namespace: 'default' }) {
  const { world, random, referee, note } = stage;
  world.after(random.between(1, 2000), async () => {
    referee.tell('boundLate', machine);
    const options = { node: machine.nodeName, labels: { ...labels, late: 'true' }, namespace };
    if (!isEnding(machine)) note(`late bind ${await addPod(stage, options)}`);
  });
}

export const jobs: Feature = {
  share: 1,
  setUp: ({ world }) => world.addVolume('data'),
  actions: { pod: [4, (stage) => addPod(stage, stage.random.pick(JOBS))], finish: [2, finish] },
  on: {
    cordoned(stage, machine) {
      if (stage.weather.isBad && machine.group.name !== 'pool' && stage.random.chance(0.3)) bindLate(stage, machine);
    },
  },
  shows: ['a node waits for a pod', 'decided', (_stage, reason) => reason === 'PodsRunning'],
  async windDown({ world }) {
    for (const job of jobsIn(world)) if (!job.metadata.labels?.team) await world.kubelet.removePod(job);
  },
};

/** One replica that can run only on this node. */
async function pinApp({ world }, { nodeName, group }, options) {
  if (group.name === 'pool') return undefined;
  const [name, spec] = [`app${world.cluster.revision}`, { nodeSelector: { 'kubernetes.io/hostname': nodeName } }];
  await world.create('replicasets', aWorkload({ name, replicas: 1, spec, ...options }));
  return `${name} on ${nodeName} ${JSON.stringify(options)}`;
}

/** Pods that tolerate the cordon. Some land at the worst moment, just after the reaper has seen their node empty. */
export const comebacks: Feature = {
  share: 0.25,
  actions: { operator: [4, (stage, machine) => pinApp(stage, machine, { toleratesAll: true })] },
  on: {
    podsListed(stage, node) {
      const { world, random, referee, weather, note } = stage;
      const machine = world.instanceOf(node);
      const isDue = referee.cordoned.has(machine) && machine.group.name !== 'pool' && weather.isBad;
      if (!isDue || referee.runningOn(node).length > 0 || !random.chance(0.03)) return;
      world.after(random.between(1, 200), async () => {
        // With a controller of its own, since a sibling of an evicted pod is one that comes back. `comebacks` plays those.
        const options = { node, toleratesAll: true, ownerName: `lander-${world.cluster.revision}` };
        if (!isEnding(machine)) note(`lands past the cordon ${await addPod(stage, options)}`);
      });
    },
  },
  shows: ['we evict a pod that tolerates the cordon', 'evicted', (_stage, { spec }) => !spec.tolerations[0]?.key],
};

export const evictLast: Feature = {
  share: 0.2,
  configure: ({ removal }) => Object.assign(removal, { evictLast: [{ matchLabels: { last: 'true' } }] }),
  actions: {
    agent: [
      4,
      (stage, machine) => pinApp(stage, machine, { labels: { last: 'true' }, toleratesAll: stage.random.chance(0.5) }),
    ],
  },
  shows: ['we evict a pod that goes last', 'evicted', (_stage, { metadata }) => metadata.labels?.last],
};

const FAILURES = ['FailedCreatePodSandBox', 'SecretNotFound', 'ImagePullBackOff', 'CreateContainerError'];

/** Some of them start after all. */
const failingPod = (stage) =>
  addPod(stage, {
    failsWith: stage.random.pick(FAILURES),
    startsAfter: stage.random.pick([undefined, undefined, 4 * MINUTE, 8 * MINUTE]),
  });

export const failingStarts: Feature = {
  share: 0.15,
  async setUp(stage) {
    for (let count = 0; count < 3; count++) await failingPod(stage);
  },
  actions: { 'failing pod': [6, failingPod] },
  shows: [
    'we give up a pod that cannot start',
    'terminated',
    ({ referee }, { nodeName }) => referee.runningOn(nodeName).some(({ status }) => status.phase === 'Pending'),
  ],
};
