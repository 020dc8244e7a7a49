// Turns the grants into the next step of each node.
import { MINUTE } from '../../../shared/basics/time.js';
import { isExclusive } from '../../../shared/config/pool-shape.js';
import { hasTaint, keptFromIdling } from '../../../shared/kube/node.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { Grant } from '../allocate/allocate.js';
import { isWithinTimeout } from '../allocate/own-nodes.js';
import type { Requester } from '../demand/requesters.js';
import { ownerOf } from '../fit/candidates.js';
import { type ExistingNode, isUnsized, type NodeCandidate } from '../fit/fit.js';
import type { GroupCapacity, PoolContext } from '../fit/group-capacity.js';
import { withOwnerLabels, withTags } from '../model/owner-labels.js';
import type { NodeTarget } from '../model/plan-parts.js';
import { claimed, freed, idled, type QuietUntil, released } from './node-steps.js';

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
  /** The node's owner after the step. */
  nextOwner?: Requester;
  dueAt?: number;
}

/** The nodes of a grant that can be tainted for the requester now: all that it must start with, or none. */
function claimableNow({ requester, taken, placed }: Grant, quietUntil: QuietUntil, now: number): NodeCandidate[] {
  const isFree = ({ live }: NodeCandidate): boolean =>
    live !== undefined && live.owner === undefined && now >= quietUntil(live.target);
  // Until a node shows its size, nobody knows whether the requester can have all that it needs.
  const unsized = new Set(
    placed.filter(({ demand, node }) => !requester.claim && isUnsized(demand, node)).map(({ node }) => node),
  );
  const ready = taken.filter((node) => isFree(node) && node.live?.target.node.ready && !unsized.has(node));
  return requester.held + ready.length >= requester.toStartWith ? ready : [];
}

/** Gives a function that says whether a group may lose one more node, and counts it if so. */
function shrinkBudget({ pool, capacities }: PoolContext): (capacity: GroupCapacity) => boolean {
  const staying = new Map(
    capacities.map((capacity) => {
      const { group, size } = capacity;
      const leaving = group.nodes.filter((node) => hasTaint(node, IDLE_TAINT) && isMember(machineOf(group, node)));
      return [capacity, size - leaving.length];
    }),
  );
  return (capacity) => {
    const inGroup = staying.get(capacity) ?? 0;
    const inPool = [...staying.values()].reduce((sum, size) => sum + size, 0);
    const mayShrink = capacity.isSizable && inGroup > capacity.group.min && inPool > (pool.onDemand?.min ?? 0);
    if (mayShrink) staying.set(capacity, inGroup - 1);
    return mayShrink;
  };
}

export function planHandover(context: PoolContext, grants: readonly Grant[], quietUntil: QuietUntil): Handover {
  const { pool, capacities, now } = context;
  const owners = new Map(grants.map(({ requester }) => [requester.id, requester]));
  const wantedBy = new Map(
    grants.flatMap(({ requester, needed, taken }) => [...needed, ...taken].map((node) => [node, requester])),
  );
  const handed = new Set(grants.flatMap((grant) => claimableNow(grant, quietUntil, now)));
  const mayShrink = shrinkBudget(context);
  const tagKeys = pool.claims?.tagKeys ?? [];

  function staysWith(owner: Requester | undefined, node: ExistingNode): boolean {
    const next = wantedBy.get(node);
    return node.live.isBusy || (next ? next === owner : isWithinTimeout(node, owner, now));
  }

  // With no running pod, a claim keeps its whole count or nothing: the scheduler would start half a job on a part.
  const incomplete = new Set(
    grants.flatMap(({ requester, taken }) => {
      const { ownNodes, isRunning, toStartWith, claim } = requester;
      const kept = [
        ...ownNodes.filter((node) => staysWith(requester, node)),
        ...taken.filter((node) => handed.has(node)),
      ];
      return !isRunning && kept.length < (toStartWith || (claim?.spec?.count ?? 0)) ? requester : [];
    }),
  );

  function changeHands(node: ExistingNode): Step {
    const { target, owner } = node.live;
    const next = wantedBy.get(node);
    if (!isExclusive(pool)) return { target };
    if (owner === undefined) {
      if (next && handed.has(node)) return { target: claimed(target, next, now), nextOwner: next };
      return { target, dueAt: next && quietUntil(target) };
    }
    const nextOwner = owners.get(owner);
    if (!staysWith(nextOwner, node) || (nextOwner && incomplete.has(nextOwner))) {
      const timeout = nextOwner?.idleTimeout ?? Number.POSITIVE_INFINITY;
      return { target: freed(target, now, timeout < (pool.onDemand?.idleTimeout ?? 0) ? timeout : undefined) };
    }
    return { target: nextOwner ? withOwnerLabels(target, nextOwner.labels) : target, nextOwner };
  }

  function moveIdleness(node: ExistingNode, capacity: GroupCapacity, { target, nextOwner }: Step): Step {
    const { isIdle, owner } = node.live;
    const isNeeded = node.live.isBusy || wantedBy.has(node);
    if (isIdle) return { target: isNeeded ? released(target, now) : target };
    if (isNeeded || !pool.onDemand || keptFromIdling(target.node)) return { target };
    const timeout = owners.get(owner)?.idleTimeout ?? target.record.idleTimeout ?? pool.onDemand.idleTimeout;
    const idleAt = (target.record.emptySince ?? now) + timeout;
    // The schedule is soon enough for all but the shortest timeouts.
    if (nextOwner || now < idleAt) return { target, dueAt: timeout < MINUTE ? idleAt : undefined };
    return { target: mayShrink(capacity) ? idled(target, timeout) : target };
  }

  function tagged({ live }: ExistingNode, target: NodeTarget, nextOwner: Requester | undefined): NodeTarget {
    // The pods of a deleted claim run on under its tags.
    const isOrphan = live.owner !== undefined && !nextOwner && live.isBusy;
    return isOrphan ? target : withTags({ ...target, claim: nextOwner?.claim }, nextOwner?.tags ?? {}, tagKeys);
  }

  // The least preferred group shrinks first.
  const steps = capacities.toReversed().flatMap((capacity) =>
    capacity.existing.map((node) => {
      const held = changeHands(node);
      const { target, dueAt } = moveIdleness(node, capacity, held);
      return { target: tagged(node, target, held.nextOwner), dueAt: held.dueAt ?? dueAt };
    }),
  );
  // An empty node that takes no pods leaves its claim, or it would count against the claim's limits.
  const dropped = capacities
    .flatMap(({ unusable }) => unusable.filter((target) => pool.claims && ownerOf(target)))
    .map((target) => withTags(freed(target, now), {}, tagKeys));
  const begun = grants.filter(
    ({ requester: { held, toStartWith }, taken }) =>
      held < toStartWith && (held > 0 || taken.some((node) => handed.has(node))),
  );
  return {
    targets: new Map([...steps.map(({ target }) => target), ...dropped].map((target) => [target.node.name, target])),
    starting: begun.flatMap(({ requester }) => requester.id ?? []),
    dueAt: steps.flatMap(({ dueAt }) => (dueAt !== undefined && dueAt > now ? dueAt : [])),
  };
}
