import type { StringMap } from '../basics/collections.js';
import type { Taint } from '../kube/node.js';
import { POOL_KEY, TEMPLATE_TAG_PREFIX, UNCLAIMED, WORKLOAD_TAINT } from '../names/keys.js';

/** All that a pool asks of its groups and their nodes. */
export interface PoolShape {
  taints: Taint[];
  labels: StringMap;
  tags: StringMap;
}

/** The keys of a pool that its shape follows from. `Pool` cannot be used, as its schema calls `poolShape`. */
interface ShapeSettings extends PoolShape {
  name: string;
  dedicated: boolean;
  onDemand?: object;
  exclusiveBy?: string;
  claims?: object;
}

export const workloadTaint = (value: string): Taint => ({ key: WORKLOAD_TAINT, value, effect: 'NoSchedule' });

export const UNCLAIMED_TAINT = workloadTaint(UNCLAIMED);

/** Whether each node has one owner at a time: a claim, or the pods with one value of the `exclusiveBy` label. */
export const isExclusive = ({ exclusiveBy, claims }: ShapeSettings): boolean => Boolean(exclusiveBy || claims);

/** Whether nodes are launched or handed out for the pods that wait. */
export const servesQueue = (pool: ShapeSettings): boolean => pool.onDemand !== undefined || isExclusive(pool);

/** The taints that every pod which joins the pool tolerates. */
export const sharedTaints = (pool: ShapeSettings): Taint[] =>
  pool.dedicated ? [{ key: POOL_KEY, value: pool.name, effect: 'NoSchedule' }, ...pool.taints] : pool.taints;

/** Whether the stack sets this taint on a group that it creates. Not NoExecute, which EKS would put on busy nodes. */
export const isInStack = ({ effect }: Taint): boolean => effect !== 'NoExecute';

export function poolShape(pool: ShapeSettings): PoolShape {
  const taints = isExclusive(pool) ? [...sharedTaints(pool), UNCLAIMED_TAINT] : sharedTaints(pool);
  // Scaling and claiming start from pods that select this label, so those pools need it too.
  const isSelectable = pool.dedicated || servesQueue(pool);
  const labels = isSelectable ? { ...pool.labels, [POOL_KEY]: pool.name } : pool.labels;
  const templateTags = Object.fromEntries([
    ...taints.map(({ key, value, effect }) => [`${TEMPLATE_TAG_PREFIX}taint/${key}`, `${value ?? ''}:${effect}`]),
    ...Object.entries(labels).map(([key, value]) => [`${TEMPLATE_TAG_PREFIX}label/${key}`, value]),
  ]);
  return { taints, labels, tags: { ...templateTags, ...pool.tags } };
}

/** The labels that a new node of the group is likely to have. With no node to look at, those of any Linux node. */
export const likelyLabels = (pool: ShapeSettings, sample: StringMap | undefined): StringMap => ({
  ...(sample ?? { 'kubernetes.io/os': 'linux' }),
  ...poolShape(pool).labels,
});
