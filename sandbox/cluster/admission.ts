// What the API server adds to an object, and what it refuses.
import type { DeploymentSpec } from 'kubernetes-types/apps/v1.js';
import type { Toleration } from 'kubernetes-types/core/v1.js';
import { isObject } from '../../shared/basics/collections.js';
import { tolerates } from './matching.js';
import type { Store } from './store.js';
import type { Draft, Node, Pod, Schema } from './types.js';

const SYSTEM_PRIORITIES: Record<string, number> = {
  'system-cluster-critical': 2_000_000_000,
  'system-node-critical': 2_000_001_000,
};

const DEFAULT_TOLERATIONS = ['not-ready', 'unreachable'].map((problem) => ({
  key: `node.kubernetes.io/${problem}`,
  operator: 'Exists',
  effect: 'NoExecute',
  tolerationSeconds: 300,
})) satisfies Toleration[];

export function admitPod(store: Store, draft: Draft): Draft {
  const { spec } = draft as Pod;
  const className = spec.priorityClassName ?? '';
  const priority = SYSTEM_PRIORITIES[className] ?? store.get('priorityclasses', className)?.value ?? spec.priority ?? 0;
  const defaults = DEFAULT_TOLERATIONS.filter((taint) => !tolerates({ spec }, taint));
  const tolerations = [...(spec.tolerations ?? []), ...defaults];
  return { ...draft, spec: { ...spec, priority, tolerations }, status: { phase: 'Pending' } };
}

const WORKLOAD_KINDS: Record<string, string> = {
  replicasets: 'ReplicaSet',
  deployments: 'Deployment',
  statefulsets: 'StatefulSet',
  daemonsets: 'DaemonSet',
};

export const isWorkload = (resource: string): boolean => resource in WORKLOAD_KINDS;

export function admitWorkload(resource: string, draft: Draft): Draft {
  const spec: Partial<DeploymentSpec> = { ...draft.spec };
  if (resource !== 'daemonsets') spec.replicas ??= 1;
  if (resource === 'deployments') {
    const rollingUpdate = { maxSurge: '25%', maxUnavailable: '25%', ...spec.strategy?.rollingUpdate };
    spec.strategy =
      spec.strategy?.type === 'Recreate' ? { type: 'Recreate' } : { type: 'RollingUpdate', rollingUpdate };
  }
  return { ...draft, apiVersion: 'apps/v1', kind: WORKLOAD_KINDS[resource], spec, status: {} };
}

/** A custom resource with the defaults of its schema. Only the real API server checks the schema's rules. */
export function withDefaults<Value>(value: Value, { properties }: Schema = {}): Value {
  if (!properties || !isObject(value)) return value;
  const filled = Object.entries(properties)
    .map(([key, schema]) => [key, withDefaults(value[key] ?? schema.default, schema)])
    .filter(([, field]) => field !== undefined);
  return { ...value, ...Object.fromEntries(filled) };
}

const LABEL_VALUE = /^(\w([\w.-]{0,61}\w)?)?$/;

/** Why the API server would refuse this write. */
export function flawOf(resource: string, next: Draft, previous?: Draft): string | undefined {
  const label = Object.values(next.metadata.labels ?? {}).find((value) => !LABEL_VALUE.test(value));
  if (label !== undefined) return `metadata.labels: Invalid value: "${label}"`;
  if (resource === 'nodes') {
    const taints = (next as Node).spec.taints?.map(({ key, effect }) => key + effect) ?? [];
    if (new Set(taints).size < taints.length) return 'taints must be unique by key and effect pair';
  }
  if (resource === 'pods' && previous && (next as Pod).spec.nodeSelector !== (previous as Pod).spec.nodeSelector)
    return 'pod updates may not change fields other than tolerations';
  if (resource === 'configmaps' && Object.values(Object(next).data ?? {}).join('').length > 1024 * 1024)
    return 'ConfigMap is invalid: Too long: may not be more than 1048576 bytes';
  return undefined;
}

const SELECTABLE: Record<string, RegExp> = {
  nodes: /^spec\.unschedulable$/,
  pods: /^(spec\.(nodeName|restartPolicy|schedulerName|serviceAccountName)|status\.(phase|podIP|nominatedNodeName))$/,
  events: /^(involvedObject\.\w+|reason|type)$/,
};

export const isSelectable = (resource: string, field: string): boolean =>
  /^metadata\.name(space)?$/.test(field) || SELECTABLE[resource]?.test(field) === true;
