import type { MutatingWebhook } from 'kubernetes-types/admissionregistration/v1.js';
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import type { Config, PodRule } from '../config/schema.js';
import { TIMEOUT_SECONDS } from '../names/functions.js';
import { CLAIM_LABEL, NAMESPACE_NAME_LABEL, POOL_KEY } from '../names/keys.js';
import { UNTOUCHED_NAMESPACE } from '../pods/admit.js';
import { inOrder } from '../pods/rule-order.js';

/** The API server matches pods to rules. The function learns which rule to apply from the path after the secret. */
export const JOIN_PATH = 'join';
export const rulePath = ({ name }: PodRule): string => `rules/${name}`;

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

/** In CEL: whether the pod names one of these node labels in its node selector or its required node affinity. */
function asksFor(labels: readonly string[]): string {
  const affinity = 'object.spec.affinity.nodeAffinity';
  const required = `${affinity}.requiredDuringSchedulingIgnoredDuringExecution`;
  const isOne = `in ${JSON.stringify(labels)}`;
  return (
    `(has(object.spec.nodeSelector) && object.spec.nodeSelector.exists(key, key ${isOne})) || ` +
    `(has(object.spec.affinity) && has(${affinity}) && has(${required}) && has(${required}.nodeSelectorTerms) && ` +
    `${required}.nodeSelectorTerms.exists(term, ` +
    `has(term.matchExpressions) && term.matchExpressions.exists(each, each.key ${isOne})))`
  );
}

/** The pools' webhook entry comes last, because a pod rule may add the selector that asks for a pool. */
export function webhookEntries({ pods, pools }: Config, target: WebhookTarget): MutatingWebhook[] {
  const rules = inOrder(pods).map((rule, index, order) => {
    const name = order.indexOf(rule) === index ? rule.name : `${rule.name}.again-${index}`;
    return {
      ...entry(`${name}.rules`, rulePath(rule), target, rule.namespaceSelector),
      objectSelector: rule.podSelector,
    };
  });
  const join = {
    ...entry('join.pools', JOIN_PATH, target),
    matchConditions: [{ name: 'asks-for-a-pool', expression: asksFor([POOL_KEY, CLAIM_LABEL]) }],
  };
  return pools.length > 0 ? [...rules, join] : rules;
}
