import type { Notice } from '../../../shared/aws/chat.js';
import { sameData } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { medicCommand } from '../../../shared/names/commands.js';
import { NODE_HISTORY } from '../../../shared/names/events.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { bestEffort } from '../../../shared/run/runtime.js';
import type { Controls } from '../../../shared/state/controls.js';
import { controlsStore, withoutExpired } from '../../../shared/state/controls.js';
import type { HistoryEntry } from '../../../shared/state/history.js';
import { toHistoryRecord } from '../../../shared/state/history.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import type { Store } from '../../../shared/state/store.js';
import { isDamaged } from '../../../shared/state/stored.js';
import type { Outcome } from '../model/outcome.js';
import type { Snapshot } from '../model/snapshot.js';
import { newsOf, noticeOfEntry, situationsOf } from '../notices/notices.js';
import type { Plan } from '../plan/plan.js';
import { Recorder } from './recorder.js';

/** Keeps the controls and the history during one run, and tells people what is new in them. */
export class Journal {
  private readonly controls: Store<Controls>;
  private readonly recorder: Recorder;
  private telling: Promise<unknown> = Promise.resolve();

  constructor(private readonly runtime: Runtime) {
    this.controls = controlsStore(runtime.kube);
    this.recorder = new Recorder(runtime);
  }

  async read(): Promise<Pick<Snapshot, 'controls' | 'history'>> {
    const [controls, history] = await Promise.all([this.readControls(), this.recorder.read()]);
    return { controls, history };
  }

  /** Before any node is touched. */
  async save(plan: Plan, snapshot: Snapshot): Promise<void> {
    await Promise.all([
      this.saveControls(plan, snapshot),
      this.recorder.intend(plan, snapshot).then((entries) => this.publish(entries)),
    ]);
  }

  async confirm(outcomes: readonly Outcome[]): Promise<void> {
    this.publish(await this.recorder.confirm(outcomes));
  }

  /** When the run's last steps have ended. */
  async close(outcomes: readonly Outcome[], lock: Lock<Ledger>): Promise<void> {
    await this.confirm(outcomes);
    this.publish(await this.recorder.close(lock));
  }

  /** Resolves when every event and notice has been sent. The run goes on meanwhile. */
  async flush(): Promise<void> {
    await this.telling;
  }

  /** A mute that cannot be read may be all that keeps nodes from a broken checker, so the sweep fails. */
  private readControls(): Promise<Controls> {
    return this.controls.read().catch((error: unknown) => {
      if (!isDamaged(error)) throw error;
      const cure = `To start a new one: ${medicCommand(this.runtime.config, 'repair')}`;
      throw new Error(`${messageOf(error)}. ${cure}`, { cause: error });
    });
  }

  private async saveControls({ ledger, outages }: Plan, snapshot: Snapshot): Promise<void> {
    const { chat, config } = this.runtime;
    let news: Notice[] = [];
    await this.controls.update((current) => {
      // If someone has lifted an outage meanwhile, the next plan starts from that.
      const isAsSeen = sameData(current.outages, snapshot.controls.outages);
      const next = { ...withoutExpired(current, ledger, snapshot.now), ...(isAsSeen && { outages }) };
      if (!chat) return next;
      const situations = situationsOf(ledger, next, config);
      news = newsOf(situations, current);
      return { ...next, announced: situations.map(({ thread, ending }) => ({ thread, ending })) };
    });
    this.later('send notices', () => this.tell(news));
  }

  private publish(entries: readonly HistoryEntry[]): void {
    const { log, bus, config } = this.runtime;
    const details = entries.map((entry) => ({ ...toHistoryRecord(entry), cluster: config.cluster }));
    for (const detail of details) log.info('Node history', detail);
    const events = details.map((detail) => ({ 'detail-type': NODE_HISTORY, detail }) as const);
    this.later('publish history', () => bus.publish(events));
    this.later('send notices', () => this.tell(entries.map(noticeOfEntry)));
  }

  /** One at a time, because the first notice of a thread opens it. */
  private async tell(notices: readonly Notice[]): Promise<void> {
    for (const notice of notices) await this.runtime.chat?.tell(notice);
  }

  private later(what: string, send: () => Promise<void>): void {
    this.telling = this.telling.then(() => bestEffort(this.runtime.log, what, send()));
  }
}
