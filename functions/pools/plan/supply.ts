// Hands out the rooms of one pool: first free nodes, then booting ones, then new ones.
import type { Pool } from '../../../shared/config/schema.js';
import { lacksDevice } from '../resources.js';
import { type Demand, type LiveRoom, obstacle, type Room } from './fit.js';
import { type Finding, traitsOf } from './reasons.js';
import { poolSize, type Stock } from './stock.js';
import { hasExpired } from './template.js';
import type { Workload } from './workloads.js';

export interface Order {
  workload: Workload;
  /** The pods that the room must suit. */
  demand?: Demand;
  /** The room is wanted for a claim's count, whatever its size turns out to be. */
  isCounted?: boolean;
  /** Only a free node that passes this will do. */
  only?: (room: LiveRoom) => boolean;
}

export const isRoom = (result: Room | Finding): result is Room => 'group' in result;

/** Its place in a claim's `instanceTypes`. Undefined if it may turn out to be of another type. */
export function typeRank({ instanceTypes }: Room, wanted: readonly string[]): number | undefined {
  if (wanted.length === 0 || instanceTypes.length === 0) return wanted.length;
  const ranks = instanceTypes.map((type) => wanted.indexOf(type));
  return ranks.includes(-1) ? undefined : Math.min(...ranks);
}

function ofTypes<Item>(
  items: readonly Item[],
  roomOf: (item: Item) => Room,
  wanted: readonly string[],
): readonly Item[] {
  if (wanted.length === 0) return items;
  const rank = (item: Item): number => typeRank(roomOf(item), wanted) ?? -1;
  return items.filter((item) => rank(item) >= 0).sort((a, b) => rank(a) - rank(b));
}

export class Supply {
  private readonly taken = new Set<Room>();
  /** By group id: the rooms handed out that are not nodes yet. */
  private readonly drawn = new Map<string, Room[]>();
  /** Groups whose rooms are kept for a workload that waits for more of them. */
  private readonly reserved = new Set<string>();

  constructor(
    private readonly pool: Pool,
    private readonly stocks: readonly Stock[],
    private readonly free: readonly LiveRoom[],
    private readonly now: number,
  ) {}

  /** How many instances the group must launch for what has been handed out. */
  launchesIn({ group, booting }: Stock): number {
    return Math.max(0, this.drawnFrom(group.id).length - booting);
  }

  /** A room, or why there is none. */
  take(order: Order): Room | Finding {
    const result = this.freeNode(order) ?? this.futureNode(order);
    if (!isRoom(result)) return result;
    if (result.live) this.taken.add(result);
    else this.drawn.set(result.group.id, [...this.drawnFrom(result.group.id), result]);
    return result;
  }

  /** Takes back the rooms that were handed out last. */
  giveBack(rooms: readonly Room[]): void {
    for (const room of rooms) if (!this.taken.delete(room)) this.drawnFrom(room.group.id).pop();
  }

  /** Later workloads get nothing that this one could use. When the pool is full, that is everything. */
  reserveFor(workload: Workload): void {
    for (const { group } of this.isFull() ? this.stocks : this.stocksFor({ workload })) this.reserved.add(group.id);
  }

  /** How many nodes the workload could have if every other gave up its own. */
  reachOf(workload: Workload): number {
    const own = new Set<Room>(workload.rooms);
    const isOthers = (room: LiveRoom): boolean => !own.has(room) && (this.taken.has(room) || !this.free.includes(room));
    const stocks = this.isFull() ? this.stocks : this.stocksFor({ workload });
    const reach = stocks.flatMap(({ group, live }) => [...live.filter(isOthers), ...this.drawnFrom(group.id)]).length;
    return Math.min(
      reach,
      this.stocksFor({ workload }).reduce((sum, { group }) => sum + group.max, 0),
    );
  }

  private drawnFrom(groupId: string): Room[] {
    return this.drawn.get(groupId) ?? [];
  }

  private isFull(): boolean {
    const launches = this.stocks.reduce((sum, stock) => sum + this.launchesIn(stock), 0);
    return poolSize(this.stocks) + launches >= (this.pool.onDemand?.max ?? 0);
  }

  /** A workload that runs is never kept waiting: those before it may be waiting for it to finish. */
  private isKeptFrom({ isRunning }: Workload, { group }: Room | Stock): boolean {
    return !isRunning && this.reserved.has(group.id);
  }

  private stocksFor({ workload, demand }: Order): readonly Stock[] {
    // A pod on trial may need another zone, so it tries the group with the fewest nodes.
    const stocks = demand?.refusedBefore ? this.stocks.toSorted((a, b) => a.size - b.size) : this.stocks;
    return ofTypes(stocks, ({ next }) => next, workload.instanceTypes);
  }

  private freeNode({ workload, demand, only = () => true }: Order): Room | undefined {
    return ofTypes(this.free, (room) => room, workload.instanceTypes).find(
      (room) =>
        !this.taken.has(room) && !this.isKeptFrom(workload, room) && only(room) && !(demand && obstacle(demand, room)),
    );
  }

  private futureNode(order: Order): Room | Finding {
    const offers = this.stocksFor(order).map((stock) => ({ stock, offer: this.offerOf(stock, order) }));
    const suited = offers.flatMap(({ stock, offer }) => (isRoom(offer) ? [{ stock, room: offer }] : []));
    const choice =
      suited.find(({ stock }) => this.drawnFrom(stock.group.id).length < stock.booting) ??
      suited.find(({ stock }) => !this.whyNoLaunch(stock, order));
    if (choice && order.only)
      return {
        reason: 'AtClaimLimit',
        message: `The namespace has all the nodes that pool ${this.pool.name} allows it; the pod waits for room.`,
      };
    if (choice) return this.unlessProbing(choice.room, order);
    const refusals = [
      ...suited.flatMap(({ stock }) => this.whyNoLaunch(stock, order) ?? []),
      ...offers.flatMap(({ offer }) => (isRoom(offer) ? [] : offer)),
    ];
    return refusals.find((refusal) => traitsOf(refusal).cannotLaunch) ?? refusals[0] ?? this.noGroup();
  }

  /** The group's next node, if it suits the order. */
  private offerOf(stock: Stock, { workload, demand }: Order): Room | Finding {
    const { group, template, next, unknown, live } = stock;
    const misfit = demand && obstacle(demand, next);
    if (!demand || !misfit) return this.isKeptFrom(workload, stock) ? this.queued() : next;
    const isUnsure = template !== undefined && !obstacle(demand, unknown);
    if (isUnsure && lacksDevice(demand.requests, template.allocatable) && live.some((room) => room.live.isWarmingUp))
      return this.awaitingSize();
    if (isUnsure && hasExpired(template, group, demand, this.now))
      return this.isKeptFrom(workload, stock) ? this.queued() : unknown;
    const basis = isUnsure ? 'judging by the last node seen, ' : '';
    return {
      reason: 'NeverFits',
      message: `No node is launched in pool ${this.pool.name} for this pod: ${basis}${misfit}.`,
    };
  }

  /** One node is enough to learn a group's size. */
  private unlessProbing(room: Room, { isCounted }: Order): Room | Finding {
    const live = this.stocks.find(({ group }) => group === room.group)?.live ?? [];
    const probes = [...this.drawnFrom(room.group.id), ...live].filter(({ allocatable }) => !allocatable);
    return !room.allocatable && !isCounted && probes.length > 0 ? this.awaitingSize() : room;
  }

  private whyNoLaunch(stock: Stock, { workload }: Order): Finding | undefined {
    const { group, closed } = stock;
    const { name, onDemand } = this.pool;
    if (closed) return closed;
    if (workload.resting)
      return {
        reason: 'CannotLaunch',
        message: `Pool ${name} could launch only some of the ${workload.start} nodes; it tries again after a pause.`,
      };
    if (this.isFull())
      return {
        reason: 'AtMaximum',
        message: `Pool ${name} is at its maximum of ${onDemand?.max}; the pod waits for room. Raise onDemand.max, and the group's own maximum, for more.`,
      };
    if (group.desired + this.launchesIn(stock) >= group.max)
      return {
        reason: 'AtMaximum',
        groupId: group.id,
        message: `Group ${group.name} is at its own maximum of ${group.max}; the pod waits for room. Raise that maximum for more.`,
      };
    return undefined;
  }

  private queued(): Finding {
    return {
      reason: 'Queued',
      message: `An earlier or more urgent workload gets its nodes of pool ${this.pool.name} first.`,
    };
  }

  private awaitingSize(): Finding {
    return {
      reason: 'AwaitingNode',
      message: `A new node of pool ${this.pool.name} has yet to show its size and devices.`,
    };
  }

  private noGroup(): Finding {
    return { reason: 'NoGroup', message: `No group matches pool ${this.pool.name} yet.` };
  }
}
