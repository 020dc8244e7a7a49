import { lookUp } from '../basics/collections.js';
import { fitsPattern } from '../basics/text.js';
import { type NodeView, nodePoolOf, otherManager } from '../kube/node.js';
import type { Group } from '../machines/group.js';
import { overridden } from './override.js';
import type { Config, GroupPolicy, Pool } from './schema.js';

function fitsName({ name, match = { name } }: Pool, group: Group): boolean {
  const { name: pattern = '*' } = match;
  return fitsPattern(pattern, group.name) || fitsPattern(pattern, group.id);
}

const hasTags = ({ match }: Pool, group: Group): boolean =>
  Object.entries(match?.tags ?? {}).every(
    ([key, value]) => lookUp(group.tags, key) === value || lookUp(group.nodegroup?.tags, key) === value,
  );

export const poolOf = (config: Config, group: Group): Pool | undefined =>
  config.pools.find((pool) => fitsName(pool, group) && hasTags(pool, group));

export const policyOf = (config: Config, pool: Pool | undefined): GroupPolicy =>
  overridden(config.removal, pool?.removal ?? {});

/** A group whose pool cannot be told has no policy. The global one may be harsher than its pool's. */
export type Rules = { known: true; pool?: Pool; policy: GroupPolicy } | { known: false };

export function rulesOf(config: Config, group: Group): Rules {
  const first = config.pools.find((each) => fitsName(each, group));
  const lacksEksTags = group.managed && !group.nodegroup;
  if (lacksEksTags && first && !hasTags(first, group)) return { known: false };
  const pool = poolOf(config, group);
  return { known: true, pool, policy: policyOf(config, pool) };
}

/** The policy outside any pool, and that of each pool. */
export const allPolicies = (config: Config): GroupPolicy[] =>
  [undefined, ...config.pools].map((pool) => policyOf(config, pool));

/** Every taint key that marks a node as bad in some group. */
export const allMarkKeys = (config: Config): Set<string> =>
  new Set(allPolicies(config).flatMap(({ taints }) => taints));

export const allGateNames = (config: Config): string[] => [
  ...new Set(allPolicies(config).flatMap(({ gates }) => gates.map(({ name }) => name))),
];

/** For a node whose pool is not known yet. */
export function shortestMaxAge(config: Config): number | undefined {
  const ages = allPolicies(config).flatMap(({ maxAge }) => maxAge || []);
  return ages.length > 0 ? Math.min(...ages) : undefined;
}

export const hasPoolsFunction = (config: Config): boolean => config.pools.length > 0 || config.pods.length > 0;

export const hasOnDemandPool = (config: Config): boolean => config.pools.some(({ onDemand }) => onDemand);

export const hasClaims = (config: Config): boolean => config.pools.some(({ claims }) => claims);

/** The only tags that we may put on an instance. */
export const claimTagKeys = ({ pools, dryRun }: Config): string[] => [
  ...new Set(pools.flatMap((pool) => (dryRun || pool.dryRun ? [] : (pool.claims?.tagKeys ?? [])))),
];

export const hasWebhook = (config: Config): boolean => config.webhook && hasPoolsFunction(config);

export const mayReboot = (config: Config): boolean =>
  !config.dryRun && allPolicies(config).some(({ reboot }) => reboot.enabled);

/** Who manages the node's machine, if that is someone whose nodes we leave alone. */
export const foreignManager = ({ removal }: Config, node: NodeView): string | undefined =>
  removal.karpenter && nodePoolOf(node) ? undefined : otherManager(node);

export const movesServices = (config: Config): boolean => allPolicies(config).some(({ moveServices }) => moveServices);
