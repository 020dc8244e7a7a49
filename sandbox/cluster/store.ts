import { EventEmitter, once } from 'node:events';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { type Clock, timestamp } from '../../shared/basics/time.js';
import type { Draft, KubeObject, ObjectOf, Pod } from './types.js';

interface Change {
  resource: string;
  before?: KubeObject;
  after?: KubeObject;
}

const keyOf = ({ namespace = '', name }: ObjectMeta): string => `${namespace}/${name}`;

function tableIn<Item>(tables: Map<string, Map<string, Item>>, name: string): Map<string, Item> {
  const table = tables.get(name) ?? new Map<string, Item>();
  tables.set(name, table);
  return table;
}

/** The embedded cluster's etcd. Objects are replaced, never changed, so readers may keep them. */
export class Store {
  /** The last revision that can matter to a controller or to the scheduler. */
  workloadRevision = 0;
  /** The change at an index made the revision that is one higher. */
  private readonly changes: Change[] = [];
  private readonly tables = new Map<string, Map<string, KubeObject>>();
  private readonly podsByNode = new Map<string, Map<string, Pod>>();
  private readonly podsByOwner = new Map<string, Map<string, Pod>>();
  private readonly watchers = new EventEmitter().setMaxListeners(0);

  constructor(readonly clock: Clock) {}

  get revision(): number {
    return this.changes.length;
  }

  list<Resource extends string>(resource: Resource): ObjectOf<Resource>[] {
    return [...tableIn(this.tables, resource).values()] as ObjectOf<Resource>[];
  }

  get<Resource extends string>(resource: Resource, name?: string, namespace?: string): ObjectOf<Resource> | undefined {
    return tableIn(this.tables, resource).get(keyOf({ namespace, name })) as ObjectOf<Resource> | undefined;
  }

  podsOn(nodeName: string): Pod[] {
    return [...tableIn(this.podsByNode, nodeName).values()];
  }

  podsOwnedBy(uid: string): Pod[] {
    return [...tableIn(this.podsByOwner, uid).values()];
  }

  add(resource: string, draft: Draft): KubeObject {
    const metadata = {
      ...draft.metadata,
      name: draft.metadata.name ?? `${draft.metadata.generateName}${this.revision}`,
      uid: `uid-${this.revision}`,
      resourceVersion: '',
      creationTimestamp: timestamp(this.clock.now()),
    };
    return this.put(resource, { ...draft, metadata });
  }

  put<Item extends KubeObject>(resource: string, object: Item): Item {
    const after = { ...object, metadata: { ...object.metadata, resourceVersion: String(this.revision + 1) } };
    this.record(resource, object.metadata, after);
    return after;
  }

  remove(resource: string, { metadata }: KubeObject): void {
    this.record(resource, metadata, undefined);
    if (resource !== 'namespaces') return;
    for (const [inner, table] of this.tables) {
      for (const object of table.values()) if (object.metadata.namespace === metadata.name) this.remove(inner, object);
    }
  }

  /** The changes after revision `since`, as a watch reports them: an object that stops matching is deleted. */
  async *watch(
    resource: string,
    since: number,
    matches: (object: KubeObject) => boolean,
    signal?: AbortSignal,
  ): AsyncIterable<{ type: string; object: KubeObject }> {
    for (let index = since; ; index++) {
      while (index >= this.revision) await once(this.watchers, resource, { signal });
      const change = this.changes[index];
      if (change?.resource !== resource) continue;
      const [before, after] = [change.before, change.after].map((each) => (each && matches(each) ? each : undefined));
      if (after) yield { type: before ? 'MODIFIED' : 'ADDED', object: after };
      else if (before) yield { type: 'DELETED', object: before };
    }
  }

  private record(resource: string, metadata: ObjectMeta, after: KubeObject | undefined): void {
    const key = keyOf(metadata);
    const before = tableIn(this.tables, resource).get(key);
    const pod = resource === 'pods' ? ((after ?? before) as Pod) : undefined;
    const [nodeName, owner] = [pod?.spec.nodeName, pod?.metadata.ownerReferences?.[0]?.uid];
    const tables = [tableIn(this.tables, resource)];
    if (nodeName) tables.push(tableIn(this.podsByNode, nodeName));
    if (owner) tables.push(tableIn(this.podsByOwner, owner));
    for (const table of tables) {
      if (after) table.set(key, after);
      else table.delete(key);
    }
    this.changes.push({ resource, before, after });
    if (resource !== 'configmaps' && resource !== 'events') this.workloadRevision = this.revision;
    this.watchers.emit(resource);
  }
}
