import pMap from 'p-map';
import { getNode } from '../../../shared/kube/api.js';
import { lifeOf } from '../../../shared/lifecycle/life.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { BLANK_HISTORY, type History, type HistoryEntry, historyStore } from '../../../shared/state/history.js';
import type { Store } from '../../../shared/state/store.js';
import { isDamaged } from '../../../shared/state/stored.js';
import type { NodePlan } from '../plan/node-plan.js';
import type { Outcome } from '../plan/outcome.js';
import type { Snapshot } from '../snapshot.js';
import { entryFor } from './entry.js';
import { newlyConfirmed, settled, type Verdict, verdictOf, verdictsFrom, withIntentions } from './journal.js';

/** Keeps the history during one run. Its methods give the entries that they confirmed. */
export class Recorder {
  private readonly store: Store<History>;
  private history?: History;
  private isDamaged = false;
  private intended = new Map<NodePlan, HistoryEntry>();

  constructor(private readonly runtime: Runtime) {
    this.store = historyStore(runtime.kube);
  }

  /** Only the holder of the lock writes it, so one read serves the run. */
  async read(): Promise<History> {
    this.history ??= await this.store.read().catch((error: unknown) => {
      if (!isDamaged(error)) throw error;
      this.isDamaged = true;
      return BLANK_HISTORY;
    });
    return this.history;
  }

  /** Before the plans are carried out. */
  async intend(plans: readonly NodePlan[], snapshot: Snapshot): Promise<HistoryEntry[]> {
    // Nothing is gained by stopping every removal for the sake of old entries.
    if (this.isDamaged) {
      const copy = await this.store.replaceDamaged(BLANK_HISTORY);
      this.runtime.log.warn('The history was damaged, and starts afresh', { error: `the old one is kept as ${copy}` });
      this.isDamaged = false;
    }
    this.intended = new Map();
    for (const plan of plans) {
      const entry = entryFor(plan, snapshot.now);
      if (entry) this.intended.set(plan, entry);
    }
    return this.write(verdictsFrom(snapshot, plans), [...this.intended.values()]);
  }

  /** After they have been. */
  async settle(outcomes: readonly Outcome[]): Promise<HistoryEntry[]> {
    const verdicts = new Map<string, Verdict>();
    const judge = async (outcome: Outcome): Promise<void> => {
      const entry = this.intended.get(outcome.plan);
      if (entry && entry.outcome !== 'interrupted') verdicts.set(entry.id, await this.verdictOn(entry, outcome));
    };
    await pMap(outcomes, judge, { concurrency: 16 });
    return this.write(({ id }) => verdicts.get(id) ?? 'unknown', []);
  }

  /** After a failure, the node's record tells a refused call from one that got no answer. */
  private async verdictOn(entry: HistoryEntry, { plan: { subject }, result }: Outcome): Promise<Verdict> {
    if (result === 'done') return 'happened';
    const { kube, clock } = this.runtime;
    const node = await getNode(kube, subject.node.name);
    return node?.uid === subject.node.uid ? verdictOf(entry, lifeOf(node, subject.group, clock.now())) : 'unknown';
  }

  private async write(judge: (entry: HistoryEntry) => Verdict, intended: HistoryEntry[]): Promise<HistoryEntry[]> {
    let confirmed: HistoryEntry[] = [];
    if (intended.length === 0 && !this.history?.entries.some(({ unconfirmed }) => unconfirmed)) return confirmed;
    this.history = await this.store.update((current) => {
      const entries = settled(current, judge);
      confirmed = newlyConfirmed(current, entries);
      return withIntentions(entries, intended);
    });
    return confirmed;
  }
}
