import type { Node } from 'kubernetes-types/core/v1.js';
import { isEmpty, pickBy, type StringMap } from '../basics/collections.js';
import { timeOf } from '../basics/time.js';
import {
  DO_NOT_DISRUPT,
  DO_NOT_REPAIR,
  ESCALATOR_PROTECT_ANNOTATION,
  NODE_POOL_LABEL,
  NODEGROUP_LABEL,
  PROTECT_ANNOTATION,
  SCALE_DOWN_DISABLED,
  ZONE_LABEL,
} from '../names/keys.js';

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
  message?: string;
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
  /** How many GPUs or other accelerators it should offer, by resource. */
  accelerators?: StringMap;
  volumesInUse: number;
  bootId?: string;
  providerId?: string;
  instanceId?: string;
  zone?: string;
}

const EC2_PROVIDER_ID = /^(?:aws:\/\/\/(?:([^/]*)\/)?)?(i-[0-9a-z]+)$/;

export function parseProviderId(providerId: string | undefined): Pick<NodeView, 'zone' | 'instanceId'> {
  const [, zone, instanceId] = EC2_PROVIDER_ID.exec(providerId ?? '') ?? [];
  return { zone: zone || undefined, instanceId };
}

const AGAINST_IDLING = [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT, 'karpenter.sh/do-not-consolidate'];
const FOREIGN_ANNOTATIONS = [ESCALATOR_PROTECT_ANNOTATION, DO_NOT_REPAIR, ...AGAINST_IDLING];
const ACCELERATOR = /^(nvidia\.com\/|amd\.com\/gpu|aws\.amazon\.com\/neuron|habana\.ai\/)/;

function acceleratorsIn(capacity: StringMap = {}): StringMap | undefined {
  const found = pickBy(capacity, (resource) => ACCELERATOR.test(resource));
  return isEmpty(found) ? undefined : found;
}

export function viewNode({ metadata = {}, spec, status }: Node): NodeView {
  const { zone, instanceId } = parseProviderId(spec?.providerID);
  const annotations: StringMap = {};
  for (const key in metadata.annotations) {
    if (key.startsWith('node-medic/') || FOREIGN_ANNOTATIONS.includes(key))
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
      message: each.message,
      changedAt: each.lastTransitionTime,
    })),
    allocatable: status?.allocatable ?? {},
    accelerators: acceleratorsIn(status?.capacity ?? status?.allocatable),
    volumesInUse: status?.volumesInUse?.length ?? 0,
    bootId: status?.nodeInfo?.bootID,
    providerId: spec?.providerID,
    instanceId,
    zone: metadata.labels?.[ZONE_LABEL] ?? zone,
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

/** The annotation that keeps the node from being removed as idle. Other tools' annotations do not stop a mark. */
export const keptFromIdling = (node: NodeView): string | undefined =>
  protectedBy(node) ?? AGAINST_IDLING.find((key) => node.annotations[key]?.toLowerCase() === 'true');

export const readyCondition = ({ conditions }: NodeView): Condition | undefined =>
  conditions.find(({ type }) => type === 'Ready');

/** Since when its kubelet has not been heard from. */
export function silentSince({ conditions }: NodeView): number | undefined {
  const silence = conditions.find(({ type, status }) => type === 'Ready' && status === 'Unknown');
  return timeOf(silence?.changedAt);
}

/** Undefined if the node is not Ready. A date in the future comes from a wrong clock, and is ignored. */
export function readySince(node: NodeView, now: number): number | undefined {
  const changedAt = timeOf(readyCondition(node)?.changedAt) ?? 0;
  return node.ready ? Math.max(node.createdAt, changedAt <= now ? changedAt : 0) : undefined;
}

/** Its NodePool, in Karpenter or in Auto Mode. */
export const nodePoolOf = ({ labels }: NodeView): string | undefined => labels[NODE_POOL_LABEL];

/** Who else manages this node's machine, if anyone. */
export function otherManager({ labels, providerId = '' }: NodeView): string | undefined {
  const computeType = labels['eks.amazonaws.com/compute-type'];
  if (computeType === 'fargate' || providerId.includes('/fargate-')) return 'Fargate';
  if (computeType === 'hybrid' || providerId.startsWith('eks-hybrid:')) return 'EKS Hybrid Nodes';
  if (computeType === 'auto') return 'EKS Auto Mode';
  return NODE_POOL_LABEL in labels || 'karpenter.sh/provisioner-name' in labels ? 'Karpenter' : undefined;
}

/** The node's group as far as Kubernetes alone can tell. */
export const labelledGroup = ({ labels }: NodeView): string | undefined =>
  labels[NODE_POOL_LABEL] ?? labels[NODEGROUP_LABEL] ?? labels['alpha.eksctl.io/nodegroup-name'];

/** A change to a node. Null removes a label or an annotation; `taints` replaces the list. */
export interface NodeEdit {
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  taints?: Taint[];
  cordoned?: boolean;
}
