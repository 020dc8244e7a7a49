import pMap from 'p-map';
import { isEmpty } from '../../shared/basics/collections.js';
import { messageOf } from '../../shared/basics/errors.js';
import { SECOND } from '../../shared/basics/time.js';
import { listNodes, podsOn } from '../../shared/kube/api.js';
import { type NodeView, otherManager } from '../../shared/kube/node.js';
import { type PodView, viewPod } from '../../shared/kube/pod.js';
import { lifeOf } from '../../shared/lifecycle/life.js';
import { machineOf } from '../../shared/machines/group.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { activeOutages } from '../../shared/state/controls.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { Memory } from './memory.js';
import { attentionTest, markTest } from './plan/case.js';
import { wantsHook } from './plan/hooks.js';
import type { ObservedGroup, Snapshot } from './snapshot.js';

const READS_AT_ONCE = 16;
/** Within a run, facts that no step depends on are read again only this often. */
const REUSE = 15 * SECOND;

type GroupFacts = Pick<ObservedGroup, 'nodegroup' | 'busyWith' | 'readError' | 'hooked'>;

export interface Observation extends Snapshot {
  resourceVersion: string;
}

/** Gathers the snapshots of one run. A failed read about one node or group goes to `errors` and holds only that. */
export class Observer {
  private readonly pods = new Map<string, { at: number; pass: number; value: PodView[] | string }>();
  private readonly groupFacts = new Map<string, { at: number; detailed: boolean; value: GroupFacts }>();
  private pass = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly errors: unknown[],
    private readonly memory = new Memory(runtime),
  ) {}

  async observe(readLedger: () => Promise<Ledger>): Promise<Observation> {
    const { kube, clock, config } = this.runtime;
    const now = clock.now();
    this.pass++;
    const [{ items: nodes, resourceVersion }, ledger, { controls, history }] = await Promise.all([
      listNodes(kube),
      readLedger(),
      this.memory.read(),
    ]);
    const flagged = nodes.filter(attentionTest(config, controls, now));
    const marked = flagged.filter(markTest(config)).filter((node) => !otherManager(node));
    const isRemembered = !isEmpty(ledger.groups) || activeOutages(controls).length > 0;
    const needsGroups = flagged.length > 0 || isRemembered || config.health.drainOnScaleIn;
    const [groups] = await Promise.all([
      needsGroups ? this.readGroups(flagged, ledger, now) : [],
      this.readPods(marked.filter((node) => this.needsFreshPods(node, now))),
    ]);
    return { now, nodes, resourceVersion, ledger, controls, history, groups, pods: this.podsOf(marked) };
  }

  /** The snapshot with fresh pods for these nodes, or undefined if they all are fresh. */
  async withFreshPods(snapshot: Observation, nodes: readonly NodeView[]): Promise<Observation | undefined> {
    const stale = nodes.filter(({ uid }) => this.pods.get(uid)?.pass !== this.pass);
    if (stale.length === 0) return undefined;
    await this.readPods(stale);
    return { ...snapshot, pods: new Map([...snapshot.pods, ...this.podsOf(stale)]) };
  }

  private needsFreshPods(node: NodeView, now: number): boolean {
    const known = this.pods.get(node.uid);
    if (!known || typeof known.value === 'string' || now - known.at > REUSE) return true;
    const { record, phase } = lifeOf(node, undefined, now);
    return phase !== 'leaving' && record.status?.action !== 'hold' && record.status?.action !== 'skip';
  }

  private podsOf(nodes: readonly NodeView[]): Snapshot['pods'] {
    return new Map(nodes.map(({ name, uid }) => [name, this.pods.get(uid)?.value ?? 'they have not been listed']));
  }

  private async readPods(nodes: readonly NodeView[]): Promise<void> {
    const { kube, clock } = this.runtime;
    const read = async ({ name, uid }: NodeView): Promise<void> => {
      const value = await podsOn(kube, name, viewPod).catch((error: unknown) => this.failed(error));
      this.pods.set(uid, { at: clock.now(), pass: this.pass, value });
    };
    await pMap(nodes, read, { concurrency: READS_AT_ONCE });
  }

  private async readGroups(flagged: readonly NodeView[], ledger: Ledger, now: number): Promise<ObservedGroup[]> {
    const groups = await this.runtime.autoScaling.clusterGroups();
    const complete = async (group: ObservedGroup): Promise<ObservedGroup> => {
      const detailed = Object.hasOwn(ledger.groups, group.id) || flagged.some((node) => machineOf(group, node));
      let known = this.groupFacts.get(group.id);
      if (!known || now - known.at > REUSE || (detailed && !known.detailed)) {
        const value = await this.readGroupFacts(group, detailed).catch((error: unknown) => ({
          readError: this.failed(error),
        }));
        known = { at: now, detailed, value };
        this.groupFacts.set(group.id, known);
      }
      const frozen = !group.canLaunch ? { busyWith: 'has its Launch process suspended' } : undefined;
      return { ...group, ...known.value, ...frozen };
    };
    return pMap(groups, complete, { concurrency: 4 });
  }

  private async readGroupFacts(group: ObservedGroup, detailed: boolean): Promise<GroupFacts> {
    const { autoScaling, nodegroups, config } = this.runtime;
    const [hooked, { nodegroup }, isRefreshing] = await Promise.all([
      wantsHook(config, group) ? autoScaling.hasHook(group) : undefined,
      detailed ? nodegroups.describe(group) : group,
      detailed && autoScaling.isRefreshing(group),
    ]);
    const isChanging = nodegroup && ['UPDATING', 'DELETING'].includes(nodegroup.status);
    const busyWith = isChanging
      ? `is ${nodegroup.status} in EKS`
      : isRefreshing
        ? 'is in an instance refresh'
        : undefined;
    return { hooked, nodegroup, busyWith };
  }

  private failed(error: unknown): string {
    this.errors.push(error);
    return messageOf(error);
  }
}
