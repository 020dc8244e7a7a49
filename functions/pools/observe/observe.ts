import pMap from 'p-map';
import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { byText } from '../../../shared/basics/text.js';
import { listClaims } from '../../../shared/claims/claim.js';
import { hasClaims, policyOf, poolOf, rulesOf } from '../../../shared/config/policy.js';
import { servesQueue } from '../../../shared/config/pool-shape.js';
import { listDaemonSets, listNodes, podsOn } from '../../../shared/kube/api.js';
import { type NodeView, otherManager } from '../../../shared/kube/node.js';
import { type Group, groupFinder, machineOf, membersOf } from '../../../shared/machines/group.js';
import { isLeaving } from '../../../shared/machines/machine.js';
import { shiftedZones } from '../../../shared/machines/zones.js';
import { POOL_ANNOTATION } from '../../../shared/names/keys.js';
import { noteReadBack, type ReadBacks } from '../../../shared/run/read-backs.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { type PoolsLedger, poolAnnotation } from '../../../shared/state/pools.js';
import { peek } from '../../../shared/state/stored.js';
import { lacksTaint } from '../model/difference.js';
import type { BoundPod, ClaimList, GroupView, PoolsSnapshot } from '../model/snapshot.js';
import { lacksNoExecute, launchTaints, wantedBy } from '../shape/shape.js';
import { viewBoundPod } from './footprint.js';
import { readUnbound } from './queue.js';
import { withVolumes } from './volumes.js';

/** With only pod rules the function may read no more than pods. */
const NOTHING: Omit<PoolsSnapshot, 'now' | 'ledger' | 'readBacks'> = {
  versions: { nodes: '', pods: '' },
  groups: [],
  otherNodes: [],
  shiftedZones: [],
  queue: [],
  joins: [],
  claimList: { known: true, claims: [] },
  daemonSets: [],
};

async function readPods({ kube }: Runtime, group: GroupView): Promise<GroupView['pods']> {
  const { pool, nodes } = group;
  const wanted = wantedBy(group);
  const watched = nodes.filter((node) => (pool && servesQueue(pool)) || lacksNoExecute(node, wanted));
  const read = async ({ name }: NodeView): Promise<[string, BoundPod[]]> => [
    name,
    await podsOn(kube, name, (pod) => viewBoundPod(pod, pool)),
  ];
  return new Map(await pMap(watched, read, { concurrency: 8 }));
}

async function readGroup(
  runtime: Runtime,
  bare: Group,
  nodes: NodeView[],
  ledger: PoolsLedger,
  errors: unknown[],
): Promise<GroupView> {
  const { config, nodegroups, autoScaling } = runtime;
  let group: GroupView = { ...bare, pool: poolOf(config, bare), nodes, pods: new Map() };
  const hadPool = lookUp(ledger.groups, bare.id) || nodes.some(({ annotations }) => POOL_ANNOTATION in annotations);
  if (!hadPool && !group.pool && rulesOf(config, bare).known) return group;
  try {
    const described = await nodegroups.describe(bare);
    group = { ...group, ...described, pool: poolOf(config, described) };
    const isShort = group.pool?.onDemand && membersOf(bare).length < bare.desired;
    const launchFailure = isShort && !bare.weighted ? await autoScaling.launchFailure(bare) : undefined;
    const { evictLast } = policyOf(config, group.pool);
    return { ...group, pods: await readPods(runtime, group), launchFailure, evictLast };
  } catch (error) {
    errors.push(error);
    return { ...group, readError: messageOf(error) };
  }
}

async function readClaims({ kube, config }: Runtime, errors: unknown[]): Promise<ClaimList> {
  try {
    const claims = hasClaims(config) ? await listClaims(kube) : [];
    return claims ? { known: true, claims } : { known: false, cause: 'the cluster lacks the definition of PoolClaim' };
  } catch (error) {
    errors.push(error);
    return { known: false, cause: messageOf(error) };
  }
}

const getsNewTaint = (group: GroupView): boolean =>
  wantedBy(group).taints.some(
    (taint) => lacksTaint(launchTaints(group), taint) || group.nodes.some((node) => lacksTaint(node.taints, taint)),
  );

export async function observePools(
  runtime: Runtime,
  ledger: PoolsLedger,
  errors: unknown[],
  readBacks: ReadBacks = new Map(),
): Promise<PoolsSnapshot> {
  const { kube, clock, config, autoScaling } = runtime;
  const now = clock.now();
  if (config.pools.length === 0) return { ...NOTHING, now, ledger, readBacks };
  const [unbound, { items: nodes, resourceVersion }, bare, claimList] = await Promise.all([
    readUnbound(kube, config.pools),
    listNodes(kube),
    autoScaling.clusterGroups(),
    readClaims(runtime, errors),
  ]);
  for (const node of nodes) noteReadBack(readBacks, node.uid, [peek(poolAnnotation, node)?.quietSince], clock.now());
  const groupOf = groupFinder(bare);
  const byGroup = groupBy(nodes, (node) => (otherManager(node) ? undefined : groupOf(node)));
  const staying = (group: Group): NodeView[] =>
    byGroup.get(group)?.filter((node) => !isLeaving(machineOf(group, node))) ?? [];
  const inOrder = bare.toSorted((a, b) => byText(a.name, b.name));
  const groups = await pMap(inOrder, (group) => readGroup(runtime, group, staying(group), ledger, errors), {
    concurrency: 4,
  });

  // A pod that was bound between the two reads must not count twice.
  const bound = new Set(groups.flatMap(({ pods }) => [...pods.values()].flat().map(({ uid }) => uid)));
  const waiting = unbound.queue
    .map((batch) => ({ ...batch, pods: batch.pods.filter(({ uid }) => !bound.has(uid)) }))
    .filter(({ pods }) => pods.length > 0);
  // Without its volumes a pod is still served, and the scheduler corrects a wrong guess.
  const queue = await withVolumes(kube, waiting, config.pools).catch((error: unknown) => {
    errors.push(error);
    return waiting;
  });
  return {
    now,
    ledger,
    readBacks,
    versions: { nodes: resourceVersion, pods: unbound.resourceVersion },
    groups,
    otherNodes: byGroup.get(undefined)?.filter(otherManager) ?? [],
    shiftedZones: shiftedZones(nodes),
    queue,
    joins: unbound.joins,
    claimList,
    daemonSets: groups.some(getsNewTaint) ? await listDaemonSets(kube) : [],
  };
}
