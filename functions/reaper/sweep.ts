import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { within } from '../../shared/basics/within.js';
import type { MetricValues } from '../../shared/names/metrics.js';
import { type Job, type RunEnd, runLocked } from '../../shared/run/run-loop.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import type { NextPass } from '../../shared/run/wait.js';
import { type Ledger, ledgerStore } from '../../shared/state/ledger.js';
import { Lock } from '../../shared/state/lock.js';
import { Announcer } from './apply/announcer.js';
import type { Evictor } from './apply/evictor.js';
import { Gate } from './apply/gate.js';
import { Applier } from './apply.js';
import { Memory } from './memory.js';
import { runMetrics, standingMetrics } from './metrics.js';
import { Observer, type Scope } from './observe.js';
import { nextPassAt } from './plan/next-pass.js';
import { type NodeResult, type Outcome, untried, withSetbacks } from './plan/outcome.js';
import { decisionsOf, type NodeDecision, planRemovals, toDecisions } from './plan.js';
import { type Planned, Planner } from './planner.js';
import { watchesFor } from './watches.js';

/** Events that are still unsent this close to the function's timeout are given up. */
const LAST_EVENT_MARGIN = 3 * SECOND;

/** What a sweep would do first. Writes nothing. */
export async function previewRemovals(runtime: Runtime, errors: unknown[]): Promise<NodeDecision[]> {
  const snapshot = await new Observer(runtime, errors).observe({ readLedger: () => ledgerStore(runtime.kube).read() });
  return decisionsOf(planRemovals(snapshot, runtime.config));
}

/** The part of a run that needs the lock: pass after pass of observing, planning and applying. */
export class Sweep implements Job {
  private readonly lock: Lock<Ledger>;
  private readonly memory: Memory;
  private readonly observer: Observer;
  private readonly planner: Planner;
  private readonly announcer: Announcer;
  private readonly applier: Applier;
  /** The last word on each node, by name. */
  private readonly outcomes = new Map<string, Outcome>();
  private standing?: MetricValues;
  private progressAt = 0;

  constructor(
    private readonly runtime: Runtime,
    deadline: number,
    evictor: Evictor,
    readonly errors: unknown[],
    private readonly onNodes: Scope['onNodes'],
  ) {
    this.lock = new Lock(ledgerStore(runtime.kube), runtime.clock, deadline);
    this.memory = new Memory(runtime);
    this.observer = new Observer(runtime, this.errors, this.memory);
    this.planner = new Planner(runtime.config, this.observer, this.lock);
    this.announcer = new Announcer(runtime);
    this.applier = new Applier(runtime, new Gate(this.lock), evictor, this.announcer, this.errors);
  }

  async run(): Promise<RunEnd> {
    try {
      return await runLocked(this.runtime, this.lock, this);
    } finally {
      const { clock } = this.runtime;
      const sent = Promise.all([this.announcer.flush(), this.memory.flush()]);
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
    const scope = { mayLeavePods: !config.dryRun, mayRecallGroups: !wasWoken, onNodes: this.onNodes };
    const planned = await this.planner.planAll(scope);
    const { plan, snapshot } = planned;
    if (config.dryRun) {
      for (const node of plan.nodes) this.announcer.add(node, node.decision);
      this.standing = standingMetrics(plan.nodes.map(untried), plan.ledger, snapshot);
      return undefined;
    }

    const results = await this.carryOut(planned);
    void this.announcer.flush();
    const outcomes = results.map(({ outcome }) => outcome);
    const resumeAt = snapshot.unread[0]?.name;
    const ledger = await this.lock.update((current) => ({ ...withSetbacks(current, outcomes, clock.now()), resumeAt }));
    this.standing = standingMetrics(outcomes, ledger, snapshot);

    const at = nextPassAt(results, plan.settlesAt, this.progressAt, clock.now());
    if (!config.removal.watch) return at === undefined ? undefined : { at };
    const watches = watchesFor(planned, this.observer.pods, config);
    return { at: Math.min(clock.now() + MINUTE, at ?? Number.POSITIVE_INFINITY), watches };
  }

  async settle(): Promise<void> {
    const outcomes = (await this.applier.settle()).map(({ outcome }) => outcome);
    for (const outcome of outcomes) this.keep(outcome);
    // What stays unconfirmed is settled by the next run.
    await bestEffort(this.runtime.log, 'settle the history', this.memory.close(outcomes, this.lock));
  }

  /** A node that has changed under its plan is read and planned again at once, without the list of all nodes. */
  private async carryOut(planned: Planned): Promise<NodeResult[]> {
    const latest = new Map<string, NodeResult>();
    for (let next: Planned | undefined = planned; next; ) {
      await this.memory.save(this.applier.withoutStragglers(next.plan), next.snapshot);
      const results: NodeResult[] = await this.applier.apply(next);
      for (const result of results) {
        latest.set(result.outcome.plan.subject.node.uid, result);
        this.keep(result.outcome);
        if (result.progressed) this.progressAt = this.runtime.clock.now();
      }
      await this.memory.settle(results.map(({ outcome }) => outcome));
      const changed = results.filter(({ hasChanged }) => hasChanged).map(({ outcome }) => outcome.plan.subject.node);
      next = changed.length > 0 ? await this.planner.planAgain(next.snapshot, changed) : undefined;
    }
    return [...latest.values()];
  }

  /** That we ended a machine says more than that it is shutting down. */
  private keep(outcome: Outcome): void {
    const { node, phase } = outcome.plan.subject;
    if (phase !== 'leaving' || this.outcomes.get(node.name)?.decision.action !== 'terminate')
      this.outcomes.set(node.name, outcome);
  }
}
