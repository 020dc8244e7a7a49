// A requester is whoever asks a pool for nodes: a PoolClaim, or the pods that share one value of the `exclusiveBy`
// label. In any other pool, all pods together are one requester.
import { groupBy, type StringMap } from '../../../shared/basics/collections.js';
import { parseDuration } from '../../../shared/basics/time.js';
import { type Claim, type ClaimSpec, changedAt } from '../../../shared/claims/claim.js';
import { maxOf } from '../../../shared/claims/refusals.js';
import { MAX_LABEL_VALUE } from '../../../shared/kube/names.js';
import { CLAIM_LABEL } from '../../../shared/names/keys.js';
import type { Owner } from '../../../shared/pods/asking.js';
import { ownerOf } from '../fit/candidates.js';
import type { Demand, ExistingNode } from '../fit/fit.js';
import { existingIn, type PoolContext } from '../fit/group-capacity.js';
import { type Batch, isBusy, type Requests } from '../model/snapshot.js';

export interface Requester {
  /** The value of its nodes' workload taint. Undefined in a pool whose nodes are shared. */
  id?: string;
  /** Its name in messages, such as `claim train.ml`. */
  title: string;
  claim?: Claim;
  /** Most urgent first. */
  demands: Demand[];
  ownNodes: ExistingNode[];
  /** How many nodes have its taint, also those that take no more pods. */
  held: number;
  /** The names of those that take no pods now: marked, cordoned or not Ready. */
  unavailable: string[];
  /** A pod keeps one of its nodes, available or not. */
  isRunning: boolean;
  labels: StringMap;
  tags: StringMap;
  instanceTypes: string[];
  /** How many nodes it must get at once, or else none: a claim's `count`. Zero once it has started. */
  toStartWith: number;
  /** It wants the nodes to start with even with no pod. */
  startsNow: boolean;
  /** `start: Now` launched its nodes, and no pod has used them yet. */
  awaitsFirstPod: boolean;
  min: number;
  max: number;
  /** How long it keeps an empty node. If undefined, it gives the node up at once. */
  idleTimeout?: number;
  /** When its claim was made or last edited. */
  changedAt: number;
  /** After a failed start it waits a while, and takes only nodes that are there. */
  isBackingOff?: boolean;
}

const oldest = ({ pods }: Batch): number => pods[0]?.createdAt ?? 0;

const byUrgency = (a: Batch, b: Batch): number => b.priority - a.priority || oldest(a) - oldest(b);

/** From its oldest waiting pod, but never from before its claim was as it is now. */
export function waitingSince({ demands, changedAt }: Requester): number {
  const oldestPod = demands.reduce((first, demand) => Math.min(first, oldest(demand)), Number.POSITIVE_INFINITY);
  return Math.max(changedAt, demands.length > 0 ? oldestPod : 0);
}

export function inServingOrder(requesters: readonly Requester[]): Requester[] {
  const priority = ({ demands }: Requester): number => demands[0]?.priority ?? 0;
  return requesters.toSorted((a, b) => priority(b) - priority(a) || waitingSince(a) - waitingSince(b));
}

/** Gives a function that makes a requester with no count, limit or timeout. A claim's spec adds those. */
function requesterMaker(context: PoolContext) {
  const existing = groupBy(existingIn(context), ({ live }) => live.owner);
  const allNodes = context.capacities.flatMap(({ group }) => group.nodes.map((node) => ({ group, node })));
  const nodes = groupBy(allNodes, ({ node }) => ownerOf(node));
  const available = new Set(existingIn(context).map(({ live }) => live.target.node));
  return (id: string | undefined, title: string, labels: StringMap, batches: readonly Batch[] = []): Requester => ({
    id,
    title,
    demands: batches.toSorted(byUrgency).map((batch) => ({ ...batch, workloadLabels: labels })),
    ownNodes: existing.get(id) ?? [],
    held: nodes.get(id)?.length ?? 0,
    unavailable: nodes.get(id)?.flatMap(({ node }) => (node.ready && available.has(node) ? [] : node.name)) ?? [],
    isRunning: nodes.get(id)?.some(({ group, node }) => isBusy(group, node, context.now)) ?? false,
    changedAt: 0,
    labels,
    tags: {},
    instanceTypes: [],
    toStartWith: 0,
    startsNow: false,
    awaitsFirstPod: false,
    min: 0,
    max: Number.POSITIVE_INFINITY,
  });
}

function withClaimSpec(requester: Requester, claim: Claim, spec: ClaimSpec, wasStarting: boolean): Requester {
  const { demands, isRunning, ownNodes } = requester;
  const startsNow = spec.start === 'Now' && claim.status?.startedGeneration !== claim.generation;
  const isStarting = startsNow || wasStarting || (demands.length > 0 && !isRunning);
  return {
    ...requester,
    claim,
    tags: spec.tags,
    instanceTypes: spec.instanceTypes,
    toStartWith: isStarting ? spec.count : 0,
    startsNow,
    awaitsFirstPod: spec.start === 'Now' && !ownNodes.some(({ live }) => live.target.record.used),
    min: spec.min,
    max: maxOf(spec),
  };
}

const labelsOf = ({ name }: Owner): StringMap =>
  name && name.length <= MAX_LABEL_VALUE ? { [CLAIM_LABEL]: name } : {};

/** The requesters of one pool. `starting` are the claims that the last plan began to give their first nodes. */
export function requestersOf(context: PoolContext, { queue, claims }: Requests, starting: string[]): Requester[] {
  const { pool } = context;
  const make = requesterMaker(context);
  if (pool.claims) {
    const batches = groupBy(queue, ({ claim }) => claim);
    return claims.flatMap((claim) => {
      const { id, spec } = claim;
      const requester = make(id, `claim ${id}`, { ...spec?.labels, [CLAIM_LABEL]: id }, batches.get(id));
      if (!spec) return [];
      const usualTimeout = Math.min(
        pool.onDemand?.idleTimeout ?? 0,
        pool.claims?.maxIdleTimeout ?? Number.POSITIVE_INFINITY,
      );
      return {
        ...withClaimSpec(requester, claim, spec, starting.includes(id)),
        changedAt: changedAt(claim, context.now),
        idleTimeout: spec.idleTimeout === undefined ? usualTimeout : parseDuration(spec.idleTimeout),
      };
    });
  }
  if (pool.exclusiveBy) {
    const batches = groupBy(queue, ({ owner }) => owner?.id);
    const pods = [...existingIn(context).flatMap(({ pods }) => pods), ...queue];
    const owners = groupBy(
      pods.flatMap(({ owner }) => owner ?? []),
      ({ id }) => id,
    );
    return [...owners].map(([id, sightings]) => {
      const owner = sightings.find(({ name }) => name) ?? { id };
      return make(id, `workload ${owner.name ?? id}`, labelsOf(owner), batches.get(id));
    });
  }
  const shared = make(undefined, `pool ${pool.name}`, {}, queue);
  // An idle node is taken back only when the others are full.
  return [{ ...shared, ownNodes: shared.ownNodes.filter(({ live }) => !live.isIdle || live.isBusy) }];
}
