import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import type { PodView } from '../../shared/kube/pod.js';
import { selects } from '../../shared/kube/selectors.js';

/** A disruption budget that allows no eviction just now. */
export interface SpentBudget {
  namespace?: string;
  name?: string;
  selector: LabelSelector;
}

/** A budget with no selector covers no pod. */
const ifSpent = ({ metadata, spec, status }: PodDisruptionBudget): SpentBudget[] =>
  spec?.selector && status?.disruptionsAllowed === 0
    ? [{ namespace: metadata?.namespace, name: metadata?.name, selector: spec.selector }]
    : [];

/** Marking needs no right to budgets, which only add to the preview. */
export const readSpentBudgets = async (kube: KubeClient): Promise<SpentBudget[]> =>
  (await unlessStatus(kube.list('/apis/policy/v1/poddisruptionbudgets', {}, ifSpent), 403))?.items.flat() ?? [];

export const covers = ({ namespace, selector }: SpentBudget, pod: PodView): boolean =>
  namespace === pod.namespace && selects(selector, pod.labels);
