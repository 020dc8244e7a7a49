import type { KubeRequest } from '../../shared/kube/transport.js';
import type { Reply, Route } from './types.js';

const API_VERSIONS: Record<string, string> = {
  replicasets: 'apps/v1',
  deployments: 'apps/v1',
  daemonsets: 'apps/v1',
  statefulsets: 'apps/v1',
  jobs: 'batch/v1',
  poddisruptionbudgets: 'policy/v1',
  priorityclasses: 'scheduling.k8s.io/v1',
  roles: 'rbac.authorization.k8s.io/v1',
  rolebindings: 'rbac.authorization.k8s.io/v1',
  clusterroles: 'rbac.authorization.k8s.io/v1',
  clusterrolebindings: 'rbac.authorization.k8s.io/v1',
  mutatingwebhookconfigurations: 'admissionregistration.k8s.io/v1',
  validatingwebhookconfigurations: 'admissionregistration.k8s.io/v1',
  validatingadmissionpolicies: 'admissionregistration.k8s.io/v1',
  validatingadmissionpolicybindings: 'admissionregistration.k8s.io/v1',
  subjectaccessreviews: 'authorization.k8s.io/v1',
  customresourcedefinitions: 'apiextensions.k8s.io/v1',
  poolclaims: 'pools.node-medic/v1alpha1',
  nodepools: 'karpenter.sh/v1',
  nodeclaims: 'karpenter.sh/v1',
};

export const pathOf = (resource: string, namespace?: string, name?: string): string =>
  [API_VERSIONS[resource] ? `/apis/${API_VERSIONS[resource]}` : '/api/v1', namespace && `namespaces/${namespace}`]
    .concat(resource, name)
    .filter(Boolean)
    .join('/');

const PATH =
  /^\/(?:api\/v1|apis\/([^/]+)\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const WRITES: Record<string, string> = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };

export function routeOf({ method, path }: KubeRequest): Route {
  const [pathname = '', search] = path.split('?');
  const query = new URLSearchParams(search);
  const [, apiGroup = '', namespace, resource = '', name, subresource] = PATH.exec(pathname) ?? [];
  const reading = query.has('watch') ? 'watch' : 'list';
  const verb = WRITES[method] ?? (name ? 'get' : reading);
  return { verb, apiGroup, resource, subresource, namespace, name: name && decodeURIComponent(name), query };
}

export const ok = (body: unknown, status = 200): Reply => ({ status, body });

export const failure = (status: number, message: string, details?: object): Reply => ({
  status,
  body: { kind: 'Status', status: 'Failure', code: status, message, details },
});
