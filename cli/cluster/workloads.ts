// Workloads from whole lists of objects: those of a dump, or of a cluster.
import { groupBy } from '../../shared/basics/collections.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { type PodView, WORKLOAD_KINDS, type WorkloadRef } from '../../shared/kube/pod.js';
import type { WorkloadObject, WorkloadView } from '../../shared/kube/workload.js';
import { deploymentOwning, viewWorkload, workloadName } from '../../shared/kube/workload.js';

export interface ListedWorkload {
  ref: WorkloadRef;
  object: WorkloadObject;
}

export function listedWorkload(kind: WorkloadRef['kind'], object: WorkloadObject): ListedWorkload {
  const { namespace, name } = object.metadata ?? {};
  return { ref: { kind, namespace: namespace ?? 'default', name: name ?? '' }, object };
}

export async function listWorkloads(kube: KubeClient): Promise<ListedWorkload[]> {
  const lists = WORKLOAD_KINDS.map((kind) =>
    kube.list(`/apis/apps/v1/${kind.toLowerCase()}s`, {}, (object: WorkloadObject) => listedWorkload(kind, object)),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}

/** By `workloadName`, so a Deployment is also under its ReplicaSets. A ReplicaSet whose Deployment is not listed is left out. */
export function viewWorkloads(listed: readonly ListedWorkload[], pods: readonly PodView[]): Map<string, WorkloadView> {
  const owners = new Map(
    listed.map(({ ref, object }) => [workloadName(ref), workloadName(deploymentOwning(ref, object) ?? ref)]),
  );
  const podsByOwner = groupBy(pods, ({ service }) => service && owners.get(workloadName(service)));
  const views = new Map<string, WorkloadView>();
  for (const { ref, object } of listed) {
    const name = workloadName(ref);
    if (owners.get(name) === name) views.set(name, viewWorkload(ref, object, podsByOwner.get(name) ?? []));
  }
  for (const [name, owner] of owners) {
    const view = views.get(owner);
    if (view) views.set(name, view);
  }
  return views;
}
