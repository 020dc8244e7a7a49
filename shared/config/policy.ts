import { lookUp } from '../basics/collections.js';
import { fitsPattern } from '../basics/text.js';
import type { Group } from '../machines/group.js';
import type { Config, GroupPolicy, Pool } from './schema.js';

function selects({ name, match = { name } }: Pool, group: Group): boolean {
  const { name: pattern = '*', tags = {} } = match;
  const hasTag = ([key, value]: [string, string]): boolean =>
    lookUp(group.tags, key) === value || lookUp(group.nodegroup?.tags, key) === value;
  return (fitsPattern(pattern, group.name) || fitsPattern(pattern, group.id)) && Object.entries(tags).every(hasTag);
}

export const poolOf = (config: Config, group: Group): Pool | undefined =>
  config.pools.find((pool) => selects(pool, group));

export const policyOf = (config: Config, pool: Pool | undefined): GroupPolicy => ({
  ...config.removal,
  ...pool?.removal,
});

/** The policy outside any pool, and that of each pool. */
export const allPolicies = (config: Config): GroupPolicy[] =>
  [undefined, ...config.pools].map((pool) => policyOf(config, pool));

/** Every taint key that marks a node as bad in some group. */
export const allMarkKeys = (config: Config): Set<string> =>
  new Set(allPolicies(config).flatMap(({ taints }) => taints));

export const hasPoolsFunction = (config: Config): boolean => config.pools.length > 0 || config.pods.length > 0;

export const hasWebhook = (config: Config): boolean => config.webhook && hasPoolsFunction(config);
