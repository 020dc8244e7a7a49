import pMap from 'p-map';
import { isEmpty } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { SECOND } from '../../../shared/basics/time.js';
import { foreignManager } from '../../../shared/config/policy.js';
import { getNode, listNodes } from '../../../shared/kube/api.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { PodView, WorkloadRef } from '../../../shared/kube/pod.js';
import { waitingWritesOf } from '../../../shared/lifecycle/life.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { noteReadBack } from '../../../shared/run/read-backs.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { activeOutages } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import { Journal } from '../history/journal.js';
import type { Snapshot } from '../model/snapshot.js';
import { attentionTest, markTest } from '../signals/attention.js';
import { GroupReader } from './groups.js';
import { PodReader } from './pods.js';
import { StuckPodCheck } from './stuck-pod-check.js';
import { WorkloadReader } from './workloads.js';

/** A pass reads pods for this long, or for three times as long as its list of nodes took. */
const POD_READING_TIME = 10 * SECOND;

export interface Observation extends Snapshot {
  resourceVersion: string;
  /** The nodes that need a decision. */
  flagged: NodeView[];
  /** Marked nodes whose pods there was no time to read. */
  unread: NodeView[];
  /** The groups are from an earlier pass. */
  hasOldGroups: boolean;
}

export interface Scope extends Pick<Snapshot, 'slowNodes'> {
  readLedger(): Promise<Ledger>;
  /** Given by a run that may write. */
  lock?: Lock<Ledger>;
  /** Leave pods unread when time is short, because more passes follow. */
  mayLeavePods?: boolean;
  mayRecallGroups?: boolean;
  /** Is told the nodes as soon as they are known. */
  onNodes?(nodes: readonly NodeView[]): void;
}

/** Gathers the snapshots of one run. A failed read about one node or group goes to `errors` and holds only that. */
export class Observer {
  readonly pods: PodReader;
  private readonly groups: GroupReader;
  private readonly stuckPods: StuckPodCheck;
  private readonly workloads: WorkloadReader;

  constructor(
    private readonly runtime: Runtime,
    errors: unknown[],
    private readonly journal = new Journal(runtime),
    private readonly readBacks: ReadBacks = new Map(),
    isBeingEvicted = (_pod: PodView): boolean => false,
  ) {
    const failed = (error: unknown): string => {
      errors.push(error);
      return messageOf(error);
    };
    this.pods = new PodReader(runtime, failed);
    this.groups = new GroupReader(runtime, failed);
    this.stuckPods = new StuckPodCheck(runtime, failed);
    this.workloads = new WorkloadReader(runtime.kube, failed, isBeingEvicted);
  }

  async observe({ readLedger, lock, mayLeavePods, mayRecallGroups, slowNodes, onNodes }: Scope): Promise<Observation> {
    const { kube, clock, config } = this.runtime;
    const now = clock.now();
    const [{ items: listed, resourceVersion }, stored, { controls, history }] = await Promise.all([
      listNodes(kube),
      readLedger(),
      this.journal.read(),
    ]);
    onNodes?.(listed);
    const listingTime = clock.now() - now;
    const { nodes, ledger } = await this.stuckPods.run(listed, stored, lock);
    const flagged = nodes.filter(attentionTest(config, controls, now, ledger));
    this.noteReadBacks(flagged);
    const marked = this.markedOf(flagged);
    const isRemembered = !isEmpty(ledger.groups) || activeOutages(controls).length > 0;
    const needsGroups =
      flagged.length > 0 || isRemembered || config.health.drainOnScaleIn || config.health.missingNodes;
    const recalled = mayRecallGroups && needsGroups ? this.groups.recall(nodes, flagged, ledger) : undefined;
    const readingTime = mayLeavePods ? Math.max(POD_READING_TIME, 3 * listingTime) : Number.POSITIVE_INFINITY;
    const [groups, unread, unplaced] = await Promise.all([
      recalled ?? (needsGroups ? this.groups.read(nodes, flagged, ledger) : []),
      this.pods.startPass(marked, ledger.resumeAt, clock.now() + readingTime),
      this.pods.readUnplaced(ledger),
    ]);
    const snapshot = { now, nodes, ledger, controls, history, groups, unplaced, pods: this.pods.podsOf(marked) };
    return {
      ...snapshot,
      workloads: new Map(),
      readBacks: this.readBacks,
      slowNodes,
      resourceVersion,
      flagged,
      unread,
      hasOldGroups: recalled !== undefined,
    };
  }

  async withFreshGroups(snapshot: Observation): Promise<Observation> {
    return {
      ...snapshot,
      groups: await this.groups.read(snapshot.nodes, snapshot.flagged, snapshot.ledger),
      hasOldGroups: false,
    };
  }

  async withWorkloads(snapshot: Observation, refs: readonly WorkloadRef[]): Promise<Observation> {
    return { ...snapshot, workloads: await this.workloads.read(refs, snapshot.workloads) };
  }

  async withFreshPods(snapshot: Observation, nodes: readonly NodeView[]): Promise<Observation> {
    await this.pods.read(nodes);
    return { ...snapshot, pods: new Map([...snapshot.pods, ...this.pods.podsOf(nodes)]) };
  }

  /** The snapshot with these nodes, and their pods, read again. Those that have gone are left out. */
  async withFreshNodes(snapshot: Observation, stale: readonly NodeView[]): Promise<Observation> {
    const reread = async ({ name }: NodeView) => [name, await getNode(this.runtime.kube, name)] as const;
    const fresh = new Map(await pMap(stale, reread, { concurrency: 16 }));
    const nodes = snapshot.nodes.flatMap((node) => (fresh.has(node.name) ? (fresh.get(node.name) ?? []) : node));
    const changed = nodes.filter(({ name }) => fresh.has(name));
    this.noteReadBacks(changed);
    return this.withFreshPods({ ...snapshot, nodes, workloads: new Map() }, this.markedOf(changed));
  }

  private noteReadBacks(nodes: readonly NodeView[]): void {
    for (const node of nodes) noteReadBack(this.readBacks, node.uid, waitingWritesOf(node), this.runtime.clock.now());
  }

  private markedOf(nodes: readonly NodeView[]): NodeView[] {
    return nodes.filter(markTest(this.runtime.config)).filter((node) => !foreignManager(this.runtime.config, node));
  }
}
