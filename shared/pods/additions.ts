import type { Pod, Toleration } from 'kubernetes-types/core/v1.js';
import { lookUp, pickBy, type StringMap } from '../basics/collections.js';

/** What a pod has gained. */
export interface Additions {
  labels: StringMap;
  annotations: StringMap;
  nodeSelector: StringMap;
  /** Each with its place in the new list. */
  tolerations: { index: number; toleration: Toleration }[];
}

const newEntries = (before: StringMap | undefined, after: StringMap | undefined): StringMap =>
  pickBy(after ?? {}, (key) => lookUp(before, key) === undefined);

export const additionsBetween = (before: Pod, after: Pod): Additions => ({
  labels: newEntries(before.metadata?.labels, after.metadata?.labels),
  annotations: newEntries(before.metadata?.annotations, after.metadata?.annotations),
  nodeSelector: newEntries(before.spec?.nodeSelector, after.spec?.nodeSelector),
  tolerations: (after.spec?.tolerations ?? []).flatMap((toleration, index) =>
    before.spec?.tolerations?.includes(toleration) ? [] : { index, toleration },
  ),
});
