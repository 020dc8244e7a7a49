import { setTimeout as delay } from 'node:timers/promises';
import type { ListMeta } from 'kubernetes-types/meta/v1.js';
import { SECOND, timestamp } from '../../shared/basics/time.js';
import type { KubeRequest, Transport } from '../../shared/kube/transport.js';
import type { Timeline } from '../timeline.js';
import type { ControlPlane } from './control-plane.js';
import { DENIES } from './eviction-policy.js';
import { pathOf } from './routes.js';
import type { Caller, Cluster, Draft, ObjectOf, Reply } from './types.js';

/** What tests create, in an order in which nothing comes back. */
const CLEARED = [
  ...['mutatingwebhookconfigurations', 'validatingwebhookconfigurations', 'poolclaims', 'nodeclaims', 'nodepools'],
  ...['deployments', 'replicasets', 'daemonsets', 'statefulsets', 'jobs', 'poddisruptionbudgets', 'pods'],
  ...['persistentvolumeclaims', 'persistentvolumes', 'nodes', 'events'],
];

/** The real control plane behind the embedded cluster's interface. */
export class RealCluster implements Cluster {
  readonly checksAccess = true;
  private readonly transports = new Map<string, Transport>();
  private readonly times = new Map<string, string>();
  private lastRevision?: string;

  constructor(
    readonly plane: ControlPlane,
    private readonly clock: Timeline,
  ) {}

  admin = (request: KubeRequest): Promise<Reply> => this.send(this.plane.admin, request);

  list = async <Resource extends string>(resource: Resource): Promise<ObjectOf<Resource>[]> => {
    const { body } = await this.admin({ method: 'GET', path: pathOf(resource) });
    return (body as { items?: ObjectOf<Resource>[] }).items ?? [];
  };

  async handle(request: KubeRequest, { route, token = '', stop }: Caller): Promise<Reply> {
    const transport = this.transports.get(token) ?? this.plane.transportFor(token);
    this.transports.set(token, transport);
    if (route.verb !== 'watch' || !stop) return this.send(transport, request);
    return { status: 200, body: '', events: transport.stream(request.path, stop) };
  }

  async control(): Promise<boolean> {
    const { body } = await this.admin({ method: 'GET', path: '/api/v1/pods?limit=1' });
    const { resourceVersion } = (body as { metadata: ListMeta }).metadata;
    const changed = resourceVersion !== this.lastRevision;
    this.lastRevision = resourceVersion;
    if (changed) await this.clock.standStill(delay(15));
    return changed;
  }

  /** Makes it an empty cluster again. */
  async clear(): Promise<void> {
    const [body, contentType] = [{ metadata: { finalizers: null } }, 'application/merge-patch+json'];
    const atOnce = { gracePeriodSeconds: 0, propagationPolicy: 'Background' };
    for (const resource of CLEARED) {
      for (let items = await this.list(resource); items.length > 0; items = await this.list(resource)) {
        for (const { metadata } of items.filter((item) => item.metadata.finalizers))
          await this.admin({
            method: 'PATCH',
            path: pathOf(resource, metadata.namespace, metadata.name),
            body,
            contentType,
          });
        for (const namespace of new Set(items.map(({ metadata }) => metadata.namespace)))
          await this.admin({ method: 'DELETE', path: pathOf(resource, namespace), body: atOnce });
      }
    }
    for (const resource of ['validatingadmissionpolicybindings', 'validatingadmissionpolicies'])
      await this.admin({ method: 'DELETE', path: `${pathOf(resource)}?labelSelector=${DENIES}` });
    await this.admin({ method: 'DELETE', path: pathOf('configmaps', 'node-medic') });
    // After an uninstall these take some seconds to go, and until then nothing can be made in them.
    for (const resource of ['namespaces', 'customresourcedefinitions'])
      while ((await this.list(resource)).some(({ metadata }) => metadata.deletionTimestamp))
        await this.clock.standStill(delay(100));
  }

  private async send(transport: Transport, request: KubeRequest): Promise<Reply> {
    const reply = await this.clock.standStill(transport.send(request));
    const body = reply.body as Draft & { items?: Draft[] };
    for (const object of body.items ?? [body]) this.toWorldTime(object);
    return reply;
  }

  /** The API server stamps real times, but the world's clock jumps. Each stamp becomes the world's time when it was first seen. */
  private toWorldTime({ metadata }: Partial<Draft>): void {
    if (!metadata?.uid) return;
    const firstSeen = (key: string, offset = 0): string | undefined => {
      if (!this.times.has(key)) this.times.set(key, timestamp(this.clock.now() + offset));
      return this.times.get(key);
    };
    const { uid, deletionGracePeriodSeconds: grace = 0 } = metadata;
    const deletionTimestamp = metadata.deletionTimestamp && firstSeen(`${uid} ${grace}`, grace * SECOND);
    Object.assign(metadata, { creationTimestamp: firstSeen(uid), deletionTimestamp });
  }
}
