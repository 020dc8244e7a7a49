import pMap from 'p-map';
import { InputError } from '../../shared/basics/errors.js';
import { getNode, listNodes } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { hasStatus } from '../../shared/kube/errors.js';
import type { NodeView } from '../../shared/kube/node.js';

export function assertNotEmpty(selector: string | undefined): void {
  if (selector?.trim() === '') throw new InputError('--selector is empty, which would select every node');
}

export function assertOneSelection(names: readonly string[], selector: string | undefined): void {
  if (names.length > 0 === (selector !== undefined)) throw new InputError('give either node names or --selector');
  assertNotEmpty(selector);
}

export async function nodesMatching(kube: KubeClient, selector: string): Promise<NodeView[]> {
  const { items } = await listNodes(kube, { labelSelector: selector }).catch((error: unknown) => {
    throw hasStatus(error, 400) ? new InputError(`--selector: ${error.details.message}`) : error;
  });
  return items;
}

/** Every node that was asked for, or an error before anything is changed. */
export async function selectNodes(
  kube: KubeClient,
  names: readonly string[],
  selector: string | undefined,
): Promise<NodeView[]> {
  if (selector === undefined) {
    const find = async (name: string): Promise<NodeView> => {
      const node = /^[a-z0-9][-a-z0-9.]*$/.test(name) ? await getNode(kube, name) : undefined;
      if (!node) throw new InputError(`there is no node named "${name}"; if it was removed, history says when and why`);
      return node;
    };
    return pMap(new Set(names.map((name) => name.replace(/^node\//, ''))), find, { concurrency: 8 });
  }
  const items = await nodesMatching(kube, selector);
  if (items.length === 0) throw new InputError(`no node matches ${selector}`);
  return items;
}
