import type { Node } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { messageOf } from '../../../shared/basics/errors.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { within } from '../../../shared/basics/within.js';
import { getNode, NODES, podsOn, updateNode } from '../../../shared/kube/api.js';
import { type NodeView, viewNode } from '../../../shared/kube/node.js';
import { viewPod } from '../../../shared/kube/pod.js';
import { waitingWritesOf } from '../../../shared/lifecycle/life.js';
import { patiently } from '../../../shared/run/patience.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { noteReadBack } from '../../../shared/run/read-backs.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import type { Evictor } from '../apply/evictor.js';
import { NODES_AT_ONCE, NodeChangedError } from '../apply/node-writer.js';
import { SpotDrainCheck } from './drain-check.js';
import { cordonEdit, countEdit, podsToEvict, spotWarningOf } from './plan.js';

/** A node whose first round takes longer no longer holds up other nodes, or the sweep. */
const HEAD_START = 2 * SECOND;
const ROUND_PAUSE = 2 * SECOND;
/** How long after its warning EC2 ends the machine. */
const NOTICE = 2 * MINUTE;
/** No round starts this close to the function's timeout. */
const LAST_ROUND_MARGIN = 25 * SECOND;

/**
 * Empties nodes that have a Spot warning, with no lock, no slot and no node list. It only cordons and evicts, and both
 * are safe beside any other run. The sweep does the rest: the taint, the status and the terminate call.
 */
export class SpotPath {
  private readonly served = new Set<string>();
  private readonly work: Promise<unknown>[] = [];
  private readonly originals = new Set<string>();
  private readonly drainCheck: SpotDrainCheck;

  constructor(
    private readonly runtime: Runtime,
    private readonly evictor: Evictor,
    private readonly readBacks: ReadBacks,
    private readonly deadline: number,
    private readonly errors: unknown[],
  ) {
    this.drainCheck = new SpotDrainCheck(runtime);
  }

  /** Resolves when each of these nodes has had its first evictions. The work goes on until `finish`. */
  async serve(names: readonly string[]): Promise<void> {
    const { clock, config } = this.runtime;
    const fresh = config.dryRun ? [] : [...new Set(names)].filter((name) => !this.served.has(name));
    for (const name of fresh) this.served.add(name);
    const begin = (name: string): Promise<unknown> => {
      const first = this.round(name);
      this.inBackground(this.repeat(name, first));
      return within(clock, HEAD_START, first);
    };
    await pMap(fresh, begin, { concurrency: NODES_AT_ONCE });
  }

  /** Starts on the nodes that have a Spot warning, and does not wait. */
  serveAmong(nodes: readonly NodeView[]): void {
    this.inBackground(this.serve(nodes.filter(spotWarningOf).map(({ name }) => name)));
  }

  /** For a run whose sweep listed no nodes. */
  async search(): Promise<void> {
    const { kube, config } = this.runtime;
    if (config.dryRun) return;
    const ifWarned = (raw: Node): NodeView[] => [viewNode(raw)].filter(spotWarningOf);
    const listing = await this.orFail('the search for Spot warnings', () => kube.list(NODES, {}, ifWarned));
    this.serveAmong(listing?.items.flat() ?? []);
  }

  async finish(): Promise<void> {
    while (this.work.length > 0) await Promise.all(this.work.splice(0));
  }

  private inBackground(work: Promise<void>): void {
    this.work.push(work.catch((error: unknown) => this.errors.push(error)));
  }

  private async repeat(name: string, first: Promise<boolean>): Promise<void> {
    const { clock } = this.runtime;
    let again = await first;
    while (again && clock.now() < this.deadline - LAST_ROUND_MARGIN) {
      await clock.sleep(ROUND_PAUSE);
      again = await this.round(name);
    }
  }

  /** Gives whether another round is worth making. */
  private async round(name: string): Promise<boolean> {
    return (await this.orFail(`node ${name}`, () => this.cordonAndEvict(name))) ?? false;
  }

  private async cordonAndEvict(name: string): Promise<boolean> {
    const { kube, clock } = this.runtime;
    const warned = await this.drainCheck.check(name);
    if (!warned) return false;
    const { node, warning } = warned;
    noteReadBack(this.readBacks, node.uid, waitingWritesOf(node), clock.now());
    const wasOpen = await updateNode(kube, node, (fresh) => spotWarningOf(fresh) && cordonEdit(fresh, clock.now()));
    const pods = await podsOn(kube, name, viewPod);
    // Nobody evicts before the cordon is on.
    if (wasOpen) for (const { uid } of pods) this.originals.add(uid);
    const due = podsToEvict(pods, this.originals, warned, this.readBacks, clock.now());
    const { accepted, refused } = await this.evictor.send('evict', due, async () => {
      if ((await this.drainCheck.check(name))?.node.uid !== node.uid) throw new NodeChangedError();
    });
    if (accepted.length > 0) await this.count(name, accepted.length);
    // The scheduler may have bound a pod just as the cordon went on, and a budget may refill.
    return wasOpen || (refused.length > 0 && clock.now() < warning.time + NOTICE);
  }

  /** For the node's entry in the history. */
  private async count(name: string, evicted: number): Promise<void> {
    const { kube, log } = this.runtime;
    log.info('Evicted for a Spot warning', { node: name, evicted });
    const writing = getNode(kube, name).then(
      (node) => node && updateNode(kube, node, (fresh) => countEdit(fresh, evicted)),
    );
    await bestEffort(log, 'count evictions on the node', writing);
  }

  /** Outlasts an absence of the API server. Any other failure fails the run, but stops no other node. */
  private async orFail<Result>(what: string, work: () => Promise<Result>): Promise<Result | undefined> {
    const { clock } = this.runtime;
    try {
      return await patiently(clock, this.deadline - LAST_ROUND_MARGIN, work);
    } catch (error) {
      if (!(error instanceof NodeChangedError))
        this.errors.push(new Error(`${what}: ${messageOf(error)}`, { cause: error }));
      return undefined;
    }
  }
}
