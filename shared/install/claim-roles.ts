import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { CLAIMS_GROUP, CLAIMS_PLURAL } from '../claims/definition.js';

const READ = ['get', 'list', 'watch'];

export const claimsRule = (verbs: string[], resource = CLAIMS_PLURAL): PolicyRule => ({
  apiGroups: [CLAIMS_GROUP],
  resources: [resource],
  verbs,
});

/** Kubernetes adds these to its own roles, so whoever may edit a namespace may claim nodes for it. */
export const CLAIM_ROLES = [
  {
    name: 'node-medic:claims-edit',
    joins: ['admin', 'edit'],
    rules: [claimsRule([...READ, 'create', 'update', 'patch', 'delete', 'deletecollection'])],
  },
  { name: 'node-medic:claims-view', joins: ['view'], rules: [claimsRule(READ)] },
];
