// What teams and the scheduler do.
import { taintOf } from '../../../sandbox/cluster/matching.js';
import { aPod, aWorkload } from '../../../sandbox/cluster/objects.js';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { isEnding, WORKLOAD } from '../referee/view.js';

export const CLAIMS = [
  { name: 'a', namespace: 'default' },
  { name: 'b', namespace: 'default' },
  { name: 'a', namespace: 'ml' },
];

const PODS = [
  {},
  {},
  { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  { startsAfter: 6 * MINUTE },
  { volume: 'data', unmountTakes: 3 * SECOND },
];

async function addPod({ world, random }, options) {
  const name = `pod-${world.cluster.revision}`;
  const script = { runsFor: random.between(20, 240) * SECOND, exitTakes: random.pick([0, 0, 3]) * SECOND };
  await world.create('pods', aPod({ name, ...script, ...options }));
  return `${name} ${JSON.stringify(options)}`;
}

/** One replica that can run only on this node. */
async function addApp({ world }, { nodeName, group }, options) {
  if (group.name === 'pool') return undefined;
  const [name, spec] = [`app${world.cluster.revision}`, { nodeSelector: { 'kubernetes.io/hostname': nodeName } }];
  await world.create('replicasets', aWorkload({ name, replicas: 1, spec, ...options }));
  return `${name} on ${nodeName} ${JSON.stringify(options)}`;
}

/** What makes a pod ask for the pool, as one of three exclusive workloads. */
function poolPod({ random, has }) {
  const { name, namespace } = random.pick(CLAIMS);
  const team = `${name}.${namespace}`;
  const asking = has('claims') ? { namespace, spec: { nodeSelector: { 'node-medic/claim': team } } } : { pool: 'pool' };
  return { ...asking, labels: { team }, requests: { cpu: '3' } };
}

export const pod = (stage) => addPod(stage, stage.random.pick(PODS));

export const team = (stage) => addPod(stage, poolPod(stage));

/** A pod that can never run, for a reason that node-medic can see or for one that only the scheduler knows. */
export function hopeless(stage) {
  const { labels, spec, ...asking } = poolPod(stage);
  const term = { labelSelector: { matchLabels: { app: 'absent' } }, topologyKey: 'kubernetes.io/hostname' };
  const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const flaw = stage.random.pick([{ spec, volume: 'mistyped' }, { spec: { ...spec, affinity } }]);
  return addPod(stage, { ...asking, labels: { ...labels, hopeless: 'true' }, ...flaw });
}

export const operator = (stage, machine) => addApp(stage, machine, { toleratesAll: true });

export const agent = (stage, machine) =>
  addApp(stage, machine, { labels: { last: 'true' }, toleratesAll: stage.random.chance(0.5) });

export async function finish({ world, random }) {
  const jobs = world.cluster
    .list('pods')
    .filter((each) => each.status.phase === 'Running' && !each.metadata.labels?.app);
  const job = random.pick(jobs);
  return job && (await world.kubelet.finish(job)) && job.metadata.name;
}

export const applyClaim = (world, metadata, spec) =>
  world.api.apply(pathOf('poolclaims', metadata.namespace, metadata.name), {
    metadata,
    spec: { pool: 'pool', ...spec },
  });

/** Some of these ask for more than the pool's caps allow. */
export async function claim({ world, random }) {
  const [metadata, count] = [random.pick(CLAIMS), random.pick([1, 1, 2, 3])];
  const spec = { count, max: count + random.between(0, 1), start: random.pick(['OnDemand', 'Now']) };
  await applyClaim(world, metadata, spec);
  return JSON.stringify({ ...metadata, ...spec });
}

export async function unclaim({ world, random }) {
  const { name, namespace } = random.pick(CLAIMS);
  return (await world.call('DELETE', pathOf('poolclaims', namespace, name))) && `${name}.${namespace}`;
}

/** A busy scheduler still binds a pod up to 2 s after a node was closed to it. */
export function bindLate(stage, machine, before, after) {
  const { world, random, referee, note } = stage;
  const [was, is] = [before, after].map((node) => taintOf(node, WORKLOAD)?.value);
  const tolerated = ({ spec }) => spec.tolerations.some(({ value }) => value === was);
  const model = was && was !== 'unclaimed' && is === 'unclaimed' && world.cluster.list('pods').find(tolerated);
  const wasCordoned = machine.group.name !== 'pool' && after.spec.unschedulable;
  if (before.spec.unschedulable || !(model || wasCordoned) || !random.chance(model ? 0.6 : 0.3)) return;
  world.after(random.between(1, 2000), async () => {
    const { labels, namespace } = model?.metadata ?? {};
    referee.tell('boundLate', machine);
    if (!isEnding(machine)) note(`late bind ${await addPod(stage, { node: machine.nodeName, labels, namespace })}`);
  });
}
