// RBAC can only grant the right to patch a whole Deployment. This policy narrows the reaper's right to our annotation.
import { MOVED_FROM_ANNOTATION } from '../names/keys.js';
import { subjectOf } from './access.js';

export const RESTART_POLICY = 'node-medic-restarts';

/** CEL for: the map at `path` is as it was, except for these keys. A map that is missing counts as empty. */
function unchangedExcept(path: string, ...keys: string[]): string {
  const [next, old] = ['object', 'oldObject'].map((root) => `dyn(${root}).${path}`);
  const isFree = `k in ${JSON.stringify(keys)}`;
  return `${next}.all(k, ${isFree} || (k in ${old} && ${next}[k] == ${old}[k])) && ${old}.all(k, ${isFree} || k in ${next})`;
}

const EXPRESSIONS = [
  // The API server itself changes these three.
  unchangedExcept('metadata', 'generation', 'managedFields', 'resourceVersion'),
  unchangedExcept('spec', 'template'),
  unchangedExcept('spec.template', 'metadata'),
  unchangedExcept('spec.template.metadata', 'annotations'),
  unchangedExcept('spec.template.metadata.?annotations.orValue({})', MOVED_FROM_ANNOTATION),
];

/** It spells out the API server's defaults, so that `doctor` can compare it whole. */
export const restartPolicySpec = {
  failurePolicy: 'Fail',
  matchConstraints: {
    matchPolicy: 'Equivalent',
    namespaceSelector: {},
    objectSelector: {},
    resourceRules: [
      { apiGroups: ['apps'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['deployments'], scope: '*' },
    ],
  },
  matchConditions: [
    { name: 'is-the-reaper', expression: `"${subjectOf('reaper')}" in request.userInfo.?groups.orValue([])` },
  ],
  validations: EXPRESSIONS.map((expression) => ({
    expression,
    message: `node-medic may change only the pod template's annotation ${MOVED_FROM_ANNOTATION}`,
  })),
};

export const restartBindingSpec = { policyName: RESTART_POLICY, validationActions: ['Deny'] };
