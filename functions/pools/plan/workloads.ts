// A workload is whoever gets nodes. It comes from a PoolClaim or from the label that `exclusiveBy` names; in any
// other pool, all pods are one workload.
import { groupBy, type StringMap } from '../../../shared/basics/collections.js';
import { parseDuration } from '../../../shared/basics/time.js';
import type { Claim, ClaimSpec } from '../../../shared/claims/claim.js';
import { maxOf } from '../../../shared/claims/refusals.js';
import type { Pool } from '../../../shared/config/schema.js';
import { MAX_LABEL_VALUE } from '../../../shared/kube/names.js';
import { CLAIM_LABEL } from '../../../shared/names/keys.js';
import type { Owner } from '../../../shared/pods/asking.js';
import type { Batch } from '../snapshot.js';
import type { Demand, LiveRoom } from './fit.js';
import { ownerOf } from './rooms.js';
import type { Stock } from './stock.js';

export interface Workload {
  /** The value of its nodes' taint. Undefined in a pool whose nodes are shared. */
  id?: string;
  /** For sentences. */
  title: string;
  claim?: Claim;
  /** Most urgent first. */
  demands: Demand[];
  rooms: LiveRoom[];
  /** How many nodes have its taint, also those that take no more pods. */
  held: number;
  /** A pod of it runs. */
  isRunning: boolean;
  labels: StringMap;
  tags: StringMap;
  instanceTypes: string[];
  /** The nodes that it must have together before it gets any. Zero once it has started. */
  start: number;
  /** It wants those nodes even with no pod. */
  startsNow: boolean;
  /** Its nodes were started ahead of its pods, and none has come yet. */
  isReserved: boolean;
  min: number;
  max: number;
  /** How long it keeps an empty node. Undefined: not at all. */
  idleTimeout?: number;
  /** After a failed start it waits a while, and takes only nodes that are there. */
  resting?: boolean;
}

const oldest = ({ pods }: Batch): number => pods[0]?.createdAt ?? 0;

const byUrgency = (a: Batch, b: Batch): number => b.priority - a.priority || oldest(a) - oldest(b);

/** By priority, then by age. A claim with no pod counts from when it was made. */
export function inServingOrder(workloads: readonly Workload[]): Workload[] {
  const priority = ({ demands }: Workload): number => demands[0]?.priority ?? 0;
  const since = ({ demands, claim }: Workload): number =>
    demands.length > 0
      ? demands.reduce((first, demand) => Math.min(first, oldest(demand)), Number.POSITIVE_INFINITY)
      : (claim?.createdAt ?? 0);
  return workloads.toSorted((a, b) => priority(b) - priority(a) || since(a) - since(b));
}

/** Gives a function that makes a workload with no terms of its own. */
function workloadMaker(stocks: readonly Stock[]) {
  const rooms = groupBy(
    stocks.flatMap(({ live }) => live),
    ({ live }) => live.owner,
  );
  const nodes = groupBy(
    stocks.flatMap(({ group }) => group.nodes),
    ownerOf,
  );
  return (id: string | undefined, title: string, labels: StringMap, batches: readonly Batch[] = []): Workload => ({
    id,
    title,
    demands: batches.toSorted(byUrgency).map((batch) => ({ ...batch, workloadLabels: labels })),
    rooms: rooms.get(id) ?? [],
    held: nodes.get(id)?.length ?? 0,
    isRunning: rooms.get(id)?.some(({ pods }) => pods.length > 0) ?? false,
    labels,
    tags: {},
    instanceTypes: [],
    start: 0,
    startsNow: false,
    isReserved: false,
    min: 0,
    max: Number.POSITIVE_INFINITY,
  });
}

function onTermsOf(claim: Claim, spec: ClaimSpec, workload: Workload, pool: Pool, wasStarting: boolean): Workload {
  const { demands, isRunning, rooms } = workload;
  const startsNow = spec.start === 'Now' && claim.status?.startedGeneration !== claim.generation;
  const isStarting = startsNow || wasStarting || (demands.length > 0 && !isRunning);
  return {
    ...workload,
    claim,
    tags: spec.tags,
    instanceTypes: spec.instanceTypes,
    start: isStarting ? spec.count : 0,
    startsNow,
    isReserved: spec.start === 'Now' && !rooms.some(({ live }) => live.target.record.used),
    min: spec.min,
    max: maxOf(spec),
    idleTimeout: spec.idleTimeout === undefined ? pool.onDemand?.idleTimeout : parseDuration(spec.idleTimeout),
  };
}

const labelsOf = ({ name }: Owner): StringMap =>
  name && name.length <= MAX_LABEL_VALUE ? { [CLAIM_LABEL]: name } : {};

/** The workloads of one pool. `starting` are the claims that the last plan began to give their first nodes. */
export function workloadsOf(
  pool: Pool,
  stocks: readonly Stock[],
  queue: readonly Batch[],
  claims: readonly Claim[],
  starting: readonly string[],
): Workload[] {
  const make = workloadMaker(stocks);
  if (pool.claims) {
    const batches = groupBy(queue, ({ claim }) => claim);
    return claims.flatMap((claim) => {
      const { id, spec } = claim;
      const workload = make(id, `claim ${id}`, { ...spec?.labels, [CLAIM_LABEL]: id }, batches.get(id));
      return spec ? onTermsOf(claim, spec, workload, pool, starting.includes(id)) : [];
    });
  }
  if (pool.exclusiveBy) {
    const batches = groupBy(queue, ({ owner }) => owner?.id);
    const pods = [...stocks.flatMap(({ live }) => live.flatMap((room) => room.pods)), ...queue];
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
  return [{ ...shared, rooms: shared.rooms.filter(({ live, pods }) => !live.isIdle || pods.length > 0) }];
}
