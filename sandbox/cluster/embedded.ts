import { EventEmitter, on } from 'node:events';
import { timestamp } from '../../shared/basics/time.js';
import { failure, parseKubeRequest } from '../wire.js';
import { runControllers } from './controllers.js';
import { fieldTest, hasLabels, isFinished, isHealthy, matchesLabels } from './matching.js';

function mergePatch(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const key in patch) {
    if (patch[key] === null) delete result[key];
    else if (patch[key] !== undefined) result[key] = mergePatch(result[key], patch[key]);
  }
  return result;
}

const keyOf = ({ namespace = '', name }) => `${namespace}/${name}`;
const ok = (body, status = 200) => ({ status, body });

/** The part of the Kubernetes API that node-medic uses. Objects are replaced, never changed, so readers may keep them. */
export class EmbeddedCluster {
  checksAccess = false;
  revision = 0;
  pageSize = Number.POSITIVE_INFINITY;
  /** Called before someone other than the stand-ins deletes a pod. */
  onDelete = (_pod) => {};
  private readonly store = new Map<string, Map<string, any>>();
  private readonly watchers = new EventEmitter();
  private controlledAt = -1;

  constructor(readonly clock) {
    for (const name of ['default', 'kube-system']) this.create('namespaces', undefined, { metadata: { name } });
  }

  list = (resource) => [...this.table(resource).values()];

  admin = (request) => this.handle(request, { route: parseKubeRequest(request), isStandIn: true });

  /** Gives whether anything has changed since the last time. */
  control() {
    const changed = this.controlledAt !== this.revision;
    if (changed) runControllers(this);
    this.controlledAt = this.revision;
    return changed;
  }

  handle({ body, contentType }, { route, stop, isStandIn }: any) {
    const { verb, resource, subresource, namespace, name, query } = route;
    if (verb === 'list') return this.page(resource, namespace, query);
    if (verb === 'watch') return { status: 200, events: this.watch(Number(query.get('resourceVersion')), stop) };
    if (verb === 'create' && !subresource) return this.create(resource, namespace, body);

    const object = this.table(resource).get(keyOf({ namespace, name }));
    if (!object)
      return contentType?.includes('apply')
        ? this.create(resource, namespace, body)
        : failure(404, `${resource} "${name}" not found`);
    if (verb === 'get') return ok(object);
    if (subresource === 'eviction')
      return this.refusalByBudget(object) ?? this.deletePod(object, body.deleteOptions, 'evict');
    if (verb === 'delete')
      return resource === 'pods' ? this.deletePod(object, body, !isStandIn && 'delete') : this.remove(resource, object);

    const { resourceVersion = object.metadata.resourceVersion } = body.metadata ?? {};
    if (resourceVersion !== object.metadata.resourceVersion) return failure(409, 'the object has been modified');
    const next =
      verb === 'update' ? { ...body, metadata: { ...object.metadata, ...body.metadata } } : mergePatch(object, body);
    const taintIds = next.spec?.taints?.map(({ key, effect }) => key + effect) ?? [];
    if (new Set(taintIds).size < taintIds.length) return failure(422, 'taints must be unique by key and effect pair');
    if (resource === 'pods' && body.spec?.nodeSelector)
      return failure(422, 'pod updates may not change fields other than tolerations');
    return ok(this.put(resource, next));
  }

  create(resource, namespace, body) {
    const name = body.metadata.name ?? `${body.metadata.generateName}${this.revision}`;
    if (namespace && !this.table('namespaces').has(`/${namespace}`))
      return failure(404, `namespaces "${namespace}" not found`);
    if (this.table(resource).has(keyOf({ namespace, name })))
      return failure(409, `${resource} "${name}" already exists`);
    const metadata = {
      ...body.metadata,
      name,
      namespace,
      uid: `uid-${this.revision}`,
      creationTimestamp: timestamp(this.clock.now()),
    };
    if (resource === 'namespaces') metadata.labels = { ...metadata.labels, 'kubernetes.io/metadata.name': name };
    return ok(
      this.put(resource, { ...body, metadata, ...(resource === 'pods' && { status: { phase: 'Pending' } }) }),
      201,
    );
  }

  put(resource, object) {
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: String(++this.revision) } };
    this.table(resource).set(keyOf(stored.metadata), stored);
    if (resource === 'nodes') this.watchers.emit('node', stored);
    return stored;
  }

  /** Whether evicting the pod now would break a budget, and if so the API server's answer. */
  refusalByBudget(pod) {
    if (!isHealthy(pod)) return undefined;
    const covers = ({ metadata, spec }, each) =>
      each.metadata.namespace === metadata.namespace && hasLabels(each, spec.selector.matchLabels);
    const [budget, another] = this.list('poddisruptionbudgets').filter((each) => covers(each, pod));
    if (another)
      return failure(
        500,
        'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
      );
    const healthy = budget && this.list('pods').filter((each) => covers(budget, each) && isHealthy(each)).length;
    if (!budget || healthy > budget.spec.minAvailable) return undefined;
    const message = `The disruption budget ${budget.metadata.name} needs ${budget.spec.minAvailable} healthy pods and has ${healthy} currently`;
    return failure(429, "Cannot evict pod as it would violate the pod's disruption budget.", {
      causes: [{ reason: 'DisruptionBudget', message }],
    });
  }

  private table(resource) {
    if (!this.store.has(resource)) this.store.set(resource, new Map());
    return this.store.get(resource);
  }

  private page(resource, namespace, query) {
    const [hasFields, labels] = [fieldTest(query.get('fieldSelector')), query.get('labelSelector')];
    const all = this.list(resource).filter(
      (each) =>
        (!namespace || each.metadata.namespace === namespace) &&
        hasFields(each) &&
        (!labels || matchesLabels(each, labels)),
    );
    const start = Number(query.get('continue'));
    const end = start + Math.min(Number(query.get('limit')) || all.length, this.pageSize);
    return ok({
      metadata: { resourceVersion: String(this.revision), continue: end < all.length ? String(end) : undefined },
      items: all.slice(start, end),
    });
  }

  private async *watch(since, signal) {
    const later = on(this.watchers, 'node', { signal });
    for (const object of this.list('nodes'))
      if (Number(object.metadata.resourceVersion) > since) yield { type: 'MODIFIED', object };
    for await (const [object] of later) yield { type: 'MODIFIED', object };
  }

  private deletePod(pod, { preconditions, gracePeriodSeconds }: any = {}, how) {
    if ((preconditions?.uid ?? pod.metadata.uid) !== pod.metadata.uid) return failure(409, 'Precondition failed: UID');
    if (how === 'delete') this.onDelete(pod);
    const grace = gracePeriodSeconds ?? pod.spec.terminationGracePeriodSeconds ?? 30;
    if (grace === 0 || !pod.spec.nodeName || isFinished(pod)) return this.remove('pods', pod);
    if (!(pod.metadata.deletionGracePeriodSeconds <= grace)) {
      const deletion = {
        deletionTimestamp: timestamp(this.clock.now() + grace * 1000),
        deletionGracePeriodSeconds: grace,
      };
      this.put('pods', { ...pod, metadata: { ...pod.metadata, ...deletion } });
    }
    return ok({ status: 'Success' }, how === 'evict' ? 201 : 200);
  }

  private remove(resource, { metadata }) {
    this.table(resource).delete(keyOf(metadata));
    if (resource === 'namespaces')
      for (const map of this.list('configmaps'))
        if (map.metadata.namespace === metadata.name) this.remove('configmaps', map);
    this.revision++;
    return ok({ status: 'Success' });
  }
}
