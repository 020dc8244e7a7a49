// Hands out the nodes of one pool: first free nodes, then booting ones, then new ones.
import type { Requester } from '../demand/requesters.js';
import { type Demand, type ExistingNode, type NodeCandidate, obstacle } from '../fit/fit.js';
import { type GroupCapacity, type PoolContext, poolSize } from '../fit/group-capacity.js';
import { type Finding, traitsOf } from '../model/reasons.js';
import { isCandidate, type NodeOrRefusal, nextNodeFor, ofTypes } from './launch-options.js';
import * as shortage from './shortages.js';

export interface NodeRequest {
  requester: Requester;
  /** The pods that the node must suit. */
  demand?: Demand;
  /** The node is wanted for a claim's count, whatever its size turns out to be. */
  isCounted?: boolean;
  /** Set when the namespace is at its limit: only a free node that meets this test may be taken. */
  only?: (node: ExistingNode) => boolean;
}

export class NodeSource {
  private readonly taken = new Set<NodeCandidate>();
  /** By group id: the nodes handed out that are booting or have yet to be launched. */
  private readonly planned = new Map<string, NodeCandidate[]>();
  /** The ids of groups whose nodes are kept for a requester that waits to get all its nodes at once. */
  private readonly reserved = new Set<string>();

  constructor(
    readonly context: PoolContext,
    private readonly free: readonly ExistingNode[],
  ) {}

  /** How many instances the group must launch for what has been handed out. */
  launchesIn({ group, booting }: GroupCapacity): number {
    return Math.max(0, this.plannedIn(group.id).length - booting);
  }

  /** A node, or why there is none. */
  take(request: NodeRequest): NodeOrRefusal {
    const result = this.freeNode(request) ?? this.newNode(request);
    if (!isCandidate(result)) return result;
    if (result.live) this.taken.add(result);
    else this.planned.set(result.group.id, [...this.plannedIn(result.group.id), result]);
    return result;
  }

  /** Takes back the nodes that were handed out last. */
  giveBack(nodes: readonly NodeCandidate[]): void {
    for (const node of nodes) if (!this.taken.delete(node)) this.plannedIn(node.group.id).pop();
  }

  /** Later requesters get no node that would keep this one waiting. */
  reserveFor(requester: Requester): void {
    for (const { group } of this.contestedBy(requester)) this.reserved.add(group.id);
  }

  /** How many nodes the requester could add to its own: those handed out in this pass, plus those that others hold. */
  mostNodesFor(requester: Requester): number {
    const isOthers = (node: ExistingNode): boolean =>
      !requester.ownNodes.includes(node) && (this.taken.has(node) || !this.free.includes(node));
    const ofOthers = ({ group, existing }: GroupCapacity) => [
      ...existing.filter(isOthers),
      ...this.plannedIn(group.id),
    ];
    const groupsMax = this.groupsFor({ requester }).reduce((sum, { group }) => sum + group.max, 0);
    return Math.min(this.contestedBy(requester).flatMap(ofOthers).length, groupsMax);
  }

  /** The groups in which others' nodes stand in the requester's way. In a full pool, that is every group. */
  private contestedBy(requester: Requester): readonly GroupCapacity[] {
    return this.isFull() ? this.context.capacities : this.groupsFor({ requester });
  }

  private plannedIn(groupId: string): NodeCandidate[] {
    return this.planned.get(groupId) ?? [];
  }

  /** A resize that a Describe has yet to show counts too. In its own group, `asking` for it again adds nothing. */
  private isFull(asking?: GroupCapacity): boolean {
    const { pool, capacities } = this.context;
    const growthOf = (capacity: GroupCapacity): number => {
      const unconfirmed =
        capacity === asking ? 0 : (capacity.shaped.memory.asked?.desired ?? 0) - capacity.group.desired;
      return Math.max(this.launchesIn(capacity), unconfirmed);
    };
    const growth = capacities.reduce((sum, capacity) => sum + growthOf(capacity), 0);
    return poolSize(this.context) + growth >= (pool.onDemand?.max ?? 0);
  }

  /** No reservation holds back a requester whose pods already run: the others may be waiting for it to finish. */
  private isReservedAgainst({ isRunning }: Requester, { group }: NodeCandidate | GroupCapacity): boolean {
    return !isRunning && this.reserved.has(group.id);
  }

  private groupsFor({ requester, demand }: NodeRequest): readonly GroupCapacity[] {
    const { capacities } = this.context;
    // A pod that the scheduler refused may need another zone, so its trial uses the group with the fewest nodes.
    const ordered = demand?.refusedBefore ? capacities.toSorted((a, b) => a.size - b.size) : capacities;
    return ofTypes(ordered, ({ next }) => next, requester.instanceTypes);
  }

  private freeNode({ requester, demand, only = () => true }: NodeRequest): NodeCandidate | undefined {
    const isOpen = (node: ExistingNode) => !this.taken.has(node) && !this.isReservedAgainst(requester, node);
    const suits = (node: ExistingNode) => only(node) && !(demand && obstacle(demand, node));
    return ofTypes(this.free, (node) => node, requester.instanceTypes).find((node) => isOpen(node) && suits(node));
  }

  private newNode(request: NodeRequest): NodeOrRefusal {
    const { pool } = this.context;
    const { requester, demand, only, isCounted } = request;
    const options = this.groupsFor(request).map((capacity) => ({
      capacity,
      node: nextNodeFor(this.context, capacity, demand),
    }));
    const suited = options.flatMap(({ capacity, node }) => (isCandidate(node) ? [{ capacity, node }] : []));
    const open = suited.filter(({ capacity }) => !this.isReservedAgainst(requester, capacity));
    const first = (among: typeof open) =>
      among.find(({ capacity }) => this.plannedIn(capacity.group.id).length < capacity.booting) ??
      among.find(({ capacity }) => !this.whyNoLaunch(capacity, request));
    // A group whose node size is out of date is tried only if no group is known to fit.
    const choice = first(open.filter(({ capacity, node }) => node === capacity.next)) ?? first(open);
    if (choice && only) return shortage.atNamespaceLimit(pool);
    if (choice && !isCounted && this.awaitsFirstSize(choice.capacity, choice.node)) return shortage.awaitingSize(pool);
    if (choice) return choice.node;
    if (open.length < suited.length) return shortage.queued(pool);

    const refusals = [
      ...open.flatMap(({ capacity }) => this.whyNoLaunch(capacity, request) ?? []),
      ...options.flatMap(({ node }) => (isCandidate(node) ? [] : node)),
    ];
    return refusals.find((refusal) => traitsOf(refusal).cannotLaunch) ?? refusals[0] ?? shortage.noGroup(pool);
  }

  /** Whether a node of unknown size is on its way already. One is enough to learn how large the group's nodes are. */
  private awaitsFirstSize({ group, existing }: GroupCapacity, node: NodeCandidate): boolean {
    const hasUnknownSize = ({ allocatable }: NodeCandidate): boolean => !allocatable;
    return hasUnknownSize(node) && [...this.plannedIn(group.id), ...existing].some(hasUnknownSize);
  }

  private whyNoLaunch(capacity: GroupCapacity, { requester }: NodeRequest): Finding | undefined {
    const { group, cannotGrow } = capacity;
    if (cannotGrow) return cannotGrow;
    if (requester.isBackingOff) return shortage.backingOff(this.context.pool, requester);
    if (this.isFull(capacity)) return shortage.atPoolMaximum(this.context.pool);
    return group.desired + this.launchesIn(capacity) >= group.max ? shortage.atGroupMaximum(group) : undefined;
  }
}
