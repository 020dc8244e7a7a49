// Builders of Kubernetes objects and events. Each gives a healthy one; a test states what matters to it.
import { timestamp } from '../../shared/basics/time.js';
import { ACCOUNT, REGION } from '../loopback.js';

const API_GROUPS = {
  replicasets: 'apps',
  deployments: 'apps',
  daemonsets: 'apps',
  poddisruptionbudgets: 'policy',
  clusterroles: 'rbac.authorization.k8s.io',
  clusterrolebindings: 'rbac.authorization.k8s.io',
  mutatingwebhookconfigurations: 'admissionregistration.k8s.io',
  subjectaccessreviews: 'authorization.k8s.io',
};

export const pathOf = (resource, namespace?, name?) =>
  [
    API_GROUPS[resource] ? `/apis/${API_GROUPS[resource]}/v1` : '/api/v1',
    namespace && `namespaces/${namespace}`,
    resource,
    name,
  ]
    .filter(Boolean)
    .join('/');

/** From kubectl's spelling. */
export function aTaint(text) {
  const [, key, value, effect] = /^([^=:]+)=?([^:]*):(.+)$/.exec(text);
  return { key, ...(value && { value }), effect };
}

export const aCondition = (type, status, at, reason = type) => ({
  type,
  status,
  reason,
  lastTransitionTime: timestamp(at),
});

export function aNode({
  name,
  instanceId = `i-${Buffer.from(name).toString('hex')}`,
  zone = `${REGION}a`,
  labels = {},
  annotations,
  taints = [],
  ...more
}: any) {
  const {
    allocatable = { cpu: '4', memory: '16Gi', pods: '110' },
    conditions = [aCondition('Ready', 'True', more.at ?? 0)],
    spec,
  } = more;
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      annotations,
      labels: {
        'kubernetes.io/hostname': name,
        'kubernetes.io/os': 'linux',
        'topology.kubernetes.io/zone': zone,
        ...labels,
      },
    },
    spec: {
      providerID: `aws:///${zone}/${instanceId}`,
      taints: taints.map((taint) => (typeof taint === 'string' ? aTaint(taint) : taint)),
      ...spec,
    },
    status: { conditions, allocatable, capacity: allocatable },
  };
}

/** `startsAfter`, `runsFor` and `exitTakes` are milliseconds, for the stand-in kubelet. */
export function aPod({
  name,
  namespace = 'default',
  node,
  owner = 'Job',
  labels,
  annotations,
  pool,
  requests,
  startsAfter,
  runsFor,
  exitTakes,
  spec,
  status,
}: any) {
  const script = JSON.stringify({ startsAfter, runsFor, exitTakes });
  const ownerReferences = owner
    ? [
        {
          apiVersion: owner === 'Job' ? 'batch/v1' : 'apps/v1',
          kind: owner,
          name: 'owner',
          uid: 'owner',
          controller: true,
        },
      ]
    : undefined;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels,
      ownerReferences,
      annotations: script === '{}' ? annotations : { ...annotations, 'sandbox/script': script },
    },
    spec: {
      nodeName: node,
      nodeSelector: pool && { 'node-medic/pool': pool },
      containers: [{ name: 'main', image: 'example', resources: { requests, limits: requests } }],
      ...spec,
    },
    status,
  };
}

/** A ReplicaSet, a Deployment or a DaemonSet. */
export function aWorkload({ name, namespace = 'default', replicas, ...pod }: any) {
  const labels = { app: name, ...pod.labels };
  const { metadata, spec } = aPod(pod);
  return {
    metadata: { name, namespace },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations: metadata.annotations }, spec },
    },
  };
}

export const aBudget = (name, app, minAvailable) => ({
  metadata: { name, namespace: 'default' },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

export const anEvent = (source, detailType, detail, at) => ({
  version: '0',
  id: 'event',
  source,
  'detail-type': detailType,
  account: ACCOUNT,
  region: REGION,
  time: timestamp(at),
  resources: [],
  detail,
});
