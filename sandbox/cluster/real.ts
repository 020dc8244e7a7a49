import { setTimeout as delay } from 'node:timers/promises';
import { timestamp } from '../../shared/basics/time.js';
import { pathOf } from './objects.js';

/** The real control plane behind the embedded cluster's interface. */
export class RealCluster {
  checksAccess = true;
  private readonly transports = new Map();
  private readonly times = new Map();
  private lastRevision;

  constructor(
    readonly plane,
    private readonly clock,
  ) {}

  admin = async (request) => this.inWorldTime(await this.plane.admin.send(request));

  list = async (resource) => (await this.admin({ method: 'GET', path: pathOf(resource) })).body.items;

  async handle(request, { route, token, stop }) {
    if (!this.transports.has(token)) this.transports.set(token, this.plane.transportFor(token));
    const transport = this.transports.get(token);
    return route.verb === 'watch'
      ? { status: 200, events: transport.stream(request.path, stop) }
      : this.inWorldTime(await transport.send(request));
  }

  /** Gives the controllers a moment, and gives whether anything has changed since the last time. */
  async control() {
    const { body } = await this.admin({ method: 'GET', path: '/api/v1/pods?limit=1' });
    const changed = body.metadata.resourceVersion !== this.lastRevision;
    this.lastRevision = body.metadata.resourceVersion;
    if (changed) await delay(15);
    return changed;
  }

  /** Makes it an empty cluster again. */
  async clear() {
    for (const resource of [
      'mutatingwebhookconfigurations',
      'deployments',
      'replicasets',
      'daemonsets',
      'poddisruptionbudgets',
      'pods',
      'nodes',
      'events',
    ]) {
      for (let items = await this.list(resource); items.length > 0; items = await this.list(resource)) {
        for (const namespace of new Set(items.map(({ metadata }) => metadata.namespace))) {
          await this.admin({
            method: 'DELETE',
            path: pathOf(resource, namespace),
            body: { gracePeriodSeconds: 0, propagationPolicy: 'Background' },
          });
        }
      }
    }
    await this.admin({ method: 'DELETE', path: pathOf('configmaps', 'node-medic') });
  }

  /** The API server stamps real times, but the world's clock jumps. Each stamp becomes the world's time when it was first seen. */
  private inWorldTime(reply) {
    const firstSeen = (key, offset = 0) => {
      if (!this.times.has(key)) this.times.set(key, timestamp(this.clock.now() + offset));
      return this.times.get(key);
    };
    for (const { metadata } of reply.body?.items ?? [reply.body ?? {}]) {
      if (!metadata?.uid) continue;
      const { uid, deletionGracePeriodSeconds: grace = 0 } = metadata;
      metadata.creationTimestamp = firstSeen(uid);
      metadata.deletionTimestamp &&= firstSeen(`${uid} ${grace}`, grace * 1000);
    }
    return reply;
  }
}
