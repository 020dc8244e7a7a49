import type { Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { groupBy } from '../../shared/basics/collections.js';
import { messageOf } from '../../shared/basics/errors.js';
import { byText } from '../../shared/basics/text.js';
import { poolOf } from '../../shared/config/policy.js';
import { listDaemonSets, listNodes, podsOn, podsPath } from '../../shared/kube/api.js';
import { type NodeView, otherManager } from '../../shared/kube/node.js';
import { type Group, groupFinder, machineOf } from '../../shared/machines/group.js';
import { isLeaving, isMember } from '../../shared/machines/machine.js';
import { askedPool } from '../../shared/pods/additions.js';
import type { Runtime } from '../../shared/run/runtime.js';
import type { PoolsLedger } from '../../shared/state/pools.js';
import { lacksTaint } from './plan/diff.js';
import { lacksNoExecute, launchTaints, wantedBy } from './plan/shape.js';
import { type GroupView, type PoolsSnapshot, sizePod } from './snapshot.js';

async function readPending({ kube, config }: Runtime): Promise<Pod[]> {
  const keep = (pod: Pod): Pod[] => (!pod.spec?.nodeName && askedPool(pod, config.pools) ? [pod] : []);
  return (await kube.list(podsPath(), { fieldSelector: 'spec.nodeName=,status.phase=Pending' }, keep)).items.flat();
}

async function readGroup(runtime: Runtime, bare: Group, nodes: NodeView[], errors: unknown[]): Promise<GroupView> {
  const { kube, config, nodegroups, autoScaling } = runtime;
  let group: GroupView = { ...bare, pool: poolOf(config, bare), nodes, pods: new Map() };
  try {
    const described = await nodegroups.describe(bare);
    group = { ...group, ...described, pool: poolOf(config, described) };
    const { onDemand, exclusiveBy } = group.pool ?? {};
    const wanted = wantedBy(group);
    const watched = nodes.filter((node) => onDemand || exclusiveBy || lacksNoExecute(node, wanted));
    await pMap(watched, async ({ name }) => group.pods.set(name, await podsOn(kube, name, sizePod)), {
      concurrency: 8,
    });
    const isShort = [...bare.machines.values()].filter(isMember).length < bare.desired;
    return onDemand && isShort ? { ...group, launchFailure: await autoScaling.launchFailure(bare) } : group;
  } catch (error) {
    errors.push(error);
    return { ...group, readError: messageOf(error) };
  }
}

const getsNewTaint = (group: GroupView): boolean =>
  wantedBy(group).taints.some(
    (taint) => lacksTaint(launchTaints(group), taint) || group.nodes.some((node) => lacksTaint(node.taints, taint)),
  );

export async function observePools(runtime: Runtime, ledger: PoolsLedger, errors: unknown[]): Promise<PoolsSnapshot> {
  const { kube, clock, config, autoScaling } = runtime;
  const now = clock.now();
  if (config.pools.length === 0)
    return { now, ledger, resourceVersion: '', groups: [], otherNodes: [], pending: [], daemonSets: [] };

  const [unbound, { items: nodes, resourceVersion }, bare] = await Promise.all([
    readPending(runtime),
    listNodes(kube),
    autoScaling.clusterGroups(),
  ]);
  const groupOf = groupFinder(bare);
  const byGroup = groupBy(nodes, (node) => (otherManager(node) ? undefined : groupOf(node)));
  const staying = (group: Group): NodeView[] =>
    byGroup.get(group)?.filter((node) => !isLeaving(machineOf(group, node))) ?? [];
  const inOrder = bare.toSorted((a, b) => byText(a.name, b.name));
  const groups = await pMap(inOrder, (group) => readGroup(runtime, group, staying(group), errors), { concurrency: 4 });

  // A pod that was bound between the two reads must not count twice.
  const bound = new Set(groups.flatMap(({ pods }) => [...pods.values()].flat().map(({ uid }) => uid)));
  const pending = unbound.filter(({ metadata }) => !bound.has(metadata?.uid ?? ''));
  const daemonSets = groups.some(getsNewTaint) ? await listDaemonSets(kube) : [];
  return {
    now,
    ledger,
    resourceVersion,
    groups,
    otherNodes: byGroup.get(undefined)?.filter(otherManager) ?? [],
    pending,
    daemonSets,
  };
}
