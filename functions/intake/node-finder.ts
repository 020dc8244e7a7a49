import type { Node } from 'kubernetes-types/core/v1.js';
import { type Clock, MINUTE, SECOND } from '../../shared/basics/time.js';
import { getNode, NODES, nodePath } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { type NodeView, parseProviderId, viewNode } from '../../shared/kube/node.js';
import type { Addressed } from '../../shared/signals/reading.js';

export type FindNode = (report: Addressed) => Promise<NodeView | undefined>;

/** A node that has no providerID this long after it registered will not get one. */
const IDENTIFIED_WITHIN = 5 * MINUTE;

/** An event's time is cut to the second. */
const happenedBy = ({ time }: Addressed): number => time + SECOND;

/** The ways to name a node that the API server cannot look up: its instance id and its addresses. */
const aliasesOf = (node: Node): (string | undefined)[] => [
  parseProviderId(node.spec?.providerID).instanceId,
  ...(node.status?.addresses ?? []).map(({ address }) => address.toLowerCase()),
];

/**
 * Finding a node by an alias takes a list of all nodes, and the last list is kept while the function stays warm. Each
 * name in it is checked before use. The list also tells which machines are not ours: a report counts only for a node
 * that is older than the report, so a list from after the event settles the matter.
 */
export class NodeFinder {
  /** By alias. Of two nodes with one address, the newer has it. */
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
      const { instanceId, node: name = '' } = report;
      // An instance id never passes to another machine. An address does, so only a fresh list can say whose it is.
      const found = instanceId
        ? await this.verified(instanceId, name || this.names.get(instanceId))
        : await getNode(this.kube, name);
      if (found || (!instanceId && report.signal !== 'alert')) return found;
      if (this.completeAt < happenedBy(report)) {
        listing ??= this.refresh(report).catch((error: unknown) => {
          listing = undefined;
          throw error;
        });
        await listing;
      }
      const alias = instanceId ?? name;
      return this.verified(alias, this.names.get(alias));
    };
  }

  private async verified(alias: string, name: string | undefined): Promise<NodeView | undefined> {
    const node = name === undefined ? undefined : await this.kube.get<Node>(nodePath(name));
    return node && aliasesOf(node).includes(alias) ? viewNode(node) : undefined;
  }

  private async refresh(report: Addressed): Promise<void> {
    // Many warnings can have the same second. Waiting until it is over lets one list answer them all.
    if (this.completeAt >= report.time) await this.clock.sleep(Math.max(0, happenedBy(report) - this.clock.now()));
    const startedAt = this.clock.now();
    const { items } = await this.kube.list(NODES, {}, (node: Node) => {
      const { name, providerId, createdAt } = viewNode(node);
      const awaitsId = !providerId && startedAt - createdAt < IDENTIFIED_WITHIN;
      return { name, aliases: aliasesOf(node), awaitsId, createdAt };
    });
    items.sort((a, b) => a.createdAt - b.createdAt);
    this.names = new Map(items.flatMap(({ aliases, name }) => aliases.map((alias) => [alias, name])));
    const unidentified = items.filter(({ awaitsId }) => awaitsId);
    this.completeAt = Math.min(startedAt, ...unidentified.map(({ createdAt }) => createdAt - 1));
  }
}
