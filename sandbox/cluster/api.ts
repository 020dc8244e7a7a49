import type { NodeCondition, Taint } from 'kubernetes-types/core/v1.js';
import type { Status } from 'kubernetes-types/meta/v1.js';
import type { KubeRequest } from '../../shared/kube/transport.js';
import { isDaemon, isFinished } from './matching.js';
import { pathOf } from './routes.js';
import type { Cluster, Draft, KubeObject, Node, ObjectOf, Pod } from './types.js';

const MERGE = 'application/merge-patch+json';

export const nodePath = (name: string): string => pathOf('nodes', undefined, name);

export const podPath = ({ metadata }: Pod): string => pathOf('pods', metadata.namespace, metadata.name);

/** A cluster admin's client, for the stand-ins and for tests. Where there is no such object, a call gives undefined. */
export class Api {
  constructor(
    private readonly cluster: Cluster,
    private readonly onWrite: () => void,
  ) {}

  call = async <Result = KubeObject>(
    method: KubeRequest['method'],
    path: string,
    body?: unknown,
    contentType?: string,
  ): Promise<Result | undefined> => {
    const reply = await this.cluster.admin({ method, path, body, contentType });
    if (method !== 'GET') this.onWrite();
    if (reply.status < 300) return reply.body as Result;
    if (reply.status === 404) return undefined;
    throw new Error(`${method} ${path}: ${reply.status} ${(reply.body as Status).message}`);
  };

  list = async <Resource extends string>(resource: Resource): Promise<ObjectOf<Resource>[]> =>
    this.cluster.list(resource);

  create = <Resource extends string>(resource: Resource, object: Draft): Promise<ObjectOf<Resource> | undefined> =>
    this.call('POST', pathOf(resource, object.metadata.namespace), object);

  patch = (path: string, body: object): Promise<KubeObject | undefined> => this.call('PATCH', path, body, MERGE);

  apply = (path: string, body: object): Promise<KubeObject | undefined> =>
    this.call('PATCH', `${path}?fieldManager=test&force=true`, body, 'application/apply-patch+yaml');

  node = (name: string): Promise<Node | undefined> => this.call('GET', nodePath(name));

  patchNode = (name: string, body: object): Promise<KubeObject | undefined> => this.patch(nodePath(name), body);

  patchNodeStatus = (name: string, status: object): Promise<KubeObject | undefined> =>
    this.patch(`${nodePath(name)}/status`, { status });

  async editTaints(name: string, change: (taints: Taint[]) => Taint[]): Promise<void> {
    for (let node = await this.node(name); node; node = await this.node(name)) {
      const { resourceVersion } = node.metadata;
      const body = { metadata: { resourceVersion }, spec: { taints: change(node.spec.taints ?? []) } };
      const { status } = await this.cluster.admin({ method: 'PATCH', path: nodePath(name), body, contentType: MERGE });
      this.onWrite();
      if (status !== 409) return;
    }
  }

  async putCondition(name: string, condition: NodeCondition, status: object = {}): Promise<void> {
    const others = (await this.node(name))?.status.conditions?.filter(({ type }) => type !== condition.type) ?? [];
    await this.patchNodeStatus(name, { ...status, conditions: [...others, condition] });
  }

  /** The pods that have to leave before the node is empty. */
  async workloadOn(nodeName: string): Promise<Pod[]> {
    const list = await this.call<{ items: Pod[] }>('GET', `${pathOf('pods')}?fieldSelector=spec.nodeName=${nodeName}`);
    return list?.items.filter((pod) => !isDaemon(pod) && !isFinished(pod)) ?? [];
  }

  /** A budget may refuse it. */
  async evict(pod: Pod): Promise<void> {
    if (pod.metadata.deletionTimestamp) return;
    const { name, namespace } = pod.metadata;
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
    await this.cluster.admin({ method: 'POST', path: `${podPath(pod)}/eviction`, body });
  }
}
