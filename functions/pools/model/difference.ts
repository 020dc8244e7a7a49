import { isEmpty, lookUp, pickBy, type StringMap } from '../../../shared/basics/collections.js';
import type { PoolShape } from '../../../shared/config/pool-shape.js';
import type { Taint } from '../../../shared/kube/node.js';
import { taintId } from '../../../shared/kube/node.js';
import { WORKLOAD_TAINT } from '../../../shared/names/keys.js';

export const NO_SHAPE: PoolShape = { taints: [], labels: {}, tags: {} };

/** What to put on a group or a node, and what to take off, so that it is as its pool wants. */
export interface Difference {
  put: PoolShape;
  remove: PoolShape;
}

export const taintItem = (taint: Taint): string => `taint ${taintId(taint)}`;

/** The names under which applied things are remembered. */
export const itemsOf = ({ taints, labels, tags }: PoolShape): string[] => [
  ...taints.map(taintItem),
  ...Object.keys(labels).map((key) => `label ${key}`),
  ...Object.keys(tags).map((key) => `tag ${key}`),
];

const isBlank = ({ taints, labels, tags }: PoolShape): boolean =>
  taints.length === 0 && isEmpty(labels) && isEmpty(tags);

export const isSame = ({ put, remove }: Difference): boolean => isBlank(put) && isBlank(remove);

/** The workload taint counts as present, whatever its value. */
export const lacksTaint = (taints: readonly Taint[], wanted: Taint): boolean =>
  !taints.some(
    (taint) =>
      taintId(taint) === taintId(wanted) &&
      (taint.key === WORKLOAD_TAINT || (taint.value ?? '') === (wanted.value ?? '')),
  );

/** Only what is `ours` is ever removed. */
export function difference(actual: PoolShape, wanted: PoolShape, ours: readonly string[]): Difference {
  const kept = itemsOf(wanted);
  const isRetired = (item: string): boolean => ours.includes(item) && !kept.includes(item);
  const missing = (want: StringMap, have: StringMap): StringMap =>
    pickBy(want, (key, value) => lookUp(have, key) !== value);
  return {
    put: {
      taints: wanted.taints.filter((taint) => lacksTaint(actual.taints, taint)),
      labels: missing(wanted.labels, actual.labels),
      tags: missing(wanted.tags, actual.tags),
    },
    remove: {
      taints: actual.taints.filter((taint) => isRetired(taintItem(taint))),
      labels: pickBy(actual.labels, (key) => isRetired(`label ${key}`)),
      tags: pickBy(actual.tags, (key) => isRetired(`tag ${key}`)),
    },
  };
}

export const withoutNoExecute = (change: Difference): Difference => ({
  ...change,
  put: { ...change.put, taints: change.put.taints.filter(({ effect }) => effect !== 'NoExecute') },
});
