import { pathOf } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';

export const GPU = { cpu: '4', memory: '16Gi', pods: '110', 'nvidia.com/gpu': '1' };
export const RESIZE = 'autoscaling:SetDesiredCapacity';

export const gpuPool = (pool) => ({ pools: [{ name: 'gpu', match: { name: 'gpu-*' }, ...pool }] });

/** The pool `gpu` with the group `gpu-a` and any further groups, beside an untainted group. */
export const setting = (pool, group = {}, ...more) => ({
  config: gpuPool(pool),
  groups: [{ name: 'gpu-a', ...group }, ...more]
    .map((each) => ({ allocatable: GPU, ...each }))
    .concat({ name: 'web', size: 1 } as any),
});

export const onDemand = (limits = {}) => ({ dedicated: true, onDemand: { max: 4, idleTimeout: '10m', ...limits } });

export const nodeOf = async (world, name, namespace?) => (await world.pod(name, namespace)).spec.nodeName;

export const addGpuPod = (world, name, more = {}) =>
  world.addPod({ name, pool: 'gpu', requests: { 'nvidia.com/gpu': '1' }, ...more });

export const nodesOf = (world, pods) =>
  Promise.all(pods.map((name) => nodeOf(world, ...(name.split('/').reverse() as [string]))));

/** `pods` are names, or namespace/name. */
export async function runUntilPlaced({ world, medic }, ...pods) {
  const arePlaced = async () => (await nodesOf(world, pods)).every(Boolean);
  for (let minute = 0; minute < 9 && !(await arePlaced()); minute++) await medic.sweepFor(1);
  await world.until(`${pods} run`, arePlaced);
}

/** How each pool stood at the last sweep. */
export async function standing(world) {
  const { data } = await world.call('GET', pathOf('configmaps', 'node-medic', 'pools'));
  return JSON.parse(data['ledger.json']).standing.map(({ reason }) => reason);
}

export const published = (world) =>
  world.bus.published.filter((event) => event['detail-type'] === 'Pool Decision').map(({ detail }) => detail.reason);

export const aClaim = (name, spec = {}, namespace = 'default') => ({
  apiVersion: 'pools.node-medic/v1alpha1',
  kind: 'PoolClaim',
  metadata: { name, namespace },
  spec: { pool: 'gpu', ...spec },
});

export const claimPath = (name, namespace = 'default') => pathOf('poolclaims', namespace, name);

export const claimable = (claims = {}, limits = {}) => ({
  ...onDemand(limits),
  labels: { accelerator: 'a10g' },
  claims: { tagKeys: ['cost-center', 'owner'], ...claims },
});

export const addClaim = (world, ...claim: Parameters<typeof aClaim>) => world.create('poolclaims', aClaim(...claim));

export const claimStatus = async (world, name, namespace?) =>
  (await world.call('GET', claimPath(name, namespace))).status;

/** A pod that takes a whole node of a claim. */
export const addClaimPod = (world, name, claim, more = {}) =>
  addGpuPod(world, name, { spec: { nodeSelector: { 'node-medic/claim': claim } }, ...more });

export const nodesLabelled = async (world, claim) =>
  (await world.cluster.list('nodes'))
    .filter(({ metadata }) => metadata.labels['node-medic/claim'] === claim)
    .map(({ metadata }) => metadata.name)
    .sort();

export const untilNodes = ({ world, medic }, claim, size) =>
  medic.sweepUntil(`${claim} has ${size} nodes`, async () => (await nodesLabelled(world, claim)).length === size, 8);

/** Each sweep is followed by `minutes` of nothing, which is quicker than a sweep a minute. */
export async function sweepEvery({ world, medic }, minutes, times) {
  for (let round = 0; round < times; round++) {
    await medic.sweep();
    await world.advance(minutes * MINUTE);
  }
}
