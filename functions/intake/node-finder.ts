import { getNode, listNodes } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import type { NodeView } from '../../shared/kube/node.js';
import type { AddressedReport } from '../../shared/signals/reading.js';

export type FindNode = (report: AddressedReport) => Promise<NodeView | undefined>;

/**
 * Nodes cannot be selected by instance id, so finding one takes a list of all. The names from the last list are
 * kept while the function stays warm, as hints that are checked on each use.
 */
export class NodeFinder {
  private names = new Map<string | undefined, string>();

  constructor(private readonly kube: KubeClient) {}

  /** The result lists nodes at most once. */
  forOneBatch(): FindNode {
    let listing: Promise<void> | undefined;
    return async ({ instanceId, node: name }) => {
      if (!instanceId) return getNode(this.kube, name ?? '');
      const hinted = await this.verified(instanceId, name ?? this.names.get(instanceId));
      if (hinted) return hinted;
      listing ??= this.refresh();
      await listing;
      return this.verified(instanceId, this.names.get(instanceId));
    };
  }

  private async verified(instanceId: string, name: string | undefined): Promise<NodeView | undefined> {
    const node = name === undefined ? undefined : await getNode(this.kube, name);
    return node?.instanceId === instanceId ? node : undefined;
  }

  private async refresh(): Promise<void> {
    const { items } = await listNodes(this.kube);
    this.names = new Map(items.map(({ instanceId, name }) => [instanceId, name]));
  }
}
