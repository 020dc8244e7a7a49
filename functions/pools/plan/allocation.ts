// The second round: workloads take more rooms from the pool, one workload after the other.
import type { Pool } from '../../../shared/config/schema.js';
import { isClaimOf } from '../../../shared/pods/asking.js';
import { Filling, type LiveRoom, type Room } from './fit.js';
import { isRoom } from './offers.js';
import { type Finding, traitsOf } from './reasons.js';
import { ownerOf } from './rooms.js';
import { type Placement, pack, type Seating, type Share, seat } from './seating.js';
import { atClaimLimit } from './shortages.js';
import type { Stock } from './stock.js';
import { type Order, Supply } from './supply.js';
import { inServingOrder, type Workload } from './workloads.js';

/** What one workload gets. */
export interface Grant {
  workload: Workload;
  /** Of its own rooms. */
  needed: Room[];
  /** Rooms that are to become its own. */
  taken: Room[];
  placed: Placement[];
  refused: (Share & { finding: Finding })[];
  /** Why it gets fewer rooms than it wants. */
  shortfall?: Finding;
  /** It could have had only a part of what it must start with. */
  wasPartial?: boolean;
}

/** Takes rooms for one workload, within its own limits. */
class Taker {
  readonly fillings: Filling[] = [];
  refusal?: Finding;

  constructor(
    private readonly workload: Workload,
    private readonly supply: Supply,
    /** How many more nodes its namespace may have. */
    private allowance: number,
  ) {}

  get size(): number {
    return this.workload.held + this.fillings.length;
  }

  another(order: Omit<Order, 'workload'>): Filling | undefined {
    const { workload } = this;
    const only = this.allowance > 0 ? undefined : (room: LiveRoom) => isOfNamespace(room, workload);
    const result: Room | Finding =
      this.size < workload.max ? this.supply.take({ ...order, workload, only }) : atClaimLimit(workload);
    if (!isRoom(result)) {
      this.refusal = result;
      return undefined;
    }
    if (!isOfNamespace(result, workload)) this.allowance--;
    const filling = new Filling(result);
    this.fillings.push(filling);
    return filling;
  }

  /** Gives whether it could reach that size. */
  growTo(size: number, demand: Order['demand']): boolean {
    while (this.size < size) if (!this.another({ demand, isCounted: true })) return false;
    return true;
  }
}

const isOfNamespace = ({ live }: Room, { claim }: Workload): boolean =>
  claim !== undefined && isClaimOf(live?.owner ?? '', claim.namespace);

/** Whether the refused pods would all fit, if the workload had `more` further rooms like its last one. */
function wouldFit({ taken, refused }: Grant, stocks: readonly Stock[], more: number): boolean {
  const next = stocks.find(({ group }) => group === taken.at(-1)?.group)?.next;
  const fillings = next ? Array.from({ length: Math.max(0, more) }, () => new Filling(next)) : [];
  return refused.every((share) => !traitsOf(share.finding).isFull || pack(share, fillings).left.length === 0);
}

/** All that the workload can get now. */
function serve({ workload, needed, ...seated }: Seating, taker: Taker): Grant {
  const placed = [...seated.placed];
  const refused: Grant['refused'] = [];
  for (const share of seated.left) {
    const packed = pack(share, taker.fillings, () => taker.another({ demand: share.demand }));
    const finding = taker.refusal;
    placed.push(...packed.placed);
    if (finding) refused.push(...packed.left.map((rest) => ({ ...rest, finding })));
  }
  // Pods that can never run start nothing.
  const like = placed[0]?.demand;
  const isInUse = workload.isRunning || like !== undefined;
  const wasPartial = (isInUse || workload.startsNow) && !taker.growTo(workload.start, like);
  const lacksMin = !wasPartial && isInUse && !taker.growTo(workload.min, like);
  const shortfall = wasPartial || lacksMin ? taker.refusal : refused[0]?.finding;
  return { workload, needed, taken: taker.fillings.map(({ room }) => room), placed, refused, shortfall, wasPartial };
}

/** The grant without the rooms that it took. */
function withheld(grant: Grant, finding: Finding): Grant {
  const isOwn = ({ room }: Placement): boolean => !grant.taken.includes(room);
  const unplaced = grant.placed.filter((placement) => !isOwn(placement)).map((share) => ({ ...share, finding }));
  return {
    ...grant,
    taken: [],
    placed: grant.placed.filter(isOwn),
    refused: [...unplaced, ...grant.refused],
    shortfall: finding,
  };
}

/**
 * A claim starts with its whole count or not at all. So does a workload of `exclusiveBy` with all its pods, unless
 * the pool could never hold them at once. Either keeps its place in the queue while others have the nodes.
 */
function wholeOrNothing(grant: Grant, supply: Supply, stocks: readonly Stock[]): Grant {
  const { workload, taken, refused, wasPartial } = grant;
  const isGang = workload.id !== undefined && !workload.claim && !workload.isRunning;
  const finding = wasPartial
    ? grant.shortfall
    : refused.find((share) => isGang && traitsOf(share.finding).isFull)?.finding;
  if (!finding || taken.length === 0) return { ...grant, wasPartial: false };
  const reach = supply.reachOf(workload);
  const canWait = wasPartial ? workload.held + reach >= workload.start : wouldFit(grant, stocks, reach - taken.length);
  if (canWait && traitsOf(finding).isFull) supply.reserveFor(workload);
  if (!canWait && !wasPartial) return grant;
  supply.giveBack(taken);
  return withheld(grant, finding);
}

/** Empty nodes that no workload keeps. Idle ones come late, and those of a claim that could still use them last. */
function freeRooms(stocks: readonly Stock[], seatings: readonly Seating[]): LiveRoom[] {
  const owned = new Set(seatings.flatMap(({ workload }) => workload.rooms));
  const unowned = stocks.flatMap(({ live }) => live).filter((room) => !owned.has(room) && room.pods.length === 0);
  const spare = seatings.flatMap((seating) => (seating.workload.id === undefined ? [] : seating.spare));
  return [...unowned.sort((a, b) => Number(a.live.isIdle) - Number(b.live.isIdle)), ...spare];
}

export function allocate(
  pool: Pool,
  workloads: readonly Workload[],
  stocks: readonly Stock[],
  now: number,
): { grants: Grant[]; supply: Supply } {
  const seatings = inServingOrder(workloads).map((workload) => seat(workload, now));
  const supply = new Supply(pool, stocks, freeRooms(stocks, seatings), now);
  const owners = stocks.flatMap(({ group }) => group.nodes.flatMap((node) => ownerOf(node) ?? []));
  const allowanceOf = ({ claim }: Workload): number => {
    const limit = pool.claims?.maxPerNamespace;
    if (!claim || limit === undefined) return Number.POSITIVE_INFINITY;
    return limit - owners.filter((owner) => isClaimOf(owner, claim.namespace)).length;
  };
  const grants = seatings.map((seating) => {
    const { workload } = seating;
    const grant = wholeOrNothing(serve(seating, new Taker(workload, supply, allowanceOf(workload))), supply, stocks);
    for (const room of grant.taken) if (!isOfNamespace(room, workload)) owners.push(workload.id ?? '');
    return grant;
  });
  return { grants, supply };
}
