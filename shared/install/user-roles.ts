import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { movesServices } from '../config/policy.js';
import type { Config } from '../config/schema.js';
import { CONTROLS, DEPLOYED_CONFIG, HISTORY, POOLS_LEDGER, REAPER_LEDGER } from '../names/keys.js';
import { claimsRule } from './claim-roles.js';

export const VIEWER_ROLE = 'node-medic:viewer';
export const OPERATOR_ROLE = 'node-medic:operator';

const CHANGED_BY_COMMANDS = [REAPER_LEDGER, POOLS_LEDGER, CONTROLS];
const READ_BY_COMMANDS = [...CHANGED_BY_COMMANDS, HISTORY, DEPLOYED_CONFIG];

const viewer: PolicyRule[] = [
  { apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list'] },
  { apiGroups: [''], resources: ['pods', 'events'], verbs: ['list'] },
  { apiGroups: [''], resources: ['configmaps'], resourceNames: READ_BY_COMMANDS, verbs: ['get'] },
  claimsRule(['list']),
];

const operator: PolicyRule[] = [
  ...viewer,
  { apiGroups: [''], resources: ['nodes'], verbs: ['patch'] },
  { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: ['list'] },
  { apiGroups: [''], resources: ['configmaps'], resourceNames: CHANGED_BY_COMMANDS, verbs: ['update'] },
  // Kubernetes cannot limit create by name.
  { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] },
];

const workloadReads: PolicyRule = {
  apiGroups: ['apps'],
  resources: ['deployments', 'replicasets', 'statefulsets'],
  verbs: ['get', 'list'],
};

/** `roll --outdated` looks for the condition Drifted. */
const nodeClaimReads: PolicyRule = { apiGroups: ['karpenter.sh'], resources: ['nodeclaims'], verbs: ['list'] };

/** ClusterRoles for the people who use the command line. We bind them to nobody. */
export function userRoles(config?: Config): Record<string, PolicyRule[]> {
  const more = config && movesServices(config) ? [workloadReads] : [];
  const forRolls = config?.removal.karpenter ? [nodeClaimReads] : [];
  return { [VIEWER_ROLE]: [...viewer, ...more], [OPERATOR_ROLE]: [...operator, ...more, ...forRolls] };
}
