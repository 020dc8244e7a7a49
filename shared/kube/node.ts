import type { Node } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../basics/collections.js';
import { timeOf } from '../basics/time.js';
import { ESCALATOR_PROTECT_ANNOTATION, PROTECT_ANNOTATION, ZONE_LABEL } from '../names/keys.js';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
  timeAdded?: string;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  changedAt?: string;
}

/** The few hundred bytes of a Node that decisions need. */
export interface NodeView {
  name: string;
  uid: string;
  resourceVersion: string;
  createdAt: number;
  labels: StringMap;
  /** Only those that node-medic reads. */
  annotations: StringMap;
  taints: Taint[];
  cordoned: boolean;
  ready: boolean;
  conditions: Condition[];
  allocatable: StringMap;
  providerId?: string;
  instanceId?: string;
  zone?: string;
}

const EC2_PROVIDER_ID = /^(?:aws:\/\/\/(?:([^/]*)\/)?)?(i-[0-9a-z]+)$/;

export function viewNode({ metadata = {}, spec, status }: Node): NodeView {
  const [, zone, instanceId] = EC2_PROVIDER_ID.exec(spec?.providerID ?? '') ?? [];
  const annotations: StringMap = {};
  for (const key in metadata.annotations) {
    if (key.startsWith('node-medic/') || key === ESCALATOR_PROTECT_ANNOTATION)
      annotations[key] = metadata.annotations[key] ?? '';
  }
  const conditions = status?.conditions ?? [];
  return {
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    labels: metadata.labels ?? {},
    annotations,
    taints: spec?.taints ?? [],
    cordoned: spec?.unschedulable === true,
    ready: conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True'),
    conditions: conditions.map((each) => ({
      type: each.type,
      status: each.status,
      reason: each.reason,
      changedAt: each.lastTransitionTime,
    })),
    allocatable: status?.allocatable ?? {},
    providerId: spec?.providerID,
    instanceId,
    zone: metadata.labels?.[ZONE_LABEL] ?? (zone || undefined),
  };
}

export const hasTaint = (node: NodeView, key: string): boolean => node.taints.some((taint) => taint.key === key);

export const repelsPods = ({ effect }: Taint): boolean => effect !== 'PreferNoSchedule';

/** Kubernetes keeps one taint per key and effect. */
export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

export const formatTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ''}:${effect}`;

/** The annotation by which someone keeps the node. */
export function protectedBy({ annotations }: NodeView): string | undefined {
  const protect = annotations[PROTECT_ANNOTATION];
  if (protect !== undefined && protect !== 'false') return PROTECT_ANNOTATION;
  return ESCALATOR_PROTECT_ANNOTATION in annotations ? ESCALATOR_PROTECT_ANNOTATION : undefined;
}

/** Who else manages this node's machine, if anyone. */
export function otherManager({ labels, providerId = '' }: NodeView): string | undefined {
  const computeType = labels['eks.amazonaws.com/compute-type'];
  if (computeType === 'fargate' || providerId.includes('/fargate-')) return 'Fargate';
  if (computeType === 'hybrid' || providerId.startsWith('eks-hybrid:')) return 'EKS Hybrid Nodes';
  if (computeType === 'auto') return 'EKS Auto Mode';
  return 'karpenter.sh/nodepool' in labels || 'karpenter.sh/provisioner-name' in labels ? 'Karpenter' : undefined;
}

/** The node's group as far as Kubernetes alone can tell. */
export const labelledGroup = ({ labels }: NodeView): string | undefined =>
  labels['eks.amazonaws.com/nodegroup'] ?? labels['alpha.eksctl.io/nodegroup-name'];

/** A change to a node. Null removes a label or an annotation; `taints` replaces the list. */
export interface NodeEdit {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  taints?: Taint[];
  cordoned?: boolean;
}
