import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { within } from '../../../shared/basics/within.js';
import type { MetricValues } from '../../../shared/names/metrics.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import type { Job, RunEnd } from '../../../shared/run/run-loop.js';
import { runLocked } from '../../../shared/run/run-loop.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { bestEffort } from '../../../shared/run/runtime.js';
import type { NextPass } from '../../../shared/run/wait.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { ledgerStore } from '../../../shared/state/ledger.js';
import { Lock } from '../../../shared/state/lock.js';
import { Announcer } from '../apply/announcer.js';
import { Applier } from '../apply/applier.js';
import type { Evictor } from '../apply/evictor.js';
import { LeaseAndPauseCheck } from '../apply/lease-and-pause-check.js';
import { Journal } from '../history/journal.js';
import type { NodeResult, Outcome } from '../model/outcome.js';
import { untried, withCallFailures } from '../model/outcome.js';
import type { Planned } from '../observe/fresh-plans.js';
import { FreshPlanner, planWithWorkloads } from '../observe/fresh-plans.js';
import type { Scope } from '../observe/observer.js';
import { Observer } from '../observe/observer.js';
import type { NodeDecision } from '../plan/plan.js';
import { decisionsOf, toDecisions } from '../plan/plan.js';
import { runMetrics, standingMetrics } from './metrics.js';
import { freshGroupsDueAt, nextPassAt } from './next-pass.js';
import { watchesFor } from './watches.js';

/** Events that are still unsent this close to the function's timeout are given up. */
const LAST_EVENT_MARGIN = 3 * SECOND;

/** What a sweep would do first. Writes nothing. */
export async function previewRemovals(runtime: Runtime, errors: unknown[]): Promise<NodeDecision[]> {
  const observer = new Observer(runtime, errors);
  const snapshot = await observer.observe({ readLedger: () => ledgerStore(runtime.kube).read() });
  return decisionsOf((await planWithWorkloads(observer, snapshot, runtime.config)).plan);
}

/** The part of a run that needs the lock: pass after pass of observing, planning and applying. */
export class Sweep implements Job {
  private readonly lock: Lock<Ledger>;
  private readonly journal: Journal;
  private readonly observer: Observer;
  private readonly planner: FreshPlanner;
  private readonly announcer: Announcer;
  private readonly applier: Applier;
  /** The last word on each node, by name. */
  private readonly outcomes = new Map<string, Outcome>();
  private standing?: MetricValues;
  private progressAt = 0;
  private recallsGroupsUntil = 0;

  constructor(
    private readonly runtime: Runtime,
    deadline: number,
    evictor: Evictor,
    readBacks: ReadBacks,
    readonly errors: unknown[],
    private readonly onNodes: Scope['onNodes'],
  ) {
    this.lock = new Lock(ledgerStore(runtime.kube), runtime.clock, deadline);
    this.journal = new Journal(runtime);
    this.observer = new Observer(runtime, this.errors, this.journal, readBacks, evictor.isRemoving);
    this.planner = new FreshPlanner(runtime.config, this.observer, this.lock);
    this.announcer = new Announcer(runtime);
    this.applier = new Applier(runtime, new LeaseAndPauseCheck(this.lock), evictor, this.announcer, this.errors);
  }

  async run(): Promise<RunEnd> {
    try {
      return await runLocked(this.runtime, this.lock, this);
    } finally {
      const { clock } = this.runtime;
      const sent = Promise.all([this.announcer.flush(), this.journal.flush()]);
      await within(clock, this.lock.deadline - LAST_EVENT_MARGIN - clock.now(), sent);
    }
  }

  /** The last word on every node that the run looked at. */
  decisions(): NodeDecision[] {
    return toDecisions([...this.outcomes].map(([name, { decision }]) => [name, decision]));
  }

  metrics(succeeded: boolean): MetricValues {
    const SweepSucceeded = Number(succeeded);
    if (!this.standing) return { SweepSucceeded };
    return { SweepSucceeded, ...this.standing, ...runMetrics([...this.outcomes.values()]) };
  }

  async pass(wasWoken: boolean): Promise<NextPass | undefined> {
    const { config, clock } = this.runtime;
    const mayRecallGroups = !wasWoken && clock.now() < this.recallsGroupsUntil;
    const scope = {
      mayLeavePods: !config.dryRun,
      mayRecallGroups,
      slowNodes: this.applier.slowNodes(),
      onNodes: this.onNodes,
    };
    const planned = await this.planner.planAll(scope);
    const { plan, snapshot } = planned;
    if (config.dryRun) {
      for (const node of plan.nodes) this.announcer.add(node, node.decision);
      this.standing = standingMetrics(plan.nodes.map(untried), plan.ledger, snapshot, config);
      return undefined;
    }

    const results = await this.carryOut(planned);
    void this.announcer.flush();
    const outcomes = results.map(({ outcome }) => outcome);
    const resumeAt = snapshot.unread[0]?.name;
    const ledger = await this.lock.update((current) => ({
      ...withCallFailures(current, outcomes, clock.now()),
      resumeAt,
    }));
    this.standing = standingMetrics(outcomes, ledger, snapshot, config);

    this.recallsGroupsUntil = freshGroupsDueAt(results);
    const at = nextPassAt(results, plan, this.progressAt, clock.now());
    if (!config.removal.watch) return at === undefined ? undefined : { at };
    const watches = watchesFor(planned, this.observer.pods, config);
    return { at: Math.min(clock.now() + MINUTE, at ?? Number.POSITIVE_INFINITY), watches };
  }

  async finish(): Promise<void> {
    const outcomes = (await this.applier.finishSlowWork()).map(({ outcome }) => outcome);
    for (const outcome of outcomes) this.keep(outcome);
    // What stays unconfirmed is confirmed or dropped by the next run.
    await bestEffort(this.runtime.log, 'confirm the history', this.journal.close(outcomes, this.lock));
  }

  /** A node that has changed under its plan is read and planned again at once, without the list of all nodes. */
  private async carryOut(planned: Planned): Promise<NodeResult[]> {
    const latest = new Map<string, NodeResult>();
    for (let next: Planned | undefined = planned; next; ) {
      await this.journal.save(this.applier.withoutSlowNodes(next.plan), next.snapshot);
      const results: NodeResult[] = await this.applier.apply(next);
      for (const result of results) {
        latest.set(result.outcome.plan.state.node.uid, result);
        this.keep(result.outcome);
        if (result.progressed) this.progressAt = this.runtime.clock.now();
      }
      await this.journal.confirm(results.map(({ outcome }) => outcome));
      const changed = results.filter(({ hasChanged }) => hasChanged).map(({ outcome }) => outcome.plan.state.node);
      next = changed.length > 0 ? await this.planner.planAgain(next.snapshot, changed) : undefined;
    }
    return [...latest.values()];
  }

  /** A later `Terminating` does not replace our own `Terminated`, which tells the user more. */
  private keep(outcome: Outcome): void {
    const { node, phase } = outcome.plan.state;
    if (phase !== 'leaving' || this.outcomes.get(node.name)?.decision.action !== 'terminate')
      this.outcomes.set(node.name, outcome);
  }
}
