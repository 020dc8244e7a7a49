import type { MutatingWebhook } from 'kubernetes-types/admissionregistration/v1.js';
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import type { Config, PodRule } from '../config/schema.js';
import { TIMEOUT_SECONDS } from '../names/functions.js';
import { POOL_KEY } from '../names/keys.js';
import { UNTOUCHED_NAMESPACE } from '../pods/additions.js';

/** The API server does the matching, so the path after the secret is all that says what to apply. */
export const JOIN_PATH = 'join';
export const rulePath = ({ name }: PodRule): string => `rules/${name}`;

export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';

const NEW_PODS = {
  apiGroups: [''],
  apiVersions: ['v1'],
  operations: ['CREATE'],
  resources: ['pods'],
  scope: 'Namespaced',
};

export interface WebhookTarget {
  /** The function's URL and the secret: `https://host/secret`. */
  url: string;
  /** Base64 PEM. A Function URL needs none. */
  caBundle?: string;
}

function entry(
  name: string,
  path: string,
  { url, caBundle }: WebhookTarget,
  namespaces: LabelSelector = {},
): MutatingWebhook {
  const notOurs = { key: NAMESPACE_NAME_LABEL, operator: 'NotIn', values: [UNTOUCHED_NAMESPACE] };
  return {
    name: `${name}.node-medic.local`,
    admissionReviewVersions: ['v1'],
    clientConfig: { url: `${url.replace(/\/+$/, '')}/${path}`, caBundle },
    rules: [NEW_PODS],
    namespaceSelector: { ...namespaces, matchExpressions: [...(namespaces.matchExpressions ?? []), notOurs] },
    failurePolicy: 'Ignore',
    sideEffects: 'None',
    // Another webhook may rewrite what we added, or add the label that a claim is made from.
    reinvocationPolicy: 'IfNeeded',
    timeoutSeconds: TIMEOUT_SECONDS.admission,
  };
}

/** Joining comes last, because a rule may add the selector that asks for a pool. */
export function webhookEntries({ pods, pools }: Config, target: WebhookTarget): MutatingWebhook[] {
  const rules = pods.map((rule) => ({
    ...entry(`${rule.name}.rules`, rulePath(rule), target, rule.namespaceSelector),
    objectSelector: rule.podSelector,
  }));
  const expression = `has(object.spec.nodeSelector) && '${POOL_KEY}' in object.spec.nodeSelector`;
  const join = {
    ...entry('join.pools', JOIN_PATH, target),
    matchConditions: [{ name: 'asks-for-a-pool', expression }],
  };
  return pools.length > 0 ? [...rules, join] : rules;
}
