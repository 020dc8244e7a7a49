import { createHash } from 'node:crypto';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1.js';
import { timeOf } from '../../../shared/basics/time.js';
import type { Pool } from '../../../shared/config/schema.js';
import type { Taint } from '../../../shared/kube/node.js';
import { viewPod } from '../../../shared/kube/pod.js';
import { tolerates } from '../../../shared/kube/selectors.js';
import { HOSTNAME_LABEL } from '../../../shared/names/keys.js';
import { exclusiveOwner, namesPool, namespaceOf } from '../../../shared/pods/asking.js';
import { requestsOf } from '../model/resources.js';
import type { BoundPod, Footprint } from '../model/snapshot.js';

export const volumeClaimsOf = (spec: PodSpec | undefined): string[] =>
  spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];

function hostPortsOf(spec: PodSpec | undefined): string[] {
  const sidecars = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  return [...sidecars, ...(spec?.containers ?? [])]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, protocol = 'TCP' }) => (hostPort ? `${hostPort}/${protocol}` : []));
}

export function footprintOf(pod: Pod, pool: Pool | undefined): Footprint {
  const { spec, metadata } = pod;
  const antiAffinity = spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const needs = {
    namespace: namespaceOf(pod),
    requests: requestsOf(spec),
    hostPorts: hostPortsOf(spec),
    owner: pool && exclusiveOwner(pod, pool),
  };
  const { nodeSelector, affinity, tolerations, priority, topologySpreadConstraints, resourceClaims } = spec ?? {};
  const constraints = [nodeSelector, affinity, tolerations, priority, topologySpreadConstraints, resourceClaims];
  const digest = createHash('sha256').update(JSON.stringify([needs, constraints, volumeClaimsOf(spec)]));
  return {
    ...needs,
    labels: metadata?.labels ?? {},
    avoids: antiAffinity.filter(({ topologyKey, labelSelector }) => topologyKey === HOSTNAME_LABEL && labelSelector),
    schedulingHash: digest.digest('hex').slice(0, 16),
  };
}

/** The first toleration that matches a NoExecute taint decides how long the pod may stay. */
function staysUnder({ spec }: Pod, taint: Taint): boolean {
  const first = spec?.tolerations?.find((toleration) => tolerates([toleration], taint));
  return taint.effect !== 'NoExecute' || (first !== undefined && first.tolerationSeconds === undefined);
}

export function viewBoundPod(pod: Pod, pool: Pool | undefined): BoundPod {
  const ends = pod.status?.containerStatuses?.map(({ state }) => timeOf(state?.terminated?.finishedAt) ?? 0) ?? [];
  return {
    ...viewPod(pod),
    ...footprintOf(pod, pool),
    endedAt: Math.max(0, ...ends),
    asksForPool: namesPool(pod),
    toleratesNoExecute: pool?.taints.every((taint) => staysUnder(pod, taint)) ?? true,
  };
}
