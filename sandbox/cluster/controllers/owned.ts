// What the controllers of workloads have in common.

import { createHash } from 'node:crypto';
import type { PodTemplateSpec } from 'kubernetes-types/core/v1.js';
import type { ObjectMeta, OwnerReference } from 'kubernetes-types/meta/v1.js';
import { isObject } from '../../../shared/basics/collections.js';
import { admitPod } from '../admission.js';
import { isFinished } from '../matching.js';
import type { Store } from '../store.js';
import type { KubeObject, Pod } from '../types.js';

export const ownedBy = (kind: string, { metadata: { name, uid } }: KubeObject): OwnerReference[] => [
  { apiVersion: 'apps/v1', kind, name, uid, controller: true },
];

/** The pods that count towards a controller's replicas. */
export const activePodsOf = (store: Store, { metadata }: KubeObject): Pod[] =>
  store.podsOwnedBy(metadata.uid).filter((pod) => !pod.metadata.deletionTimestamp && !isFinished(pod));

export function addPod(store: Store, template: PodTemplateSpec | undefined, identity: ObjectMeta): void {
  store.add('pods', admitPod(store, { metadata: { ...template?.metadata, ...identity }, spec: template?.spec }));
}

/** Neither the order of keys nor an empty map makes a template differ. */
function canonical(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(canonical);
  if (!isObject(value)) return value;
  const fields = Object.keys(value)
    .sort()
    .map((key) => [key, canonical(value[key])])
    .filter(([, field]) => field !== undefined);
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}

const hashes = new WeakMap<PodTemplateSpec, string>();

export function hashOf(template: PodTemplateSpec): string {
  const hash =
    hashes.get(template) ??
    createHash('sha256')
      .update(JSON.stringify(canonical(template)))
      .digest('hex')
      .slice(0, 10);
  hashes.set(template, hash);
  return hash;
}
