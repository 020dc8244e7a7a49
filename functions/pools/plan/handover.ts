// Turns the grants into the next step of each node.
import { MINUTE } from '../../../shared/basics/time.js';
import { isExclusive } from '../../../shared/config/pool-shape.js';
import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint, keptFromIdling } from '../../../shared/kube/node.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { Grant } from './allocation.js';
import { isUnsized, type LiveRoom, type Room } from './fit.js';
import type { NodeTarget } from './parts.js';
import { ownerOf } from './rooms.js';
import { isWithinTimeout } from './seating.js';
import type { Stock } from './stock.js';
import { claimed, freed, idled, quietUntil, released } from './tenancy.js';
import { withLabels, withTags } from './workload-marks.js';
import type { Workload } from './workloads.js';

export interface Handover {
  /** By node name. */
  targets: Map<string, NodeTarget>;
  /** The claims that have, or now get, a part of their first nodes. */
  starting: string[];
  /** Times at which a node's next step is due. */
  dueAt: number[];
}

interface Step {
  target: NodeTarget;
  /** Whose it is after the step. */
  keeper?: Workload;
  dueAt?: number;
}

/** The rooms of a grant that can become the workload's now. */
function claimable({ workload, taken, placed }: Grant, quietPeriod: number, now: number): Room[] {
  const isFree = ({ live }: Room): boolean =>
    live !== undefined && live.owner === undefined && now >= quietUntil(live.target, quietPeriod, now);
  // Until a node shows its size, nobody knows whether the workload can have all that it needs.
  const unsized = new Set(
    placed.filter(({ demand, room }) => !workload.claim && isUnsized(demand, room)).map(({ room }) => room),
  );
  const ready = taken.filter((room) => isFree(room) && room.live?.target.node.ready && !unsized.has(room));
  return workload.held + ready.length >= workload.start ? ready : [];
}

/** Gives a function that says whether a group may lose one more node, and counts it if so. */
function shrinkBudget({ onDemand }: Pool, stocks: readonly Stock[]): (stock: Stock) => boolean {
  const staying = new Map(
    stocks.map((stock) => {
      const { group, size } = stock;
      const leaving = group.nodes.filter((node) => hasTaint(node, IDLE_TAINT) && isMember(machineOf(group, node)));
      return [stock, size - leaving.length];
    }),
  );
  return (stock) => {
    const inGroup = staying.get(stock) ?? 0;
    const inPool = [...staying.values()].reduce((sum, size) => sum + size, 0);
    const mayShrink = stock.isSizable && inGroup > stock.group.min && inPool > (onDemand?.min ?? 0);
    if (mayShrink) staying.set(stock, inGroup - 1);
    return mayShrink;
  };
}

export function planHandover(
  pool: Pool,
  stocks: readonly Stock[],
  grants: readonly Grant[],
  quietPeriod: number,
  now: number,
): Handover {
  const owners = new Map(grants.map(({ workload }) => [workload.id, workload]));
  const wantedBy = new Map(
    grants.flatMap(({ workload, needed, taken }) => [...needed, ...taken].map((room) => [room, workload])),
  );
  const handed = new Set(grants.flatMap((grant) => claimable(grant, quietPeriod, now)));
  const mayShrink = shrinkBudget(pool, stocks);
  const tagKeys = pool.claims?.tagKeys ?? [];

  function changeHands(room: LiveRoom): Step {
    const { target, owner } = room.live;
    const next = wantedBy.get(room);
    if (!isExclusive(pool)) return { target };
    if (owner === undefined) {
      if (next && handed.has(room)) return { target: claimed(target, next, now), keeper: next };
      return { target, dueAt: next && quietUntil(target, quietPeriod, now) };
    }
    const keeper = owners.get(owner);
    const stays = room.pods.length > 0 || (next ? next === keeper : isWithinTimeout(room, keeper, now));
    if (!stays) return { target: freed(target, now) };
    return { target: keeper ? withLabels(target, keeper.labels) : target, keeper };
  }

  function moveIdleness(room: LiveRoom, stock: Stock, { target, keeper }: Step): Step {
    const { isIdle, owner } = room.live;
    const isNeeded = room.pods.length > 0 || wantedBy.has(room);
    if (isIdle) return { target: isNeeded ? released(target, now) : target };
    if (isNeeded || !pool.onDemand || keptFromIdling(target.node)) return { target };
    const timeout = owners.get(owner)?.idleTimeout ?? pool.onDemand.idleTimeout;
    const idleAt = (target.record.emptySince ?? now) + timeout;
    // The schedule is soon enough for all but the shortest timeouts.
    if (keeper || now < idleAt) return { target, dueAt: timeout < MINUTE ? idleAt : undefined };
    return { target: mayShrink(stock) ? idled(target, timeout) : target };
  }

  function tagged({ live, pods }: LiveRoom, target: NodeTarget, keeper: Workload | undefined): NodeTarget {
    // The pods of a deleted claim run on under its tags.
    const isOrphan = live.owner !== undefined && !keeper && pods.length > 0;
    return isOrphan ? target : withTags(target, keeper?.tags ?? {}, tagKeys);
  }

  // The least preferred group shrinks first.
  const steps = stocks.toReversed().flatMap((stock) =>
    stock.live.map((room) => {
      const held = changeHands(room);
      const { target, dueAt } = moveIdleness(room, stock, held);
      return { target: tagged(room, target, held.keeper), dueAt: held.dueAt ?? dueAt };
    }),
  );
  // Such a node would count against its claim's limits for as long as it stays.
  const dropped = stocks
    .flatMap(({ unusable }) => unusable.filter((target) => pool.claims && ownerOf(target)))
    .map((target) => withTags(freed(target, now), {}, tagKeys));
  const begun = grants.filter(
    ({ workload: { held, start }, taken }) => held < start && (held > 0 || taken.some((room) => handed.has(room))),
  );
  return {
    targets: new Map([...steps.map(({ target }) => target), ...dropped].map((target) => [target.node.name, target])),
    starting: begun.flatMap(({ workload }) => workload.id ?? []),
    dueAt: steps.flatMap(({ dueAt }) => (dueAt !== undefined && dueAt > now ? dueAt : [])),
  };
}
