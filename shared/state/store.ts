import type { ConfigMap } from 'kubernetes-types/core/v1.js';
import type { $ZodType } from 'zod/v4/core';
import { sameData } from '../basics/collections.js';
import { OUR_CONFIG_MAPS } from '../kube/api.js';
import type { KubeClient } from '../kube/client.js';
import { hasStatus, unlessStatus } from '../kube/errors.js';
import { NAMESPACE } from '../names/keys.js';
import { decode, encode } from './stored.js';

const DATA_KEY = 'ledger.json';
const ATTEMPTS = 10;

interface Revision<Value> {
  value: Value;
  /** Undefined while the ConfigMap does not exist. */
  metadata?: ConfigMap['metadata'];
}

/** One value in one ConfigMap, changed only by conditional update. */
export class Store<Value extends object> {
  private known?: Revision<Value>;

  constructor(
    private readonly kube: KubeClient,
    private readonly name: string,
    private readonly schema: $ZodType<Value>,
    private readonly blank: Value,
  ) {}

  async read(): Promise<Value> {
    return (await this.fetch()).value;
  }

  /** `change` runs on the last value seen, and again on a fresh one whenever that turns out stale. */
  async update(change: (current: Value) => Value): Promise<Value> {
    let current = this.known ?? (await this.fetch());
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const value = change(current.value);
      if (sameData(value, current.value)) return value;
      const written = await this.write(value, current.metadata);
      if (written) {
        this.known = { value, metadata: written.metadata };
        return value;
      }
      current = await this.fetch();
    }
    throw new Error(`ConfigMap ${NAMESPACE}/${this.name} changed ${ATTEMPTS} times while it was being updated`);
  }

  /** Puts `value` in place of one that is damaged. Gives the name of a ConfigMap that keeps the damaged one. */
  async replaceDamaged(value: Value): Promise<string> {
    const { metadata, data } = (await this.kube.get<ConfigMap>(`${OUR_CONFIG_MAPS}/${this.name}`)) ?? {};
    const name = `${this.name}-damaged-${metadata?.resourceVersion}`;
    await unlessStatus(this.kube.create(OUR_CONFIG_MAPS, { metadata: { name, namespace: NAMESPACE }, data }), 409);
    if (await this.write(value, metadata)) return name;
    throw new Error(`ConfigMap ${NAMESPACE}/${this.name} changed while it was being replaced; try again`);
  }

  private async fetch(): Promise<Revision<Value>> {
    const configMap = await this.kube.get<ConfigMap>(`${OUR_CONFIG_MAPS}/${this.name}`);
    const text = configMap?.data?.[DATA_KEY];
    const value = text === undefined ? this.blank : decode(this.schema, text, `ConfigMap ${NAMESPACE}/${this.name}`);
    this.known = { value, metadata: configMap?.metadata };
    return this.known;
  }

  private async write(value: Value, existing: ConfigMap['metadata']): Promise<ConfigMap | undefined> {
    const metadata = { ...existing, name: this.name, namespace: NAMESPACE, managedFields: undefined };
    const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [DATA_KEY]: encode(value) } };
    if (existing)
      return unlessStatus(
        this.kube.request({ method: 'PUT', path: `${OUR_CONFIG_MAPS}/${this.name}`, body }),
        404,
        409,
      );
    return unlessStatus(this.kube.create<ConfigMap>(OUR_CONFIG_MAPS, body), 409).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      throw new Error(`the namespace ${NAMESPACE} is missing`, { cause: error });
    });
  }
}
