import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { NodeSelectorTerm, PodSpec, Toleration } from 'kubernetes-types/core/v1.js';
import type { LabelSelector, LabelSelectorRequirement } from 'kubernetes-types/meta/v1.js';
import { lookUp, type StringMap } from '../basics/collections.js';
import { repelsPods, type Taint } from './node.js';

export function meets({ key, operator, values = [] }: LabelSelectorRequirement, labels: StringMap): boolean {
  const value = lookUp(labels, key);
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists' || operator === (values.includes(value) ? 'In' : 'NotIn');
}

/** An absent or empty selector selects everything. */
export const selects = (selector: LabelSelector | undefined, labels: StringMap = {}): boolean =>
  Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => lookUp(labels, key) === value) &&
  (selector?.matchExpressions ?? []).every((requirement) => meets(requirement, labels));

/** The query form. The configuration's schema has made sure that keys and values hold no selector syntax. */
export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator.endsWith('In')) return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join(',');
}

export const tolerates = (tolerations: readonly Toleration[] | undefined, taint: Taint): boolean =>
  (tolerations ?? []).some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || (value ?? '') === (taint.value ?? '')),
  );

/**
 * Whether a pod's node selector and required node affinity accept a node with these labels. A label that is not
 * `isKnown` is given the benefit of the doubt.
 */
export function acceptsNode(
  { nodeSelector = {}, affinity }: Pick<PodSpec, 'nodeSelector' | 'affinity'>,
  labels: StringMap,
  name = '',
  isKnown: (key: string) => boolean = () => true,
): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  // An empty term matches nothing.
  const accepts = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((each) => !isKnown(each.key) || meets(each, labels)) &&
    matchFields.every((each) => meets(each, { 'metadata.name': name }));
  const isSelected = Object.entries(nodeSelector).every(
    ([key, value]) => !isKnown(key) || lookUp(labels, key) === value,
  );
  return isSelected && (terms?.some(accepts) ?? true);
}

/** The DaemonSets that want nodes with these labels, but that one of the taints would keep off. */
export const daemonSetsKeptOff = (
  daemonSets: readonly DaemonSet[],
  labels: StringMap,
  taints: readonly Taint[],
): string[] =>
  daemonSets
    .filter(({ spec }) => {
      const pod = spec?.template.spec;
      return (
        pod &&
        acceptsNode(pod, labels) &&
        taints.some((taint) => repelsPods(taint) && !tolerates(pod.tolerations, taint))
      );
    })
    .map(({ metadata }) => `${metadata?.namespace}/${metadata?.name}`);
