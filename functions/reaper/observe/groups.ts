import pMap from 'p-map';
import { lookUp } from '../../../shared/basics/collections.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { hasOnDemandPool } from '../../../shared/config/policy.js';
import { hasTaint, type NodeView, nodePoolOf, otherManager } from '../../../shared/kube/node.js';
import { holdsSlot, lifeOf } from '../../../shared/lifecycle/life.js';
import { groupFinder, isRecent, machineOf, membersOf, nodePoolId } from '../../../shared/machines/group.js';
import { Karpenter } from '../../../shared/machines/karpenter.js';
import { AUTO_SCALING } from '../../../shared/machines/provider.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { bestEffort } from '../../../shared/run/runtime.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { poolsStore } from '../../../shared/state/pools.js';
import type { ObservedGroup } from '../model/snapshot.js';
import { wantsHook } from '../plan/machine-steps.js';
import { joinedInstances } from '../plan/missing-nodes.js';
import { guessGroups } from '../plan/offline.js';

/** Within a run, a group's details are read again only this often. */
const DETAILS_REUSE = 15 * SECOND;
/** Longer than a pod's usual grace period. */
const GROUPS_REUSE = 45 * SECOND;
/** A node this young may be a replacement. */
const YOUNG = 15 * MINUTE;

type Details = Pick<ObservedGroup, 'nodegroup' | 'busyWith' | 'readError' | 'hooked'>;

/** How much must be known of a group. */
const NEEDS = { nothing: 0, rules: 1, whetherBusy: 2 };

/** The cluster's groups, for the length of one run. All of an account's Auto Scaling calls share one rate limit. */
export class GroupReader {
  private readonly details = new Map<string, { at: number; need: number; value: Details }>();
  private last?: { at: number; groups: ObservedGroup[] };

  constructor(
    private readonly runtime: Runtime,
    private readonly failed: (error: unknown) => string,
  ) {}

  /** The groups as last read, unless that is long ago or these nodes show that they have changed. */
  recall(nodes: readonly NodeView[], flagged: readonly NodeView[], ledger: Ledger): ObservedGroup[] | undefined {
    const now = this.runtime.clock.now();
    if (!this.last || now - this.last.at > GROUPS_REUSE) return undefined;
    const { groups } = this.last;
    const groupOf = groupFinder(groups);
    const isNewcomer = (node: NodeView): boolean =>
      now - node.createdAt < YOUNG &&
      !otherManager(node) &&
      (machineOf(groupOf(node), node)?.state ?? 'starting') === 'starting';
    const lacksDetails = (group: ObservedGroup): boolean =>
      this.needOf(group, flagged, ledger) > (this.details.get(group.id)?.need ?? NEEDS.nothing);
    return nodes.some(isNewcomer) || groups.some(lacksDetails) ? undefined : groups;
  }

  async read(nodes: readonly NodeView[], flagged: readonly NodeView[], ledger: Ledger): Promise<ObservedGroup[]> {
    const { autoScaling, clock, config } = this.runtime;
    const at = clock.now();
    const joined = this.runtime.config.health.missingNodes ? joinedInstances(nodes) : undefined;
    const askedSizes = this.readAskedSizes(flagged);
    const complete = async (group: ObservedGroup): Promise<ObservedGroup> => {
      const frozen = !group.canLaunch ? { busyWith: 'has its Launch process suspended' } : undefined;
      const lacksNodes = joined && membersOf(group).some(({ id }) => !joined.has(id));
      const details = await this.detailsOf(
        group,
        Math.max(this.needOf(group, flagged, ledger), lacksNodes ? NEEDS.rules : NEEDS.nothing),
      );
      const launchesFail = await this.launchesFail(group, flagged);
      return { ...group, ...details, ...frozen, launchesFail, askedSize: (await askedSizes).get(group.id) };
    };
    const [scalingGroups, nodePools] = await Promise.all([
      autoScaling
        .clusterGroups({ withWarmPools: config.health.drainOnScaleIn })
        .then((found) => pMap(found, complete, { concurrency: 4 })),
      this.readNodePools(nodes, ledger),
    ]);
    this.last = { at, groups: [...scalingGroups, ...nodePools] };
    return this.last.groups;
  }

  /** By group id. A ledger that cannot be read leaves the pools function's calls as unknown as anybody else's. */
  private async readAskedSizes(flagged: readonly NodeView[]): Promise<Map<string, number>> {
    const { kube, config, clock, log } = this.runtime;
    const matters = flagged.length > 0 && hasOnDemandPool(config);
    const ledger = matters ? await bestEffort(log, "read the pools' ledger", poolsStore(kube).read()) : undefined;
    const sizes = Object.entries(ledger?.groups ?? {}).flatMap(([id, { asked }]) =>
      asked && isRecent(asked.at, clock.now()) ? [[id, asked.desired] as const] : [],
    );
    return new Map(sizes);
  }

  private async launchesFail(group: ObservedGroup, flagged: readonly NodeView[]): Promise<boolean> {
    const hasIdleNode = flagged.some((node) => machineOf(group, node) && hasTaint(node, IDLE_TAINT));
    if (!hasIdleNode || membersOf(group).length >= group.desired) return false;
    const { autoScaling, log } = this.runtime;
    return (
      !group.canLaunch ||
      (await bestEffort(log, 'read scaling activities', autoScaling.launchFailure(group))) !== undefined
    );
  }

  /** If the NodeClaims cannot be listed, the nodes' labels stand in. That keeps their slots, and starts nothing. */
  private async readNodePools(nodes: readonly NodeView[], ledger: Ledger): Promise<ObservedGroup[]> {
    const { kube, config, clock } = this.runtime;
    if (!config.removal.karpenter) return [];
    const remembered = Object.entries(ledger.groups).flatMap(([id, { name }]) => (id === nodePoolId(name) ? name : []));
    return new Karpenter(kube).groups(nodes, remembered).catch((error: unknown) => {
      const readError = this.failed(error);
      return guessGroups(nodes.filter(nodePoolOf), config, clock.now()).map((group) => ({ ...group, readError }));
    });
  }

  /** Only a node without a slot cares whether its group is busy. */
  private needOf(group: ObservedGroup, flagged: readonly NodeView[], ledger: Ledger): number {
    const now = this.runtime.clock.now();
    if (group.provider !== AUTO_SCALING) return NEEDS.nothing;
    const members = flagged.filter((node) => machineOf(group, node));
    if (lookUp(ledger.groups, group.id)?.missingNodes) return NEEDS.whetherBusy;
    if (members.some((node) => !holdsSlot(lifeOf(node, group, now).stored))) return NEEDS.whetherBusy;
    return members.length > 0 || Object.hasOwn(ledger.groups, group.id) ? NEEDS.rules : NEEDS.nothing;
  }

  private async detailsOf(group: ObservedGroup, need: number): Promise<Details> {
    const at = this.runtime.clock.now();
    const known = this.details.get(group.id);
    if (known && at - known.at <= DETAILS_REUSE && need <= known.need) return known.value;
    const value = await this.readDetails(group, need).catch((error: unknown) => ({ readError: this.failed(error) }));
    this.details.set(group.id, { at, need, value });
    return value;
  }

  private async readDetails(group: ObservedGroup, need: number): Promise<Details> {
    const { autoScaling, nodegroups, config } = this.runtime;
    const [hooked, { nodegroup }, isRefreshing] = await Promise.all([
      wantsHook(config, group) ? autoScaling.hasHook(group) : undefined,
      need >= NEEDS.rules ? nodegroups.describe(group) : group,
      need >= NEEDS.whetherBusy && autoScaling.isRefreshing(group),
    ]);
    if (nodegroup && ['UPDATING', 'DELETING'].includes(nodegroup.status))
      return { hooked, nodegroup, busyWith: `is ${nodegroup.status} in EKS` };
    return { hooked, nodegroup, busyWith: isRefreshing ? 'is in an instance refresh' : undefined };
  }
}
