// The stand-ins' own reading of selectors and taints, so that a mistake in the product's does not hide itself.
import type { NodeSelector, NodeSelectorRequirement, PodCondition, Taint } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import type { Draft, Node, Pod } from './types.js';

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
export const NOT_READY: Taint = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };
export const UNREACHABLE: Taint = { key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' };

export const hasLabels = ({ metadata }: Draft, wanted: StringMap = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => metadata.labels?.[key] === value);

export function matchesLabels({ metadata: { labels = {} } }: Draft, selector: string): boolean {
  return (selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const parts = /^(!?)([^\s=!]+)\s*(=|!=|notin|in)?\s*\(?([^)]*)/.exec(term.trim());
    const [, not, key = '', operator, values = ''] = parts ?? [];
    if (!operator) return key in labels !== Boolean(not);
    return values.split(',').some((value) => value === labels[key]) === (operator === '=' || operator === 'in');
  });
}

export interface FieldTerm {
  field: string;
  isEqual: boolean;
  value: string;
}

export const fieldTerms = (selector: string | null): FieldTerm[] =>
  (selector?.split(',') ?? []).map((term) => {
    const [, field = '', operator, value = ''] = /^([\w.]+)(!=|==?)(.*)$/.exec(term) ?? [];
    return { field, isEqual: operator !== '!=', value };
  });

export function hasField(object: Draft, { field, isEqual, value }: FieldTerm): boolean {
  const found = field.split('.').reduce<unknown>((parent, key) => Object(parent)[key], object);
  return (String(found ?? '') === value) === isEqual;
}

function meets(labels: StringMap, { key, operator, values = [] }: NodeSelectorRequirement): boolean {
  if (operator === 'Exists' || operator === 'DoesNotExist') return key in labels === (operator === 'Exists');
  return values.some((value) => value === labels[key]) === (operator === 'In');
}

/** An empty term matches nothing. */
export const matchesNode = (
  { metadata: { name = '', labels = {} } }: Draft,
  selector: NodeSelector | undefined,
): boolean =>
  selector?.nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((each) => meets(labels, each)) &&
      matchFields.every((each) => meets({ 'metadata.name': name }, each)),
  ) ?? true;

export const selectsNode = ({ spec: { nodeSelector, affinity } }: Pick<Pod, 'spec'>, node: Draft): boolean =>
  hasLabels(node, nodeSelector) &&
  matchesNode(node, affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution);

export const tolerates = ({ spec: { tolerations = [] } }: Pick<Pod, 'spec'>, taint: Taint): boolean =>
  tolerations.some(
    ({ key = taint.key, effect = taint.effect, operator, value = '' }) =>
      key === taint.key && effect === taint.effect && (operator === 'Exists' || value === (taint.value ?? '')),
  );

export const isFinished = ({ status }: Pod): boolean => status.phase === 'Succeeded' || status.phase === 'Failed';

export const readinessOf = ({ status }: Pod): PodCondition | undefined =>
  status.conditions?.find(({ type }) => type === 'Ready');

/** What a budget or a controller counts: it is Ready, and is not being deleted. */
export const isHealthy = (pod: Pod): boolean => !pod.metadata.deletionTimestamp && readinessOf(pod)?.status === 'True';

export const isDaemon = ({ metadata }: Pod): boolean => metadata.ownerReferences?.[0]?.kind === 'DaemonSet';

export const isReady = ({ status: { conditions = [] } }: Node): boolean =>
  conditions.some(({ type, status }) => type === 'Ready' && status === 'True');

export const taintOf = (node: Node | undefined, key: string): Taint | undefined =>
  node?.spec.taints?.find((taint) => taint.key === key);

export const volumeClaimsOf = ({ spec: { volumes = [] } }: Pod): string[] =>
  volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
