import type { Pod } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../../shared/basics/collections.js';
import { formatTaint, repelsPods, type Taint } from '../../../shared/kube/node.js';
import { acceptsNode, selects, tolerates } from '../../../shared/kube/selectors.js';
import { ZONE_LABEL } from '../../../shared/names/keys.js';
import type { Tenant } from '../snapshot.js';
import { lacked, minus, type Resources } from './resources.js';

/** An unschedulable pod, with the tolerations that joining gives it. */
export interface Demand {
  pod: Pod;
  tenant: Tenant;
  workload?: string;
}

/** Room on a node that exists, is booting or could be launched. */
export interface Bin {
  name?: string;
  labels: StringMap;
  /** The zones that it may turn out to be in, if it does not exist yet. */
  zones?: string[];
  taints: Taint[];
  /** Undefined until a node of the group has been seen. */
  free?: Resources;
  tenants: Tenant[];
  /** In an exclusive pool: whose it is, or will be. */
  workload?: string;
  /** Whether this plan has put a waiting pod here. */
  wanted: boolean;
}

const avoids = (pod: Tenant, other: Tenant): boolean =>
  pod.avoids.some(
    ({ labelSelector, namespaces, namespaceSelector }) =>
      (namespaceSelector || (namespaces?.length ? namespaces : [pod.namespace]).includes(other.namespace)) &&
      selects(labelSelector, other.labels),
  );

const clash = (a: Tenant, b: Tenant): boolean =>
  a.hostPorts.some((port) => b.hostPorts.includes(port)) || avoids(a, b) || avoids(b, a);

/** Why the pod cannot go into the bin, or undefined if it can. */
export function obstacle({ pod, tenant }: Demand, bin: Bin): string | undefined {
  const lack = bin.free && lacked(tenant.requests, bin.free);
  if (lack) return `it asks for more ${lack} than a node has free`;
  const taint = bin.taints.find((each) => repelsPods(each) && !tolerates(pod.spec?.tolerations, each));
  if (taint) return `it does not tolerate ${formatTaint(taint)}`;
  if (!bin.free) return undefined;
  const labelSets = bin.zones?.length ? bin.zones.map((zone) => ({ ...bin.labels, [ZONE_LABEL]: zone })) : [bin.labels];
  if (!labelSets.some((labels) => acceptsNode(pod.spec ?? {}, labels, bin.name)))
    return 'its node selector or affinity rules the nodes out';
  return bin.tenants.some((other) => clash(tenant, other)) ? 'it clashes with a pod on the node' : undefined;
}

/** Puts the pod into the first bin that takes it, and gives that bin. */
export function place(demand: Demand, bins: readonly Bin[]): Bin | undefined {
  const bin = bins.find(
    (each) =>
      (!each.free || each.workload === undefined || each.workload === demand.workload) && !obstacle(demand, each),
  );
  if (!bin) return undefined;
  bin.free &&= minus(bin.free, demand.tenant.requests);
  bin.tenants.push(demand.tenant);
  bin.workload ??= demand.workload;
  bin.wanted = true;
  return bin;
}
