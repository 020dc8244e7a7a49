import type * as apps from 'kubernetes-types/apps/v1.js';
import type * as core from 'kubernetes-types/core/v1.js';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import type { PodDisruptionBudgetSpec, PodDisruptionBudgetStatus } from 'kubernetes-types/policy/v1.js';
import type { KubeReply, KubeRequest } from '../../shared/kube/transport.js';

/** An object as someone sends it. */
export interface Draft {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
  spec?: object;
  status?: object;
}

/** An object as the API server gives it. */
export interface KubeObject extends Draft {
  metadata: ObjectMeta & { name: string; uid: string; resourceVersion: string };
}

export interface Node extends KubeObject {
  spec: core.NodeSpec;
  status: core.NodeStatus;
}

export interface Pod extends KubeObject {
  spec: core.PodSpec;
  status: core.PodStatus;
}

export interface Schema {
  default?: unknown;
  properties?: Record<string, Schema>;
}

export interface CustomVersion {
  name: string;
  subresources?: { status?: object };
  schema?: { openAPIV3Schema: Schema };
}

export interface NodeClaim extends KubeObject {
  status?: { nodeName?: string; providerID?: string; conditions?: core.NodeCondition[] };
}

interface Kinds {
  nodes: Node;
  pods: Pod;
  events: KubeObject & Omit<core.Event, 'metadata'>;
  replicasets: KubeObject & { spec: apps.ReplicaSetSpec };
  deployments: KubeObject & { spec: apps.DeploymentSpec; status: apps.DeploymentStatus };
  statefulsets: KubeObject & { spec: apps.StatefulSetSpec; status: apps.StatefulSetStatus };
  daemonsets: KubeObject & { spec: apps.DaemonSetSpec; status?: apps.DaemonSetStatus };
  poddisruptionbudgets: KubeObject & { spec: PodDisruptionBudgetSpec; status?: PodDisruptionBudgetStatus };
  persistentvolumeclaims: KubeObject & { spec: core.PersistentVolumeClaimSpec };
  persistentvolumes: KubeObject & { spec: core.PersistentVolumeSpec };
  priorityclasses: KubeObject & { value: number };
  customresourcedefinitions: KubeObject & { spec: { names: { plural: string }; versions: CustomVersion[] } };
  subjectaccessreviews: KubeObject & { status: { allowed: boolean } };
  nodeclaims: NodeClaim;
}

export type ObjectOf<Resource extends string> = Resource extends keyof Kinds ? Kinds[Resource] : KubeObject;

export interface Reply extends KubeReply {
  /** The answer to a watch. */
  events?: AsyncIterable<unknown>;
}

export interface Route {
  verb: string;
  /** Empty for the core group. */
  apiGroup: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  query: URLSearchParams;
}

export interface Caller {
  route: Route;
  token?: string;
  /** Ends a watch. */
  stop?: AbortSignal;
}

/** The embedded cluster, or the real control plane. */
export interface Cluster {
  /** Whether it enforces RBAC itself, which the real one does. */
  readonly checksAccess: boolean;
  /** A request of the product. */
  handle(request: KubeRequest, caller: Caller): Reply | Promise<Reply>;
  /** A request of a stand-in or a test. */
  admin(request: KubeRequest): Reply | Promise<Reply>;
  list<Resource extends string>(resource: Resource): ObjectOf<Resource>[] | Promise<ObjectOf<Resource>[]>;
  /** Lets the controllers act, and gives whether anything has changed since the last time. */
  control(): boolean | Promise<boolean>;
}
