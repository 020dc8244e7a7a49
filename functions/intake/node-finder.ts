import type { Node } from 'kubernetes-types/core/v1.js';
import { type Clock, MINUTE, SECOND } from '../../shared/basics/time.js';
import { getNode, NODES } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { type NodeView, viewNode } from '../../shared/kube/node.js';
import type { AddressedReport } from '../../shared/signals/reading.js';

export type FindNode = (report: AddressedReport) => Promise<NodeView | undefined>;

/** A node that has no providerID this long after it registered will not get one. */
const IDENTIFIED_WITHIN = 5 * MINUTE;

/** An event's time is cut to the second. */
const happenedBy = ({ time }: AddressedReport): number => time + SECOND;

/**
 * Nodes cannot be selected by instance id, so finding one takes a list of all. The last list is kept while the function
 * stays warm. Its names are hints, checked on each use. It also tells which instances are not ours: a report counts only
 * for a node that is older than it, so a list from after the event settles the matter.
 */
export class NodeFinder {
  private names = new Map<string | undefined, string>();
  /** Every node that had registered by this time is in `names`. */
  private completeAt = 0;

  constructor(
    private readonly kube: KubeClient,
    private readonly clock: Clock,
  ) {}

  /** The result lists nodes at most once, unless the list fails. */
  forOneBatch(): FindNode {
    let listing: Promise<void> | undefined;
    return async (report) => {
      const { instanceId, node: name } = report;
      if (!instanceId) return getNode(this.kube, name ?? '');
      const hinted = await this.verified(instanceId, name ?? this.names.get(instanceId));
      if (hinted) return hinted;
      if (this.completeAt < happenedBy(report)) {
        listing ??= this.refresh(report).catch((error: unknown) => {
          listing = undefined;
          throw error;
        });
        await listing;
      }
      return this.verified(instanceId, this.names.get(instanceId));
    };
  }

  private async verified(instanceId: string, name: string | undefined): Promise<NodeView | undefined> {
    const node = name === undefined ? undefined : await getNode(this.kube, name);
    return node?.instanceId === instanceId ? node : undefined;
  }

  private async refresh(report: AddressedReport): Promise<void> {
    // A flood of warnings shares one second. The list that follows that second settles them all.
    if (this.completeAt >= report.time) await this.clock.sleep(Math.max(0, happenedBy(report) - this.clock.now()));
    const startedAt = this.clock.now();
    const { items } = await this.kube.list(NODES, {}, (node: Node) => {
      const { name, instanceId, providerId, createdAt } = viewNode(node);
      return { name, instanceId, awaitsId: !providerId && startedAt - createdAt < IDENTIFIED_WITHIN, createdAt };
    });
    this.names = new Map(items.map(({ instanceId, name }) => [instanceId, name]));
    const unidentified = items.filter(({ awaitsId }) => awaitsId);
    this.completeAt = Math.min(startedAt, ...unidentified.map(({ createdAt }) => createdAt - 1));
  }
}
