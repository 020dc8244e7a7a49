import type { Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { byText } from '../../../shared/basics/text.js';
import { SECOND, timeOf } from '../../../shared/basics/time.js';
import { podsPath, UNBOUND_PODS } from '../../../shared/kube/api.js';
import { type NodeView, repelsPods } from '../../../shared/kube/node.js';
import { isUnfinishedWorkload, type PodView, podName, viewPod } from '../../../shared/kube/pod.js';
import { readStartFailures, START_PATIENCE } from '../../../shared/kube/start-failures.js';
import { holdsSlot, lifeOf } from '../../../shared/lifecycle/life.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { podWatch, type Watch } from '../../../shared/run/wait.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Snapshot, UnplacedPod } from '../model/snapshot.js';
import { readRunningSiblings } from './stuck-pods.js';

const READS_AT_ONCE = 32;
/** The pods of a node that is held are read again only this often. */
const REUSE = 15 * SECOND;
/** Of the nodes that only wait, so many are read again in one pass. */
const MOST_REREADS = 100;
/** For more nodes than this, one watch of all pods costs less than a watch for each. */
const MOST_WATCHES = 50;

interface Reading {
  at: number;
  /** Text is the cause of a failed read. */
  pods: PodView[] | string;
  resourceVersion?: string;
}

const selectorOf = ({ name }: NodeView) => ({ fieldSelector: `spec.nodeName=${name}` });

/** Such a node takes new pods while it is queued, so the API server's cache is as good a list of them as any. */
const isOpen = ({ cordoned, taints }: NodeView): boolean => !cordoned && !taints.some(repelsPods);

function asUnplaced(raw: Pod): UnplacedPod[] {
  const pod = viewPod(raw);
  // A gated pod does not wait for room.
  if (!pod.controller || pod.deadline || raw.spec?.schedulingGates?.length) return [];
  return [{ name: podName(pod), controller: pod.controller, createdAt: timeOf(raw.metadata?.creationTimestamp) ?? 0 }];
}

/** In the order of their names, beginning at `first` and wrapping round. */
function rotated(nodes: readonly NodeView[], first = ''): NodeView[] {
  const comesLate = ({ name }: NodeView): number => Number(byText(name, first) < 0);
  return nodes.toSorted((a, b) => comesLate(a) - comesLate(b) || byText(a.name, b.name));
}

/** The pods of marked nodes, for the length of one run. There may be more such nodes than one pass can read. */
export class PodReader {
  private readonly readings = new Map<string, Reading>();
  private readonly fresh = new Set<string>();

  constructor(
    private readonly runtime: Runtime,
    private readonly failed: (error: unknown) => string,
  ) {}

  /**
   * Reads the nodes that hold a slot and then, until `until`, those that are newly marked, those that this run has not
   * read, from `resumeAt` on, and those read longest ago. Gives the nodes that are still unread, in that order.
   */
  async startPass(marked: readonly NodeView[], resumeAt: string | undefined, until: number): Promise<NodeView[]> {
    const { clock } = this.runtime;
    const now = clock.now();
    const recordOf = (node: NodeView) => lifeOf(node, undefined, now).stored;
    const isUnread = ({ uid }: NodeView): boolean => !this.readings.has(uid);
    const ageOf = ({ uid }: NodeView): number => now - (this.readings.get(uid)?.at ?? 0);
    const isNew = (node: NodeView): number => Number(recordOf(node).status === undefined);

    const due = marked.filter((node) => this.isDue(node, now));
    const waiting = due.filter((node) => !holdsSlot(recordOf(node)));
    const unread = rotated(waiting.filter(isUnread), resumeAt).sort((a, b) => isNew(b) - isNew(a));
    const rereads = waiting.filter((node) => !isUnread(node)).sort((a, b) => ageOf(b) - ageOf(a));
    this.fresh.clear();
    const readInTime = (node: NodeView) => (clock.now() < until ? this.readOne(node, isOpen(node)) : undefined);
    await Promise.all([
      this.read(due.filter((node) => holdsSlot(recordOf(node)))),
      pMap([...unread, ...rereads.slice(0, MOST_REREADS)], readInTime, { concurrency: READS_AT_ONCE }),
    ]);
    return unread.filter(isUnread);
  }

  async read(nodes: readonly NodeView[]): Promise<void> {
    await pMap(nodes, (node) => this.readOne(node, false), { concurrency: READS_AT_ONCE });
  }

  /** Only while a slot waits for evicted pods to find room. */
  async readUnplaced({ groups }: Ledger): Promise<Snapshot['unplaced']> {
    if (!Object.values(groups).some(({ slots }) => slots.some(({ controllers }) => controllers))) return undefined;
    return this.runtime.kube.list(podsPath(), UNBOUND_PODS, asUnplaced).then(
      ({ items }) => items.flat(),
      (error: unknown) => void this.failed(error),
    );
  }

  /** Whether its pods were read in this pass, and not from a cache. */
  isFresh = ({ uid }: NodeView): boolean => this.fresh.has(uid);

  podsOf(nodes: readonly NodeView[]): Snapshot['pods'] {
    return new Map(nodes.map(({ name, uid }) => [name, this.readings.get(uid)?.pods ?? 'they have not been listed']));
  }

  /** Watches for the end of any pod that keeps one of these nodes. The next pass reads that node first. */
  watches(nodes: readonly NodeView[]): Watch[] {
    const now = this.runtime.clock.now();
    const watched = nodes.flatMap((node) => {
      const { at = 0, pods = [], resourceVersion } = this.readings.get(node.uid) ?? {};
      const running = typeof pods === 'string' ? [] : pods.filter((pod) => isUnfinishedWorkload(pod, now));
      return resourceVersion && running.length > 0 ? { node, at, resourceVersion, running } : [];
    });
    const nodeOfPod = new Map(watched.flatMap(({ node, running }) => running.map(({ uid }) => [uid, node.uid])));
    const hasEnded = (raw: Pod, isGone: boolean): boolean => {
      const { uid, finished } = viewPod(raw);
      return (isGone || finished) && this.readings.delete(nodeOfPod.get(uid) ?? '');
    };
    if (watched.length <= MOST_WATCHES)
      return watched.map(({ node, resourceVersion }) => podWatch({ resourceVersion, ...selectorOf(node) }, hasEnded));
    const oldest = watched.reduce((a, b) => (b.at < a.at ? b : a));
    return [podWatch({ resourceVersion: oldest.resourceVersion }, hasEnded)];
  }

  private isDue(node: NodeView, now: number): boolean {
    const known = this.readings.get(node.uid);
    if (!known || typeof known.pods === 'string' || now - known.at > REUSE) return true;
    const { stored, phase } = lifeOf(node, undefined, now);
    // A node that was read and still has no status is waiting for a slot.
    return phase !== 'leaving' && !['hold', 'skip'].includes(stored.status?.action ?? 'hold');
  }

  private async withFailures(pods: readonly PodView[], now: number): Promise<PodView[]> {
    const {
      kube,
      config: {
        health: { stuckPods },
      },
    } = this.runtime;
    if (!stuckPods) return readStartFailures(kube, pods, now);
    return readRunningSiblings(kube, await readStartFailures(kube, pods, now, Math.min(START_PATIENCE, stuckPods.for)));
  }

  private async readOne(node: NodeView, mayBeStale: boolean): Promise<void> {
    const { kube, clock } = this.runtime;
    const at = clock.now();
    const reading = await kube
      .list(podsPath(), { ...selectorOf(node), mayBeStale }, viewPod)
      .then(
        async ({ items, resourceVersion }): Promise<Reading> => ({
          at,
          pods: await this.withFailures(items, at),
          resourceVersion,
        }),
      )
      .catch((error: unknown): Reading => ({ at, pods: this.failed(error) }));
    this.readings.set(node.uid, reading);
    if (!mayBeStale) this.fresh.add(node.uid);
  }
}
