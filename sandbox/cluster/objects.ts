// Builders of Kubernetes objects and events. Each gives a healthy one; a test states what matters to it.
import type { NodeCondition, NodeSpec, PodSpec, PodStatus, Taint } from 'kubernetes-types/core/v1.js';
import type { PodDisruptionBudgetSpec } from 'kubernetes-types/policy/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import { timestamp } from '../../shared/basics/time.js';
import { ACCOUNT, REGION } from '../loopback.js';
import { USUAL_HARDWARE } from './machine.js';
import { SCRIPT, type Script } from './script.js';
import type { Draft } from './types.js';

const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** From kubectl's spelling. */
export function aTaint(text: string): Taint {
  const [, key = '', value, effect = ''] = /^([^=:]+)=?([^:]*):(.+)$/.exec(text) ?? [];
  return { key, ...(value && { value }), effect };
}

export const aCondition = (type: string, status: string, at: number, reason = type): NodeCondition => ({
  type,
  status,
  reason,
  lastTransitionTime: timestamp(at),
});

interface NodeOptions {
  name: string;
  instanceId?: string;
  zone?: string;
  labels?: StringMap;
  annotations?: StringMap;
  taints?: (Taint | string)[];
  allocatable?: StringMap;
  conditions?: NodeCondition[];
  /** When it turned Ready. */
  at?: number;
  spec?: NodeSpec;
}

export function aNode({ name, labels, annotations, taints = [], spec, ...options }: NodeOptions): Draft {
  const {
    instanceId = `i-${Buffer.from(name).toString('hex')}`,
    zone = `${REGION}a`,
    allocatable = USUAL_HARDWARE.allocatable,
    conditions = [aCondition('Ready', 'True', options.at ?? 0)],
  } = options;
  const usualLabels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', [ZONE_LABEL]: zone };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, annotations, labels: { ...usualLabels, ...labels } },
    spec: {
      providerID: `aws:///${zone}/${instanceId}`,
      taints: taints.map((taint) => (typeof taint === 'string' ? aTaint(taint) : taint)),
      ...spec,
    },
    status: { conditions, allocatable, capacity: allocatable },
  };
}

export interface PodOptions extends Script {
  name?: string;
  namespace?: string;
  node?: string;
  /** The kind of its controller. */
  owner?: string | null;
  /** Its controller's name and UID. */
  ownerName?: string;
  labels?: StringMap;
  annotations?: StringMap;
  pool?: string;
  requests?: StringMap;
  /** The name of a volume claim that it mounts. */
  volume?: string;
  priorityClass?: string;
  /** It tolerates every taint, and so the cordon. */
  toleratesAll?: boolean;
  /** It has a native sidecar. */
  sidecar?: boolean;
  spec?: Partial<PodSpec>;
  status?: PodStatus;
}

export function aPod(options: PodOptions): Draft {
  const {
    name,
    namespace = 'default',
    owner = 'Job',
    ownerName = 'owner',
    labels,
    annotations,
    pool,
    requests,
    volume,
  } = options;
  const { startsAfter, failsWith, readyAfter, runsFor, exitTakes, unmountTakes } = options;
  const script = JSON.stringify({ startsAfter, failsWith, readyAfter, runsFor, exitTakes, unmountTakes });
  const apiVersion = owner === 'Job' ? 'batch/v1' : 'apps/v1';
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels,
      ownerReferences: owner
        ? [{ apiVersion, kind: owner, name: ownerName, uid: ownerName, controller: true }]
        : undefined,
      annotations: script === '{}' ? annotations : { ...annotations, [SCRIPT]: script },
    },
    spec: {
      nodeName: options.node,
      nodeSelector: pool && { 'node-medic/pool': pool },
      containers: [{ name: 'main', image: 'example', resources: { requests, limits: requests } }],
      ...(options.sidecar && { initContainers: [{ name: 'proxy', image: 'example', restartPolicy: 'Always' }] }),
      ...(volume && { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: volume } }] }),
      ...(options.priorityClass && { priorityClassName: options.priorityClass }),
      ...(options.toleratesAll && { tolerations: [{ operator: 'Exists' }] }),
      ...options.spec,
    },
    status: options.status,
  };
}

export interface WorkloadOptions extends PodOptions {
  name: string;
  replicas?: number;
  /** More of the controller's own `spec`, such as `strategy`, `paused` or `podManagementPolicy`. */
  controller?: object;
}

/** A ReplicaSet, a Deployment, a StatefulSet or a DaemonSet. */
export function aWorkload({ name, namespace = 'default', replicas, controller, ...pod }: WorkloadOptions): Draft {
  const labels = { app: name, ...pod.labels };
  const { metadata, spec } = aPod(pod);
  return {
    metadata: { name, namespace },
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations: metadata.annotations }, spec },
      ...controller,
    },
  };
}

export type BudgetOptions = Omit<PodDisruptionBudgetSpec, 'selector'>;

export function aBudget(name: string, app: string, options: BudgetOptions, namespace: string): Draft {
  const { minAvailable, maxUnavailable, unhealthyPodEvictionPolicy } = options;
  const selector = { matchLabels: { app } };
  return {
    metadata: { name, namespace },
    spec: { minAvailable, maxUnavailable, unhealthyPodEvictionPolicy, selector },
  };
}

export const CSI_DRIVER = 'ebs.csi.aws.com';

export const volumeIdOf = (claim: string): string => `vol-${claim}`;

export interface VolumeOptions {
  namespace?: string;
  zone?: string;
  storageClass?: string;
}

/** An EBS volume, and the claim that is bound to it. */
export function aVolume(name: string, options: VolumeOptions): { volume: Draft; claim: Draft } {
  const { namespace = 'default', zone, storageClass: storageClassName } = options;
  const [volumeName, accessModes, size] = [volumeIdOf(name), ['ReadWriteOnce'], { storage: '1Gi' }];
  const inZone = { matchExpressions: [{ key: ZONE_LABEL, operator: 'In', values: [zone] }] };
  return {
    volume: {
      metadata: { name: volumeName },
      spec: {
        accessModes,
        storageClassName,
        capacity: size,
        csi: { driver: CSI_DRIVER, volumeHandle: volumeName },
        claimRef: { name, namespace },
        nodeAffinity: zone && { required: { nodeSelectorTerms: [inZone] } },
      },
    },
    claim: {
      metadata: { name, namespace, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
      spec: { accessModes, storageClassName, resources: { requests: size }, volumeName },
    },
  };
}

export const anEvent = (source: string, detailType: string, detail: object, at: number) => ({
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
