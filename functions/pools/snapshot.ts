import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { Pod, PodAffinityTerm } from 'kubernetes-types/core/v1.js';
import { timeOf } from '../../shared/basics/time.js';
import type { Pool } from '../../shared/config/schema.js';
import type { NodeView } from '../../shared/kube/node.js';
import { type PodView, viewPod } from '../../shared/kube/pod.js';
import type { Group } from '../../shared/machines/group.js';
import { HOSTNAME_LABEL } from '../../shared/names/keys.js';
import type { PoolsLedger } from '../../shared/state/pools.js';
import { type Resources, requestsOf } from './plan/resources.js';

/** A pod, with what it takes up on a node. */
export interface SizedPod extends PodView {
  requests: Resources;
  hostPorts: string[];
  /** Pods that it refuses to share a node with. */
  avoids: PodAffinityTerm[];
  endedAt: number;
}

export function sizePod(pod: Pod): SizedPod {
  const { spec, status } = pod;
  const ports = spec?.containers?.flatMap((container) => container.ports ?? []) ?? [];
  const antiAffinity = spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return {
    ...viewPod(pod),
    requests: requestsOf(spec),
    hostPorts: ports.flatMap(({ hostPort, protocol = 'TCP' }) => (hostPort ? `${hostPort}/${protocol}` : [])),
    avoids: antiAffinity.filter(({ topologyKey, labelSelector }) => topologyKey === HOSTNAME_LABEL && labelSelector),
    endedAt: Math.max(
      0,
      ...(status?.containerStatuses ?? []).map(({ state }) => timeOf(state?.terminated?.finishedAt) ?? 0),
    ),
  };
}

/** A group with its pool and its nodes. */
export interface GroupView extends Group {
  pool?: Pool;
  nodes: NodeView[];
  /** Something about it could not be read, so it is left alone. */
  readError?: string;
  /** By node name. Read only where a decision depends on them. */
  pods: Map<string, SizedPod[]>;
  launchFailure?: string;
}

export interface PoolsSnapshot {
  /** Taken before the first read, so every fact here is at least this fresh. */
  now: number;
  resourceVersion: string;
  groups: GroupView[];
  /** Nodes in none of the groups. */
  otherNodes: NodeView[];
  /** Unbound pods that ask for a pool. */
  pending: Pod[];
  /** Read only when a taint is about to be added. */
  daemonSets: DaemonSet[];
  ledger: PoolsLedger;
}
