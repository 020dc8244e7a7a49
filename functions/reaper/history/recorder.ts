import pMap from 'p-map';
import { getNode } from '../../../shared/kube/api.js';
import { lifeOf } from '../../../shared/lifecycle/life.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { BLANK_HISTORY, type History, type HistoryEntry, historyStore } from '../../../shared/state/history.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import type { Store } from '../../../shared/state/store.js';
import { isDamaged } from '../../../shared/state/stored.js';
import type { NodeState } from '../model/node-state.js';
import type { Outcome } from '../model/outcome.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Plan } from '../plan/plan.js';
import { entryFor, entryForMachine } from './entry.js';
import type { Verdict } from './verdicts.js';
import { newlyConfirmed, verdictOf, verdictsFrom, withIntentions, withVerdicts } from './verdicts.js';

interface Intention {
  entry: HistoryEntry;
  state: NodeState;
}

/** Keeps the history during one run. Its methods give the entries that they confirmed. */
export class Recorder {
  private readonly store: Store<History>;
  private history?: History;
  private isDamaged = false;
  /** What this run has set out to do, and has not seen done. By the entry's id. */
  private readonly open = new Map<string, Intention>();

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
  async intend({ nodes, machineSteps }: Plan, snapshot: Snapshot): Promise<HistoryEntry[]> {
    // Nothing is gained by stopping every removal for the sake of old entries.
    if (this.isDamaged) {
      const copy = await this.store.replaceDamaged(BLANK_HISTORY);
      this.runtime.log.warn('The history was damaged, and starts afresh', { error: `the old one is kept as ${copy}` });
      this.isDamaged = false;
    }
    const ofMachines = machineSteps.flatMap((step) => entryForMachine(step, snapshot.now) ?? []);
    const ofNodes = nodes.flatMap((plan) => {
      const entry = entryFor(plan, snapshot.now);
      if (entry) this.open.set(entry.id, { entry, state: plan.state });
      return entry ?? [];
    });
    const verdictOn = verdictsFrom(snapshot);
    const judge = (entry: HistoryEntry): Verdict => {
      const verdict = verdictOn(entry);
      // A slow step of an earlier pass may still be about to do it.
      return verdict === 'didNotHappen' && this.open.has(entry.id) ? 'unknown' : verdict;
    };
    return this.write(judge, [...ofNodes, ...ofMachines]);
  }

  /** After the plans are carried out. */
  async confirm(outcomes: readonly Outcome[]): Promise<HistoryEntry[]> {
    const now = this.runtime.clock.now();
    const done = outcomes.filter(({ result }) => result === 'done').flatMap(({ plan }) => entryFor(plan, now) ?? []);
    const happened = done.filter(({ outcome }) => outcome !== 'interrupted');
    const ids = new Set(happened.map(({ id }) => id));
    // When very many nodes go at once, the ConfigMap has no room for all their entries. Those are published all the same.
    const stored = new Set(this.history?.entries.map(({ id }) => id));
    const unstored = happened.filter(({ id }) => !stored.has(id) && this.open.delete(id));
    const confirmed = await this.write(({ id }) => (ids.has(id) ? 'happened' : 'unknown'), []);
    return [...confirmed, ...unstored.map((entry) => ({ ...entry, unconfirmed: undefined }))];
  }

  /** Once no step is under way, a node's record tells a call that was refused from one that got no answer. */
  async close(lock: Lock<Ledger>): Promise<HistoryEntry[]> {
    const { kube, clock } = this.runtime;
    const verdicts = new Map<string, Verdict>();
    const judge = async ({ entry, state }: Intention): Promise<void> => {
      const node = await getNode(kube, state.node.name);
      if (node?.uid === state.node.uid)
        verdicts.set(entry.id, verdictOf(entry, node, lifeOf(node, state.group, clock.now())));
    };
    const doubtful = [...this.open.values()].filter(({ entry }) => entry.outcome !== 'interrupted');
    this.open.clear();
    if (doubtful.length === 0) return [];
    await pMap(doubtful, judge, { concurrency: 16 });
    // Another run may be about to make the call that this one did not.
    await lock.read();
    return this.write(({ id }) => verdicts.get(id) ?? 'unknown', []);
  }

  private async write(judge: (entry: HistoryEntry) => Verdict, intended: HistoryEntry[]): Promise<HistoryEntry[]> {
    let confirmed: HistoryEntry[] = [];
    if (intended.length === 0 && !this.history?.entries.some(({ unconfirmed }) => unconfirmed)) return confirmed;
    this.history = await this.store.update((current) => {
      const entries = withVerdicts(current, judge);
      confirmed = newlyConfirmed(current, entries);
      return withIntentions(entries, intended);
    });
    for (const { id } of confirmed) this.open.delete(id);
    return confirmed;
  }
}
