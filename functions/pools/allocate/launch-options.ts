// Which groups could launch the node that a requester wants.
import { type Demand, type NodeCandidate, obstacle } from '../fit/fit.js';
import type { GroupCapacity, PoolContext } from '../fit/group-capacity.js';
import { hasExpired } from '../fit/template.js';
import type { Finding } from '../model/reasons.js';
import { lacksDevice } from '../model/resources.js';
import { awaitingSize, neverFits } from './shortages.js';

export type NodeOrRefusal = NodeCandidate | Finding;

export const isCandidate = (result: NodeOrRefusal): result is NodeCandidate => 'group' in result;

/** The node's place in a claim's `instanceTypes`. Undefined if the node may turn out to be of another type. */
export function typeRank({ instanceTypes }: NodeCandidate, wanted: readonly string[]): number | undefined {
  if (wanted.length === 0 || instanceTypes.length === 0) return wanted.length;
  const ranks = instanceTypes.map((type) => wanted.indexOf(type));
  return ranks.includes(-1) ? undefined : Math.min(...ranks);
}

/** The items that have a wanted instance type, in the order of `wanted`. */
export function ofTypes<Item>(
  items: readonly Item[],
  candidateOf: (item: Item) => NodeCandidate,
  wanted: readonly string[],
): readonly Item[] {
  if (wanted.length === 0) return items;
  const rank = (item: Item): number => typeRank(candidateOf(item), wanted) ?? -1;
  return items.filter((item) => rank(item) >= 0).sort((a, b) => rank(a) - rank(b));
}

/** The group's next node if it suits the pods, or if it might because what we know of its size is old. */
export function nextNodeFor({ pool, now }: PoolContext, capacity: GroupCapacity, demand?: Demand): NodeOrRefusal {
  const { group, template, next, nextUnsized, existing } = capacity;
  const misfit = demand && obstacle(demand, next);
  if (!demand || !misfit) return next;
  if (!template || obstacle(demand, nextUnsized)) return neverFits(pool, misfit);
  if (lacksDevice(demand.requests, template.allocatable) && existing.some((node) => node.live.isWarmingUp))
    return awaitingSize(pool);
  return hasExpired(template, group, demand, now)
    ? nextUnsized
    : neverFits(pool, `judging by the last node seen, ${misfit}`);
}
