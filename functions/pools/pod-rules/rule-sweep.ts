// Applies the pod rules to the pods that exist, a page at a time. A pass that runs out of time says where to go on.
import type { Namespace, Pod } from 'kubernetes-types/core/v1.js';
import { groupBy, isEmpty } from '../../../shared/basics/collections.js';
import { byText } from '../../../shared/basics/text.js';
import type { Config, PodRule } from '../../../shared/config/schema.js';
import { podsPath } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import { hasStatus } from '../../../shared/kube/errors.js';
import { selectorText, selects } from '../../../shared/kube/selectors.js';
import { admitted, afterRules, UNTOUCHED_NAMESPACE } from '../../../shared/pods/admit.js';
import { namespaceOf } from '../../../shared/pods/asking.js';
import { inOrder } from '../../../shared/pods/rule-order.js';
import type { PoolsLedger } from '../../../shared/state/pools.js';
import type { Budget } from '../apply/attempt.js';
import type { PodUpdate } from '../model/snapshot.js';
import { type PodUpdater, updateBetween } from './pod-updates.js';

type Cursor = PoolsLedger['ruleCursor'];

const UNFINISHED = `status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!=${UNTOUCHED_NAMESPACE}`;
/** The API server reads every pod for each selector, so many selectors cost it more than one plain list. */
const MOST_SELECTORS = 5;

/** One list of pods. */
interface Scan {
  id: string;
  namespace?: string;
  labelSelector: string;
}

/** An existing pod's node selector cannot change. */
const withoutSelectors = (rule: PodRule): PodRule => ({
  ...rule,
  add: { ...rule.add, nodeSelector: {}, defaultNodeSelector: {} },
});

const isEverywhere = ({ namespaceSelector }: PodRule): boolean => !selectorText(namespaceSelector);

/** The rules for each namespace. Namespaces are read only if a rule selects by namespace. */
async function rulesByNamespace(kube: KubeClient, rules: readonly PodRule[]): Promise<Map<string, PodRule[]>> {
  if (rules.every(isEverywhere)) return new Map();
  const entry = ({ metadata }: Namespace): [string, PodRule[]] => [
    metadata?.name ?? '',
    rules.filter(({ namespaceSelector }) => selects(namespaceSelector, metadata?.labels)),
  ];
  return new Map((await kube.list('/api/v1/namespaces', {}, entry)).items);
}

function scansOf(namespace: string | undefined, rules: readonly PodRule[], most: number): Scan[] {
  const selectors = [...groupBy(rules, ({ podSelector }) => selectorText(podSelector)).keys()];
  const merged = selectors.includes('') || selectors.length > most ? [''] : selectors;
  return merged.map((labelSelector) => ({
    id: `${namespace ?? ''}/${labelSelector}`.slice(0, 200),
    namespace,
    labelSelector,
  }));
}

/** The fewest lists that show every pod which a rule selects. */
function allScans(rules: readonly PodRule[], byNamespace: ReadonlyMap<string, PodRule[]>): Scan[] {
  const wide = scansOf(undefined, rules.filter(isEverywhere), MOST_SELECTORS);
  if (wide.some(({ labelSelector }) => !labelSelector)) return wide;
  const narrow = [...byNamespace].flatMap(([name, own]) =>
    scansOf(
      name,
      own.filter((rule) => !isEverywhere(rule)),
      1,
    ),
  );
  return [...wide, ...narrow].sort((a, b) => byText(a.id, b.id));
}

function updateFor(pod: Pod, rules: readonly PodRule[], config: Config): PodUpdate | undefined {
  if (pod.metadata?.deletionTimestamp) return undefined;
  const causes: string[] = [];
  let current = pod;
  for (const rule of rules) {
    const next = afterRules(current, [rule]);
    if (next !== current && updateBetween(current, next, [])) causes.push(rule.name);
    current = next;
  }
  if (causes.length === 0) return undefined;
  return updateBetween(pod, admitted(current, [], pod.spec?.nodeName ? [] : config.pools), causes);
}

/** Gives where to go on, or undefined once every pod has been seen. */
export async function sweepRules(
  kube: KubeClient,
  config: Config,
  updater: PodUpdater,
  from: Cursor,
  hasTime: Budget,
): Promise<Cursor> {
  const rules = inOrder(config.pods)
    .map(withoutSelectors)
    .filter(({ add }) => !Object.values(add).every(isEmpty));
  const byNamespace = await rulesByNamespace(kube, rules);
  const everywhere = rules.filter(isEverywhere);
  const plan = (pod: Pod): PodUpdate | undefined =>
    updateFor(pod, byNamespace.get(namespaceOf(pod)) ?? everywhere, config);

  /** Only the updates outlive the call, so that the page can be freed. */
  async function readPage({ namespace, labelSelector }: Scan, token: string | undefined) {
    const read = (start?: string) =>
      kube.page<Pod>(podsPath(namespace), { labelSelector, fieldSelector: UNFINISHED }, start);
    const { items, metadata } = await read(token).catch((error: unknown) => {
      if (!hasStatus(error, 410)) throw error;
      // The token is too old. The answer offers one that goes on from the same pod.
      return read(error.details.metadata?.continue);
    });
    return { updates: items.flatMap((pod) => plan(pod) ?? []), next: metadata?.continue };
  }

  for (const scan of allScans(rules, byNamespace).filter(({ id }) => id >= (from?.scan ?? ''))) {
    let token = scan.id === from?.scan ? from.token : undefined;
    do {
      if (!hasTime()) return { scan: scan.id, token };
      const { updates, next } = await readPage(scan, token);
      if (!(await updater.run(updates, plan, hasTime))) return { scan: scan.id, token };
      token = next;
    } while (token);
  }
  return undefined;
}
