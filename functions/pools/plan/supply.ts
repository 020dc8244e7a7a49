// Hands out the rooms of one pool: first free nodes, then booting ones, then new ones.
import type { Pool } from '../../../shared/config/schema.js';
import { type Demand, type LiveRoom, obstacle, type Room } from './fit.js';
import { isRoom, offerOf, ofTypes } from './offers.js';
import { type Finding, traitsOf } from './reasons.js';
import {
  atGroupMaximum,
  atNamespaceLimit,
  atPoolMaximum,
  awaitingSize,
  noGroup,
  queued,
  resting,
} from './shortages.js';
import { poolSize, type Stock } from './stock.js';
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
    const { workload, demand, only } = order;
    const offers = this.stocksFor(order).map((stock) => ({
      stock,
      offer: offerOf(this.pool, stock, demand, this.now),
    }));
    const suited = offers.flatMap(({ stock, offer }) => (isRoom(offer) ? [{ stock, room: offer }] : []));
    const open = suited.filter(({ stock }) => !this.isKeptFrom(workload, stock));
    const first = (among: typeof open) =>
      among.find(({ stock }) => this.drawnFrom(stock.group.id).length < stock.booting) ??
      among.find(({ stock }) => !this.whyNoLaunch(stock, order));
    // A group that may have changed is tried only if none is known to fit.
    const choice = first(open.filter(({ stock, room }) => room === stock.next)) ?? first(open);
    if (choice && only) return atNamespaceLimit(this.pool);
    if (choice) return this.isProbed(choice.stock, choice.room, order) ? awaitingSize(this.pool) : choice.room;
    if (open.length < suited.length) return queued(this.pool);

    const refusals = [
      ...open.flatMap(({ stock }) => this.whyNoLaunch(stock, order) ?? []),
      ...offers.flatMap(({ offer }) => (isRoom(offer) ? [] : offer)),
    ];
    return refusals.find((refusal) => traitsOf(refusal).cannotLaunch) ?? refusals[0] ?? noGroup(this.pool);
  }

  /** One node is enough to learn a group's size. */
  private isProbed({ group, live }: Stock, room: Room, { isCounted }: Order): boolean {
    const isUnsized = ({ allocatable }: Room): boolean => !allocatable;
    return isUnsized(room) && !isCounted && [...this.drawnFrom(group.id), ...live].some(isUnsized);
  }

  private whyNoLaunch(stock: Stock, { workload }: Order): Finding | undefined {
    const { group, closed } = stock;
    if (closed) return closed;
    if (workload.resting) return resting(this.pool, workload);
    if (this.isFull()) return atPoolMaximum(this.pool);
    return group.desired + this.launchesIn(stock) >= group.max ? atGroupMaximum(group) : undefined;
  }
}
