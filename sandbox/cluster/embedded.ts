import { isDeepStrictEqual } from 'node:util';
import type { DeleteOptions } from 'kubernetes-types/meta/v1.js';
import { isObject } from '../../shared/basics/collections.js';
import { timestamp } from '../../shared/basics/time.js';
import type { KubeRequest } from '../../shared/kube/transport.js';
import type { Timeline } from '../timeline.js';
import { admitPod, admitWorkload, flawOf, isSelectable, isWorkload, withDefaults } from './admission.js';
import { ControllerManager } from './controllers/manager.js';
import { deletePod, refusalByBudget } from './eviction.js';
import { refusalByPolicy } from './eviction-policy.js';
import { fieldTerms, hasField, matchesLabels } from './matching.js';
import { failure, ok, routeOf } from './routes.js';
import { Store } from './store.js';
import type { Caller, Cluster, CustomVersion, Draft, KubeObject, Pod, Reply, Route } from './types.js';

const BUILT_IN_GROUP = /^(|apps|batch|policy|.*\.k8s\.io)$/;

function mergePatch<Target>(target: Target, patch: unknown): Target {
  if (!isObject(patch)) return patch as Target;
  const result: Record<string, unknown> = { ...(target as object) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = mergePatch(result[key], value);
  }
  return result as Target;
}

const withAllDefaults = <Item extends Draft>(resource: string, item: Item, custom?: CustomVersion): Item =>
  isWorkload(resource)
    ? { ...item, ...admitWorkload(resource, item) }
    : withDefaults(item, custom?.schema?.openAPIV3Schema);

/** The part of the Kubernetes API that node-medic uses, with any custom resource whose definition is applied. */
export class EmbeddedCluster extends Store implements Cluster {
  readonly checksAccess = false;
  pageSize = Number.POSITIVE_INFINITY;
  readonly controllers: ControllerManager;
  private controlledAt = -1;
  /** What is left of each list that is being paged through, by its token. */
  private readonly unread = new Map<string, { items: KubeObject[]; resourceVersion: string }>();
  private tokens = 0;

  constructor(clock: Timeline) {
    super(clock);
    this.controllers = new ControllerManager(this, clock);
    for (const name of ['default', 'kube-system']) this.create('namespaces', { metadata: { name } });
  }

  admin(request: KubeRequest): Reply {
    return this.handle(request, { route: routeOf(request) });
  }

  control(): boolean {
    this.controllers.run();
    if (this.controlledAt === this.revision) return false;
    this.controlledAt = this.revision;
    return true;
  }

  handle({ body = {}, contentType }: KubeRequest, { route, stop }: Caller): Reply {
    const { verb, apiGroup, resource, subresource, namespace, name } = route;
    const custom = this.get('customresourcedefinitions', `${resource}.${apiGroup}`)?.spec.versions[0];
    if (!custom && !BUILT_IN_GROUP.test(apiGroup)) return { status: 404, body: '404 page not found' };
    if (verb === 'list' || verb === 'watch') return this.read(route, stop);

    const denied = subresource === 'eviction' && refusalByPolicy(this, name);
    if (denied) return denied;
    const object = this.get(resource, name, namespace);
    const draft = body as Draft;
    if ((verb === 'create' && !subresource) || (!object && contentType?.includes('apply')))
      return this.create(resource, { ...draft, metadata: { ...draft.metadata, namespace } }, custom);
    if (!object) return failure(404, `${resource} "${name}" not found`);
    if (verb === 'get') return ok(object);
    if (subresource === 'eviction') return this.evict(object as Pod, body as object);
    if (verb === 'delete') return this.delete(resource, object, body as DeleteOptions);

    if ((draft.metadata?.resourceVersion ?? object.metadata.resourceVersion) !== object.metadata.resourceVersion)
      return failure(409, 'the object has been modified');
    const replacement = { ...draft, metadata: { ...object.metadata, ...draft.metadata } };
    return this.update(route, object, verb === 'update' ? replacement : mergePatch(object, draft), custom);
  }

  private create(resource: string, draft: Draft, custom?: CustomVersion): Reply {
    const { name = '', namespace, labels } = draft.metadata;
    if (namespace && !this.get('namespaces', namespace)) return failure(404, `namespaces "${namespace}" not found`);
    if (this.get(resource, name, namespace)) return failure(409, `${resource} "${name}" already exists`);
    const flaw = flawOf(resource, draft);
    if (flaw) return failure(422, flaw);
    const object = resource === 'pods' ? admitPod(this, draft) : withAllDefaults(resource, draft, custom);
    const metadata = { ...object.metadata, ...((custom || isWorkload(resource)) && { generation: 1 }) };
    if (resource === 'namespaces') metadata.labels = { ...labels, 'kubernetes.io/metadata.name': name };
    const status = custom?.subresources?.status ? undefined : object.status;
    return ok(this.add(resource, { ...object, metadata, status }), 201);
  }

  private update({ resource, subresource }: Route, old: KubeObject, asked: KubeObject, custom?: CustomVersion): Reply {
    let next = withAllDefaults(resource, asked, custom);
    if (subresource === 'status') next = { ...old, status: asked.status };
    else if (resource === 'pods' || resource === 'nodes' || isWorkload(resource) || custom?.subresources?.status)
      next.status = old.status;
    if ((custom || isWorkload(resource)) && !isDeepStrictEqual(next.spec, old.spec))
      next.metadata = { ...next.metadata, generation: (old.metadata.generation ?? 0) + 1 };
    const flaw = flawOf(resource, next, old);
    if (flaw) return failure(422, flaw);
    if (resource === 'pods' || !next.metadata.deletionTimestamp || next.metadata.finalizers?.length)
      return ok(this.put(resource, next));
    this.remove(resource, next);
    return ok(next);
  }

  private evict(pod: Pod, { deleteOptions = {} }: { deleteOptions?: DeleteOptions }): Reply {
    const reply = refusalByBudget(this, pod) ?? this.delete('pods', pod, deleteOptions);
    return reply.status === 200 ? { ...reply, status: 201 } : reply;
  }

  private delete(resource: string, object: KubeObject, options: DeleteOptions): Reply {
    const { metadata } = object;
    const { uid = metadata.uid, resourceVersion = metadata.resourceVersion } = options.preconditions ?? {};
    if (uid !== metadata.uid || resourceVersion !== metadata.resourceVersion)
      return failure(409, 'Precondition failed');
    if (resource === 'pods') {
      deletePod(this, object as Pod, options.gracePeriodSeconds);
    } else if (!metadata.finalizers?.length) {
      this.remove(resource, object);
    } else if (!metadata.deletionTimestamp) {
      this.put(resource, { ...object, metadata: { ...metadata, deletionTimestamp: timestamp(this.clock.now()) } });
    }
    return ok({ status: 'Success' });
  }

  private read({ verb, resource, namespace, query }: Route, stop?: AbortSignal): Reply {
    const [terms, labels] = [fieldTerms(query.get('fieldSelector')), query.get('labelSelector')];
    const unknown = terms.find(({ field }) => !isSelectable(resource, field));
    if (unknown) return failure(400, `field label not supported: ${unknown.field}`);
    const matches = (object: KubeObject): boolean =>
      (!namespace || object.metadata.namespace === namespace) &&
      terms.every((term) => hasField(object, term)) &&
      (!labels || matchesLabels(object, labels));
    if (verb === 'watch')
      return { ...ok(''), events: this.watch(resource, Number(query.get('resourceVersion')), matches, stop) };

    const token = query.get('continue');
    const nodeName = terms.find(({ field, isEqual }) => field === 'spec.nodeName' && isEqual)?.value;
    const all = (): KubeObject[] => (nodeName ? this.podsOn(nodeName) : this.list(resource));
    const list = token ? this.unread.get(token) : { items: all().filter(matches), resourceVersion: `${this.revision}` };
    if (!list) return failure(410, 'The provided continue parameter is too old');
    const { items, resourceVersion } = list;
    const size = Math.min(Number(query.get('limit')) || items.length, this.pageSize);
    const next = size < items.length ? String(++this.tokens) : undefined;
    if (token) this.unread.delete(token);
    if (next) this.unread.set(next, { items: items.slice(size), resourceVersion });
    return ok({ metadata: { resourceVersion, continue: next }, items: items.slice(0, size) });
  }
}
