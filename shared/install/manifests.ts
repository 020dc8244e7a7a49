import { CLAIMS_DEFINITION_NAME, claimsDefinition } from '../claims/definition.js';
import { hasClaims, hasWebhook, movesServices } from '../config/policy.js';
import type { Config } from '../config/schema.js';
import { OUR_CONFIG_MAPS } from '../kube/api.js';
import { DEPLOYED_CONFIG, NAMESPACE, PRODUCT } from '../names/keys.js';
import { accessOf, CLUSTER_FUNCTIONS, type ClusterFunction, deployedFunctions, subjectOf } from './access.js';
import { CLAIM_ROLES } from './claim-roles.js';
import { deployedConfigData } from './deployed-config.js';
import { RESTART_POLICY, restartBindingSpec, restartPolicySpec } from './restart-policy.js';
import { userRoles } from './user-roles.js';
import { type WebhookTarget, webhookEntries } from './webhook.js';

const RBAC = 'rbac.authorization.k8s.io';
const ADMISSION = 'admissionregistration.k8s.io/v1';

const KINDS = {
  Namespace: { apiVersion: 'v1', path: '/api/v1/namespaces' },
  ConfigMap: { apiVersion: 'v1', path: OUR_CONFIG_MAPS },
  ClusterRole: { apiVersion: `${RBAC}/v1`, path: `/apis/${RBAC}/v1/clusterroles` },
  ClusterRoleBinding: { apiVersion: `${RBAC}/v1`, path: `/apis/${RBAC}/v1/clusterrolebindings` },
  Role: { apiVersion: `${RBAC}/v1`, path: `/apis/${RBAC}/v1/namespaces/${NAMESPACE}/roles` },
  RoleBinding: { apiVersion: `${RBAC}/v1`, path: `/apis/${RBAC}/v1/namespaces/${NAMESPACE}/rolebindings` },
  CustomResourceDefinition: {
    apiVersion: 'apiextensions.k8s.io/v1',
    path: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
  },
  MutatingWebhookConfiguration: { apiVersion: ADMISSION, path: `/apis/${ADMISSION}/mutatingwebhookconfigurations` },
  ValidatingAdmissionPolicy: { apiVersion: ADMISSION, path: `/apis/${ADMISSION}/validatingadmissionpolicies` },
  ValidatingAdmissionPolicyBinding: {
    apiVersion: ADMISSION,
    path: `/apis/${ADMISSION}/validatingadmissionpolicybindings`,
  },
} as const;

type Kind = keyof typeof KINDS;

export interface Manifest {
  apiVersion: string;
  kind: Kind;
  metadata: { name: string; namespace?: string; labels: Record<string, string> };
  [field: string]: unknown;
}

function manifest(kind: Kind, name: string, fields: object = {}): Manifest {
  const scope = ['Role', 'RoleBinding', 'ConfigMap'].includes(kind) ? { namespace: NAMESPACE } : {};
  return {
    apiVersion: KINDS[kind].apiVersion,
    kind,
    metadata: { name, ...scope, labels: { 'app.kubernetes.io/name': PRODUCT } },
    ...fields,
  };
}

export const manifestPath = ({ kind, metadata }: Manifest): string => `${KINDS[kind].path}/${metadata.name}`;

export const namespaceManifest = (): Manifest => manifest('Namespace', NAMESPACE);

function roleAndBinding(kind: 'ClusterRole' | 'Role', owner: ClusterFunction, rules: object[]): Manifest[] {
  const name = subjectOf(owner);
  const binding = { roleRef: { apiGroup: RBAC, kind, name }, subjects: [{ apiGroup: RBAC, kind: 'Group', name }] };
  return [manifest(kind, name, { rules }), manifest(`${kind}Binding`, name, binding)];
}

function rbacManifests(config: Config): Manifest[] {
  return deployedFunctions(config).flatMap((name) => {
    const { clusterRules, namespaceRules } = accessOf(name, config);
    return [
      ...roleAndBinding('ClusterRole', name, clusterRules),
      ...(namespaceRules.length > 0 ? roleAndBinding('Role', name, namespaceRules) : []),
    ];
  });
}

const restartPolicyManifests = (): Manifest[] => [
  manifest('ValidatingAdmissionPolicy', RESTART_POLICY, { spec: restartPolicySpec }),
  manifest('ValidatingAdmissionPolicyBinding', RESTART_POLICY, { spec: restartBindingSpec }),
];

export const isRestartPolicy = ({ metadata }: Manifest): boolean => metadata.name === RESTART_POLICY;

const userRoleManifests = (config?: Config): Manifest[] =>
  Object.entries(userRoles(config)).map(([name, rules]) => manifest('ClusterRole', name, { rules }));

/** Deleting it deletes every team's claims, so only `uninstall` does. */
export const claimsManifest = (): Manifest =>
  manifest('CustomResourceDefinition', CLAIMS_DEFINITION_NAME, { spec: claimsDefinition });

const claimRoleManifests = (): Manifest[] =>
  CLAIM_ROLES.map(({ name, joins, rules }) => {
    const role = manifest('ClusterRole', name, { rules });
    const aggregation = Object.fromEntries(joins.map((each) => [`${RBAC}/aggregate-to-${each}`, 'true']));
    return { ...role, metadata: { name, labels: { ...role.metadata.labels, ...aggregation } } };
  });

const configManifest = (config: Config): Manifest =>
  manifest('ConfigMap', DEPLOYED_CONFIG, { data: deployedConfigData(config) });

/** Everything that we need in the cluster. The same configuration always gives the same objects. */
export function manifests(config: Config, webhook: () => WebhookTarget): Manifest[] {
  const webhooks = hasWebhook(config)
    ? [manifest('MutatingWebhookConfiguration', PRODUCT, { webhooks: webhookEntries(config, webhook()) })]
    : [];
  const claims = hasClaims(config) ? [claimsManifest(), ...claimRoleManifests()] : [];
  return [
    namespaceManifest(),
    configManifest(config),
    // Before the roles, so that the right to patch Deployments is never without its limit.
    ...(movesServices(config) && !config.dryRun ? restartPolicyManifests() : []),
    ...rbacManifests(config),
    ...userRoleManifests(config),
    ...claims,
    ...webhooks,
  ];
}

/** The names of every object that any configuration can produce, but for the namespace, its ConfigMap and PoolClaim. */
export const everyManifest = (): Manifest[] => [
  manifest('MutatingWebhookConfiguration', PRODUCT),
  ...userRoleManifests(),
  ...claimRoleManifests(),
  ...CLUSTER_FUNCTIONS.flatMap((name) => [
    ...roleAndBinding('ClusterRole', name, []),
    ...roleAndBinding('Role', name, []),
  ]),
  ...restartPolicyManifests(),
];
