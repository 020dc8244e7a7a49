// The first round: each requester's waiting pods are packed onto the nodes that it already has.

import type { Requester } from '../demand/requesters.js';
import { Bin, type Demand, type ExistingNode, type NodeCandidate } from '../fit/fit.js';
import type { WaitingPod } from '../model/snapshot.js';

/** Some pods of a batch. */
export interface PodSubset {
  demand: Demand;
  pods: readonly WaitingPod[];
}

export interface Placement extends PodSubset {
  node: NodeCandidate;
}

/** Puts pods into the first bins that take them, and then into as many more as `another` gives. */
export function pack(
  { demand, pods }: PodSubset,
  bins: readonly Bin[],
  another: () => Bin | undefined = () => undefined,
) {
  const placed: Placement[] = [];
  let done = 0;
  for (let index = 0; done < pods.length; index++) {
    const bin = bins[index] ?? another();
    if (!bin) break;
    const added = bin.add(demand, pods.length - done);
    if (added > 0) placed.push({ demand, node: bin.node, pods: pods.slice(done, done + added) });
    done += added;
  }
  return { placed, left: done < pods.length ? [{ demand, pods: pods.slice(done) }] : [] };
}

export interface OwnPlacement {
  requester: Requester;
  placed: Placement[];
  left: PodSubset[];
  /** The requester's nodes that it needs, however long they have been empty. */
  needed: NodeCandidate[];
  /** The requester's empty nodes that another requester may take. */
  spare: ExistingNode[];
}

/** Whether an empty node is still within its owner's idle timeout. */
export const isWithinTimeout = ({ live }: ExistingNode, requester: Requester | undefined, now: number): boolean =>
  requester?.idleTimeout !== undefined && now - (live.target.record.emptySince ?? now) < requester.idleTimeout;

export function placeOnOwnNodes(requester: Requester, now: number): OwnPlacement {
  const { ownNodes, demands, isRunning, awaitsFirstPod, startsNow, toStartWith, min } = requester;
  const bins = ownNodes.map((node) => new Bin(node));
  const packed = demands.map((demand) => pack({ demand, pods: demand.pods }, bins));
  const placed = packed.flatMap((each) => each.placed);
  const filled = new Set<NodeCandidate>([
    ...ownNodes.filter(({ live }) => live.isBusy),
    ...placed.map(({ node }) => node),
  ]);
  const empty = ownNodes.filter((node) => !filled.has(node));

  const least = Math.max(startsNow ? toStartWith : 0, filled.size > 0 ? min : 0);
  const pinned = empty.slice(0, Math.max(0, least - filled.size));
  // A claim whose pods have all ended keeps its nodes only until another needs them.
  const isActive = isRunning || awaitsFirstPod || startsNow || demands.length > 0;
  return {
    requester,
    placed,
    left: packed.flatMap(({ left }) => left),
    needed: [...filled, ...pinned],
    spare: empty.slice(pinned.length).filter((node) => !(isActive && isWithinTimeout(node, requester, now))),
  };
}
