// Which groups could give a workload the node that it wants.
import type { Pool } from '../../../shared/config/schema.js';
import { lacksDevice } from '../resources.js';
import { type Demand, obstacle, type Room } from './fit.js';
import type { Finding } from './reasons.js';
import { awaitingSize, neverFits } from './shortages.js';
import type { Stock } from './stock.js';
import { hasExpired } from './template.js';

export const isRoom = (result: Room | Finding): result is Room => 'group' in result;

/** Its place in a claim's `instanceTypes`. Undefined if it may turn out to be of another type. */
export function typeRank({ instanceTypes }: Room, wanted: readonly string[]): number | undefined {
  if (wanted.length === 0 || instanceTypes.length === 0) return wanted.length;
  const ranks = instanceTypes.map((type) => wanted.indexOf(type));
  return ranks.includes(-1) ? undefined : Math.min(...ranks);
}

/** Those of the wanted types, in their order. */
export function ofTypes<Item>(
  items: readonly Item[],
  roomOf: (item: Item) => Room,
  wanted: readonly string[],
): readonly Item[] {
  if (wanted.length === 0) return items;
  const rank = (item: Item): number => typeRank(roomOf(item), wanted) ?? -1;
  return items.filter((item) => rank(item) >= 0).sort((a, b) => rank(a) - rank(b));
}

/** The group's next node if it suits the pods, or if it might because what we know of its size is old. */
export function offerOf(pool: Pool, stock: Stock, demand: Demand | undefined, now: number): Room | Finding {
  const { group, template, next, unknown, live } = stock;
  const misfit = demand && obstacle(demand, next);
  if (!demand || !misfit) return next;
  if (!template || obstacle(demand, unknown)) return neverFits(pool, misfit);
  if (lacksDevice(demand.requests, template.allocatable) && live.some((room) => room.live.isWarmingUp))
    return awaitingSize(pool);
  return hasExpired(template, group, demand, now)
    ? unknown
    : neverFits(pool, `judging by the last node seen, ${misfit}`);
}
