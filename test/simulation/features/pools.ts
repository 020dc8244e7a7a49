// An on-demand pool, whose nodes go to one team at a time.
import { taintOf } from '../../../sandbox/cluster/matching.js';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { WORKLOAD } from '../referee/pools.js';
import type { Feature } from './feature.js';
import { addPod, bindLate } from './jobs.js';

const POOL = {
  name: 'pool',
  match: { name: 'pool' },
  dedicated: true,
  onDemand: { max: 4, idleTimeout: '2m' },
  removal: { shrink: false },
};

const CLAIMS = [
  { name: 'a', namespace: 'default' },
  { name: 'b', namespace: 'default' },
  { name: 'a', namespace: 'ml' },
];

/** What makes a pod ask for the pool, as one of three exclusive workloads. */
function poolPod({ random, has }) {
  const { name, namespace } = random.pick(CLAIMS);
  const team = `${name}.${namespace}`;
  const asking = has('claims') ? { namespace, spec: { nodeSelector: { 'node-medic/claim': team } } } : { pool: 'pool' };
  return { ...asking, labels: { team }, requests: { cpu: '3' } };
}

/** A pod that can never run, for a reason that node-medic can see or for one that only the scheduler knows. */
function hopeless(stage) {
  const { labels, spec, ...asking } = poolPod(stage);
  const term = { labelSelector: { matchLabels: { app: 'absent' } }, topologyKey: 'kubernetes.io/hostname' };
  const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const flaw = stage.random.pick([{ spec, volume: 'mistyped' }, { spec: { ...spec, affinity } }]);
  return addPod(stage, { ...asking, labels: { ...labels, hopeless: 'true' }, ...flaw });
}

/** The scheduler may still bind a pod of the workload that has just lost the node. */
function patched(stage, machine, { before, after }) {
  const [was, is] = [before, after].map((node) => taintOf(node, WORKLOAD)?.value);
  if (!was || was === 'unclaimed' || is !== 'unclaimed' || before.spec.unschedulable || !stage.weather.isBad) return;
  const model = stage.world.cluster
    .list('pods')
    .find(({ spec }) => spec.tolerations.some(({ value }) => value === was));
  if (model && stage.random.chance(0.6)) bindLate(stage, machine, model.metadata);
}

const TEAMS: Feature['actions'] = { team: [9, (stage) => addPod(stage, poolPod(stage))], hopeless: [1, hopeless] };

export const exclusiveBy: Feature = {
  share: 0.12,
  configure(setting) {
    if (!setting.has('claims')) setting.pools = [{ ...POOL, exclusiveBy: 'team' }];
  },
  actions: TEAMS,
  on: { patched: (stage, ...details) => stage.has('claims') || patched(stage, ...details) },
  shows: ['an idle node goes', 'terminated', (_stage, { group, decrements }) => group.name === 'pool' && decrements],
};

const applyClaim = (world, metadata, spec) =>
  world.api.apply(pathOf('poolclaims', metadata.namespace, metadata.name), {
    metadata,
    spec: { pool: 'pool', ...spec },
  });

/** Some of these ask for more than the pool's caps allow. */
async function claim({ world, random }) {
  const [metadata, count] = [random.pick(CLAIMS), random.pick([1, 1, 2, 3])];
  const spec = { count, max: count + random.between(0, 1), start: random.pick(['OnDemand', 'Now']) };
  await applyClaim(world, metadata, spec);
  return JSON.stringify({ ...metadata, ...spec });
}

async function unclaim({ world, random }) {
  const { name, namespace } = random.pick(CLAIMS);
  return (await world.call('DELETE', pathOf('poolclaims', namespace, name))) && `${name}.${namespace}`;
}

async function resetClaims({ world }) {
  await world.addNamespace('ml');
  for (const each of CLAIMS) await applyClaim(world, each, { count: 1, max: 2, start: 'OnDemand' });
}

export const claims: Feature = {
  share: 0.12,
  configure(setting) {
    setting.pools = [{ ...POOL, claims: { maxPerClaim: 2, maxPerNamespace: 3 } }];
  },
  setUp: resetClaims,
  actions: { ...TEAMS, claim: [4, claim], unclaim: [2, unclaim] },
  on: { patched },
  shows: [
    'a claim gets a node',
    'patched',
    (_stage, _machine, { after }) => taintOf(after, WORKLOAD)?.value.includes('.'),
  ],
  windDown: resetClaims,
};
