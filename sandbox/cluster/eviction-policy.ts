// A ValidatingAdmissionPolicy that denies evictions. The embedded cluster has no CEL, so it reads the policy's annotation.
import { failure } from './routes.js';
import type { Store } from './store.js';
import type { Draft, Reply } from './types.js';

/** The label of such a policy and its binding, and the annotation that holds its terms. */
export const DENIES = 'sandbox/denies-evictions';

export interface Denial {
  /** How the pods' names begin. */
  pods: string;
  message: string;
  /** `Invalid`, the default, gives 422, and `Forbidden` gives 403. */
  reason?: 'Invalid' | 'Forbidden';
}

export function anEvictionPolicy(name: string, denial: Denial): { policy: Draft; binding: Draft } {
  const { pods, message, reason } = denial;
  const metadata = { name, labels: { [DENIES]: 'true' }, annotations: { [DENIES]: JSON.stringify(denial) } };
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] };
  const validation = { expression: `!request.name.startsWith(${JSON.stringify(pods)})`, message, reason };
  return {
    policy: { metadata, spec: { matchConstraints: { resourceRules: [rule] }, validations: [validation] } },
    binding: { metadata, spec: { policyName: name, validationActions: ['Deny'] } },
  };
}

/** Admission comes before the budgets, and before the pod is even looked for. */
export function refusalByPolicy(store: Store, podName = ''): Reply | undefined {
  for (const { metadata } of store.list('validatingadmissionpolicybindings')) {
    const terms = metadata.annotations?.[DENIES];
    const denial: Denial | undefined = terms ? JSON.parse(terms) : undefined;
    if (!denial || !podName.startsWith(denial.pods)) continue;
    const message = `ValidatingAdmissionPolicy '${metadata.name}' with binding '${metadata.name}' denied request: ${denial.message}`;
    const details = { name: podName, kind: 'pods', causes: [{ message }] };
    return failure(denial.reason === 'Forbidden' ? 403 : 422, `pods "${podName}" is forbidden: ${message}`, details);
  }
  return undefined;
}
