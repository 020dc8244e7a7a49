import { sameData } from '../../shared/basics/collections.js';
import { MINUTE } from '../../shared/basics/time.js';
import { type NodeView, protectedBy } from '../../shared/kube/node.js';
import { REPORTS_ANNOTATION } from '../../shared/names/keys.js';
import type { MetricValues } from '../../shared/names/metrics.js';
import { type Job, type RunEnd, runLocked } from '../../shared/run/run-loop.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { type NextPass, nodeWatch, type Watch } from '../../shared/run/wait.js';
import { type Ledger, ledgerStore } from '../../shared/state/ledger.js';
import { Lock } from '../../shared/state/lock.js';
import { Announcer } from './apply/announcer.js';
import { Gate } from './apply/gate.js';
import { Applier } from './apply.js';
import { runMetrics, standingMetrics } from './metrics.js';
import { type Observation, Observer } from './observe.js';
import { markTest } from './plan/case.js';
import { nextPassAt } from './plan/next-pass.js';
import { type Outcome, withSetbacks } from './plan/outcome.js';
import { decisionsOf, type NodeDecision, type Plan, planRemovals, toDecisions } from './plan.js';

/** What a sweep would do first. Writes nothing. */
export async function previewRemovals(runtime: Runtime, errors: unknown[]): Promise<NodeDecision[]> {
  const snapshot = await new Observer(runtime, errors).observe(() => ledgerStore(runtime.kube).read());
  return decisionsOf(planRemovals(snapshot, runtime.config));
}

/** One run of the reaper. */
export class Sweep implements Job {
  readonly errors: unknown[] = [];
  private readonly lock: Lock<Ledger>;
  private readonly observer: Observer;
  private readonly announcer: Announcer;
  private readonly applier: Applier;
  /** The last word on each node, by name. */
  private readonly outcomes = new Map<string, Outcome>();
  private standing?: MetricValues;
  private progressAt = 0;

  constructor(
    private readonly runtime: Runtime,
    deadline: number,
  ) {
    this.lock = new Lock(ledgerStore(runtime.kube), runtime.clock, deadline);
    this.observer = new Observer(runtime, this.errors);
    this.announcer = new Announcer(runtime);
    this.applier = new Applier(runtime, new Gate(this.lock), this.announcer, this.errors);
  }

  async run(): Promise<RunEnd> {
    try {
      return await runLocked(this.runtime, this.lock, this);
    } finally {
      await this.announcer.flush();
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

  async pass(): Promise<NextPass | undefined> {
    const { config, clock } = this.runtime;
    const { plan, snapshot } = await this.observeAndPlan();
    if (config.dryRun) {
      for (const node of plan.nodes) this.announcer.add(node, node.decision);
      const untried = plan.nodes.map((node): Outcome => ({ plan: node, decision: node.decision, result: 'untried' }));
      this.standing = standingMetrics(untried, plan.ledger);
      return undefined;
    }

    const { outcomes, progressed, retryAt } = await this.applier.apply(plan);
    void this.announcer.flush();
    for (const outcome of outcomes) this.keep(outcome);
    if (progressed) this.progressAt = clock.now();
    const ledger = await this.lock.update((current) => withSetbacks(current, outcomes, clock.now()));
    this.standing = standingMetrics(outcomes, ledger);

    // A node whose call has failed is held, whatever its plan was waiting for.
    const going = outcomes.filter((outcome) => outcome.decision.action === outcome.plan.decision.action);
    const pending = { ...plan, nodes: going.map((outcome) => outcome.plan) };
    const times = [retryAt, nextPassAt(pending, this.progressAt, clock.now())].filter((at) => at !== undefined);
    if (!config.removal.watch) return times.length > 0 ? { at: Math.min(...times) } : undefined;
    return { at: Math.min(clock.now() + MINUTE, ...times), watches: [this.watchFor(snapshot)] };
  }

  /** That we ended a machine says more than that it is shutting down. */
  private keep(outcome: Outcome): void {
    const { node, phase } = outcome.plan.subject;
    if (phase !== 'leaving' || this.outcomes.get(node.name)?.decision.action !== 'terminate')
      this.outcomes.set(node.name, outcome);
  }

  private async observeAndPlan(): Promise<{ plan: Plan; snapshot: Observation }> {
    const { config } = this.runtime;
    let snapshot = await this.observer.observe(() => this.lock.read());
    let plan = planRemovals(snapshot, config);
    // A node that waited for its slot has pods from an earlier pass, and no step may rest on those.
    for (;;) {
      const acting = plan.nodes
        .filter(({ step }) => step && ('pods' in step || step.kind === 'terminate'))
        .map(({ subject }) => subject.node);
      const fresher = await this.observer.withFreshPods(snapshot, acting);
      if (!fresher) break;
      snapshot = fresher;
      plan = planRemovals(snapshot, config);
    }
    if (config.dryRun) return { plan, snapshot };
    // Slots are saved before they are used. If someone paused or resumed meanwhile, the plan is made again.
    await this.lock.update((ledger) => {
      if (ledger !== snapshot.ledger) plan = planRemovals({ ...snapshot, ledger }, config);
      return plan.ledger;
    });
    return { plan, snapshot };
  }

  private watchFor({ nodes, resourceVersion }: Observation): Watch {
    const isMarked = markTest(this.runtime.config);
    const summary = (node: NodeView): unknown[] => [
      isMarked(node) && [node.taints, protectedBy(node)],
      node.annotations[REPORTS_ANNOTATION],
    ];
    const known = new Map(nodes.map((node) => [node.uid, summary(node)]));
    return nodeWatch(resourceVersion, (node) => !sameData(summary(node), known.get(node.uid) ?? [false, undefined]));
  }
}
