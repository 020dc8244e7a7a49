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
import { type PoolsSnapshot, type Site, viewTenant } from './snapshot.js';

async function readPending({ kube, config }: Runtime): Promise<Pod[]> {
  const keep = (pod: Pod): Pod[] => (!pod.spec?.nodeName && askedPool(pod, config.pools) ? [pod] : []);
  return (await kube.list(podsPath(), { fieldSelector: 'spec.nodeName=,status.phase=Pending' }, keep)).items.flat();
}

async function readSite(runtime: Runtime, bare: Group, nodes: NodeView[], errors: unknown[]): Promise<Site> {
  const { kube, config, nodegroups, autoScaling } = runtime;
  const site: Site = { group: bare, pool: poolOf(config, bare), nodes, tenants: new Map() };
  try {
    site.group = await nodegroups.describe(bare);
    site.pool = poolOf(config, site.group);
    const { onDemand, exclusiveBy } = site.pool ?? {};
    const wanted = wantedBy(site);
    const watched = nodes.filter((node) => onDemand || exclusiveBy || lacksNoExecute(node, wanted));
    await pMap(watched, async ({ name }) => site.tenants.set(name, await podsOn(kube, name, viewTenant)), {
      concurrency: 8,
    });
    const isShort = [...bare.machines.values()].filter(isMember).length < bare.desired;
    if (onDemand && isShort) site.launchFailure = await autoScaling.launchFailure(bare);
  } catch (error) {
    errors.push(error);
    site.readError = messageOf(error);
  }
  return site;
}

const getsNewTaint = (site: Site): boolean =>
  wantedBy(site).taints.some(
    (taint) => lacksTaint(launchTaints(site), taint) || site.nodes.some((node) => lacksTaint(node.taints, taint)),
  );

export async function observePools(runtime: Runtime, ledger: PoolsLedger, errors: unknown[]): Promise<PoolsSnapshot> {
  const { kube, clock, config, autoScaling } = runtime;
  const now = clock.now();
  if (config.pools.length === 0)
    return { now, ledger, resourceVersion: '', sites: [], otherNodes: [], pending: [], daemonSets: [] };

  const [unbound, { items: nodes, resourceVersion }, groups] = await Promise.all([
    readPending(runtime),
    listNodes(kube),
    autoScaling.clusterGroups(),
  ]);
  const groupOf = groupFinder(groups);
  const byGroup = groupBy(nodes, (node) => (otherManager(node) ? undefined : groupOf(node)));
  const staying = (group: Group): NodeView[] =>
    byGroup.get(group)?.filter((node) => !isLeaving(machineOf(group, node))) ?? [];
  const inOrder = groups.toSorted((a, b) => byText(a.name, b.name));
  const sites = await pMap(inOrder, (group) => readSite(runtime, group, staying(group), errors), { concurrency: 4 });

  // A pod that was bound between the two reads must not count twice.
  const bound = new Set(sites.flatMap(({ tenants }) => [...tenants.values()].flat().map(({ uid }) => uid)));
  const pending = unbound.filter(({ metadata }) => !bound.has(metadata?.uid ?? ''));
  const daemonSets = sites.some(getsNewTaint) ? await listDaemonSets(kube) : [];
  return {
    now,
    ledger,
    resourceVersion,
    sites,
    otherNodes: byGroup.get(undefined)?.filter(otherManager) ?? [],
    pending,
    daemonSets,
  };
}
