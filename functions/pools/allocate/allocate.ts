// The second round: requesters take more nodes from the pool, one requester after the other.
import { isClaimOf } from '../../../shared/pods/asking.js';
import { inServingOrder, type Requester, waitingSince } from '../demand/requesters.js';
import { ownerOf } from '../fit/candidates.js';
import { Bin, type ExistingNode, isUnsized, type NodeCandidate, obstacle } from '../fit/fit.js';
import { existingIn, type PoolContext } from '../fit/group-capacity.js';
import { type Finding, traitsOf } from '../model/reasons.js';
import { LONGEST_RESERVATION } from '../model/timing.js';
import { isCandidate } from './launch-options.js';
import { type NodeRequest, NodeSource } from './node-source.js';
import { type OwnPlacement, type Placement, type PodSubset, pack, placeOnOwnNodes } from './own-nodes.js';
import { atClaimLimit } from './shortages.js';

/** What one requester gets. */
export interface Grant {
  requester: Requester;
  /** The nodes that the requester has already, and needs. */
  needed: NodeCandidate[];
  /** The free, booting or new nodes that the requester is to get. */
  taken: NodeCandidate[];
  placed: Placement[];
  refused: (PodSubset & { finding: Finding })[];
  /** Why the requester gets fewer nodes than it wants. */
  whyShort?: Finding;
  /** Only some of the nodes that the requester must start with could be had. */
  wasPartial?: boolean;
}

/** Takes nodes for one requester, within the limits of its claim and its namespace. */
class Allocator {
  readonly bins: Bin[] = [];
  refusal?: Finding;

  constructor(
    private readonly requester: Requester,
    private readonly source: NodeSource,
    /** How many more nodes its namespace may have. */
    private allowance: number,
  ) {}

  get size(): number {
    return this.requester.held + this.bins.length;
  }

  another(request: Omit<NodeRequest, 'requester'>): Bin | undefined {
    const { requester } = this;
    const only = this.allowance > 0 ? undefined : (node: ExistingNode) => isOfNamespace(node, requester);
    const result =
      this.size < requester.max ? this.source.take({ ...request, requester, only }) : atClaimLimit(requester);
    if (!isCandidate(result)) {
      this.refusal = result;
      return undefined;
    }
    if (!isOfNamespace(result, requester)) this.allowance--;
    const bin = new Bin(result);
    this.bins.push(bin);
    return bin;
  }

  /** Takes nodes until the requester has `size`. Gives false if there were too few. */
  growTo(size: number, demand: NodeRequest['demand']): boolean {
    while (this.size < size) if (!this.another({ demand, isCounted: true })) return false;
    return true;
  }
}

const isOfNamespace = ({ live }: NodeCandidate, { claim }: Requester): boolean =>
  claim !== undefined && isClaimOf(live?.owner ?? '', claim.namespace);

/** Whether the refused pods would all fit, if the requester had `more` further nodes like the last one that it took. */
function wouldFit({ taken, refused }: Grant, { capacities }: PoolContext, more: number): boolean {
  const next = capacities.find(({ group }) => group === taken.at(-1)?.group)?.next;
  const bins = next ? Array.from({ length: Math.max(0, more) }, () => new Bin(next)) : [];
  return refused.every((subset) => !traitsOf(subset.finding).isFull || pack(subset, bins).left.length === 0);
}

/** Whether the node was taken only to see if the pods fit: no node of its group has shown that they do. */
function isTrial({ demand, node }: Placement, { capacities }: PoolContext): boolean {
  const { template, next = node } = capacities.find(({ group }) => group === node.group) ?? {};
  return isUnsized(demand, node) && (!template || obstacle(demand, next) !== undefined);
}

/** Takes nodes for the pods that are left, then up to the claim's `count`, then up to its `min`. */
function serve({ requester, needed, ...onOwnNodes }: OwnPlacement, allocator: Allocator, context: PoolContext): Grant {
  const placed = [...onOwnNodes.placed];
  const refused: Grant['refused'] = [];
  for (const subset of onOwnNodes.left) {
    const packed = pack(subset, allocator.bins, () => allocator.another({ demand: subset.demand }));
    const finding = allocator.refusal;
    placed.push(...packed.placed);
    if (finding) refused.push(...packed.left.map((rest) => ({ ...rest, finding })));
  }
  // A claim gets its `count` and its `min` only once one of its pods is known to fit.
  const like = placed.find((placement) => !isTrial(placement, context))?.demand;
  const isInUse = requester.isRunning || like !== undefined;
  const wasPartial = (isInUse || requester.startsNow) && !allocator.growTo(requester.toStartWith, like);
  const lacksMin = !wasPartial && isInUse && !allocator.growTo(requester.min, like);
  const whyShort = wasPartial || lacksMin ? allocator.refusal : refused[0]?.finding;
  return { requester, needed, taken: allocator.bins.map(({ node }) => node), placed, refused, whyShort, wasPartial };
}

/** The grant without its new nodes. The pods that were placed on those are refused with `finding`. */
function withheld(grant: Grant, finding: Finding): Grant {
  const isOwn = ({ node }: Placement): boolean => !grant.taken.includes(node);
  const unplaced = grant.placed.filter((placement) => !isOwn(placement)).map((subset) => ({ ...subset, finding }));
  return {
    ...grant,
    taken: [],
    placed: grant.placed.filter(isOwn),
    refused: [...unplaced, ...grant.refused],
    whyShort: finding,
  };
}

/**
 * All or none: a claim starts with its whole `count`, and an `exclusiveBy` job with nodes for all its pods.
 * A requester that got only some gives them back. If it could have all once others finish, it reserves the groups,
 * for a while. A job that the pool could never hold at once keeps what it got.
 */
function wholeOrNothing(grant: Grant, source: NodeSource): Grant {
  const { requester, taken, refused, wasPartial } = grant;
  const isGang = requester.id !== undefined && !requester.claim && !requester.isRunning;
  const finding = wasPartial
    ? grant.whyShort
    : refused.find((subset) => isGang && traitsOf(subset.finding).isFull)?.finding;
  if (!finding || taken.length === 0) return { ...grant, wasPartial: false };
  const most = source.mostNodesFor(requester);
  const couldGetAllLater = wasPartial
    ? requester.held + most >= requester.toStartWith
    : wouldFit(grant, source.context, most - taken.length);
  const mayReserve = source.context.now - waitingSince(requester) < LONGEST_RESERVATION;
  if (couldGetAllLater && mayReserve && traitsOf(finding).isFull) source.reserveFor(requester);
  if (!couldGetAllLater && !wasPartial) return grant;
  source.giveBack(taken);
  return withheld(grant, finding);
}

/** The empty nodes that anyone may take, best first: unowned ones, then ones marked idle, then other claims' spares. */
function freeNodes(context: PoolContext, ownPlacements: readonly OwnPlacement[]): ExistingNode[] {
  const owned = new Set(ownPlacements.flatMap(({ requester }) => requester.ownNodes));
  const unowned = existingIn(context).filter((node) => !owned.has(node) && !node.live.isBusy);
  const spare = ownPlacements.flatMap((own) => (own.requester.id === undefined ? [] : own.spare));
  return [...unowned.sort((a, b) => Number(a.live.isIdle) - Number(b.live.isIdle)), ...spare];
}

export function allocate(context: PoolContext, requesters: Requester[]): { grants: Grant[]; source: NodeSource } {
  const { pool, capacities, now } = context;
  const ownPlacements = inServingOrder(requesters).map((requester) => placeOnOwnNodes(requester, now));
  const source = new NodeSource(context, freeNodes(context, ownPlacements));
  const owners = capacities.flatMap(({ group }) => group.nodes.flatMap((node) => ownerOf(node) ?? []));
  const allowanceOf = ({ claim }: Requester): number => {
    const limit = pool.claims?.maxPerNamespace;
    if (!claim || limit === undefined) return Number.POSITIVE_INFINITY;
    return limit - owners.filter((owner) => isClaimOf(owner, claim.namespace)).length;
  };
  const grants = ownPlacements.map((own) => {
    const { requester } = own;
    const grant = wholeOrNothing(serve(own, new Allocator(requester, source, allowanceOf(requester)), context), source);
    for (const node of grant.taken) if (!isOfNamespace(node, requester)) owners.push(requester.id ?? '');
    return grant;
  });
  return { grants, source };
}
