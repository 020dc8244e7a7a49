import type { Toleration } from 'kubernetes-types/core/v1.js';
import type { Taint } from '../kube/node.js';

export const tolerationFor = ({ key, value, effect }: Taint): Toleration => ({
  key,
  operator: 'Equal',
  ...(value && { value }),
  effect,
});

/** The API server gives these two to every pod that does not bring its own, before it calls any webhook. */
const isDefault = ({ key, operator, effect, tolerationSeconds }: Toleration): boolean =>
  (key === 'node.kubernetes.io/not-ready' || key === 'node.kubernetes.io/unreachable') &&
  operator === 'Exists' &&
  effect === 'NoExecute' &&
  tolerationSeconds === 300;

/** Whether `held` matches every taint that `wanted` matches. */
const covers = (held: Toleration, wanted: Toleration): boolean =>
  (!held.key || held.key === wanted.key) &&
  (!held.effect || held.effect === wanted.effect) &&
  (held.operator === 'Exists' || (wanted.operator !== 'Exists' && (held.value ?? '') === (wanted.value ?? '')));

const overrides = (wanted: Toleration, held: Toleration): boolean =>
  isDefault(held) && !isDefault(wanted) && covers({ ...wanted, operator: wanted.value ? 'Equal' : 'Exists' }, held);

/**
 * The list with one more toleration, unless it has one that covers it. The first match decides how long a pod
 * stays under a NoExecute taint, so the new one goes before any default that it is meant to override.
 */
function withOne(list: readonly Toleration[], wanted: Toleration): readonly Toleration[] {
  if (list.some((held) => covers(held, wanted) && !overrides(wanted, held))) return list;
  const index = list.some((held) => overrides(wanted, held)) ? list.findIndex(isDefault) : list.length;
  return list.toSpliced(index, 0, wanted);
}

export const withTolerations = (
  list: readonly Toleration[] | undefined,
  wanted: readonly Toleration[],
): Toleration[] => [...wanted.reduce(withOne, list ?? [])];
