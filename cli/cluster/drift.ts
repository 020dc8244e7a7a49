import type { MutatingWebhook } from 'kubernetes-types/admissionregistration/v1.js';
import pMap from 'p-map';
import { sameData } from '../../shared/basics/collections.js';
import type { Config } from '../../shared/config/schema.js';
import { isRestartPolicy, type Manifest, manifestPath, manifests } from '../../shared/install/manifests.js';
import type { KubeClient } from '../../shared/kube/client.js';

/** One of our objects, as the configuration wants it and as the cluster has it. */
export interface Installed {
  wanted: Manifest;
  state: 'sound' | 'missing' | 'changed';
}

export const isWebhook = ({ kind }: Manifest): boolean => kind === 'MutatingWebhookConfiguration';

export const nameOf = ({ kind, metadata }: Manifest): string => `${kind} ${metadata.name}`;

/** What must be as we wrote it. The API server fills in empty selectors, and the URL's secret is unknown here. */
function comparedFieldsOf(object: Manifest): object {
  if (isRestartPolicy(object)) return { spec: object.spec };
  const { rules, roleRef, subjects, webhooks } = object;
  const entries = (webhooks as MutatingWebhook[] | undefined)?.map((entry) => ({
    name: entry.name,
    rules: entry.rules,
    failurePolicy: entry.failurePolicy,
    namespaceSelector: entry.namespaceSelector,
    objectSelector: { ...entry.objectSelector },
    matchConditions: entry.matchConditions,
  }));
  return { rules, roleRef, subjects, entries };
}

/** The webhook's configuration in `wanted` has no URL, so it can be compared but not applied. */
export const wantedObjects = (config: Config): Manifest[] => manifests(config, () => ({ url: '' }));

export const readInstalled = (kube: KubeClient, objects: readonly Manifest[]): Promise<Installed[]> =>
  pMap(
    objects,
    async (wanted): Promise<Installed> => {
      const found = await kube.get<Manifest>(manifestPath(wanted));
      if (!found) return { wanted, state: 'missing' };
      return { wanted, state: sameData(comparedFieldsOf(wanted), comparedFieldsOf(found)) ? 'sound' : 'changed' };
    },
    { concurrency: 8 },
  );
