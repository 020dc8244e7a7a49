import { lookUp, sameData } from '../../../shared/basics/collections.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import type { MetricValues } from '../../../shared/names/metrics.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { type Job, type RunEnd, runLocked } from '../../../shared/run/run-loop.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import type { NextPass } from '../../../shared/run/wait.js';
import { Lock } from '../../../shared/state/lock.js';
import { type PoolsLedger, poolsStore } from '../../../shared/state/pools.js';
import { budgetOf, mapToTheEnd } from '../apply/attempt.js';
import { applyGroup, type GroupResults } from '../apply/group.js';
import { withRejections } from '../demand/rejections.js';
import type { GroupPlan } from '../model/plan-parts.js';
import { isStanding, type PoolDecision, traitsOf } from '../model/reasons.js';
import type { PoolsSnapshot } from '../model/snapshot.js';
import { observePools } from '../observe/observe.js';
import { joinFor } from '../observe/queue.js';
import { boundedStanding } from '../plan/memory.js';
import { type PoolsPlan, planPools } from '../plan/plan.js';
import { PodUpdater } from '../pod-rules/pod-updates.js';
import { sweepRules } from '../pod-rules/rule-sweep.js';
import { PodMessenger, publishDecisions, updateClaims } from '../publish/announce.js';
import { publishable, type ResultsByGroup, withFailures } from '../publish/decisions.js';
import { poolMetrics } from '../publish/metrics.js';
import { nextPass } from './next-pass.js';

/** Pods get this much of a pass, so that scaling never waits long behind them. */
const POD_BUDGET = 20 * SECOND;
const MOST_RACES = 3;

/** What a sweep would do first. Writes nothing. */
export async function previewPools(runtime: Runtime, errors: unknown[]): Promise<PoolDecision[]> {
  const { kube, config } = runtime;
  const snapshot = await observePools(runtime, await poolsStore(kube).read(), errors);
  const updater = new PodUpdater(kube, false, errors);
  await updater.run(
    snapshot.joins,
    () => undefined,
    () => true,
  );
  await sweepRules(kube, config, updater, undefined, () => true).catch((error: unknown) => errors.push(error));
  const { sections } = planPools(snapshot, config);
  return [...sections.flatMap((section) => publishable(section, new Map()).decisions), ...updater.decisions()];
}

/** One run of the pools function. */
export class PoolSweep implements Job {
  readonly errors: unknown[] = [];
  private readonly lock: Lock<PoolsLedger>;
  private readonly done: PoolDecision[] = [];
  private readonly readBacks: ReadBacks = new Map();
  private standing: PoolDecision[] = [];
  private measured: MetricValues = {};
  private rulesSweptAt = 0;
  private races = 0;

  constructor(
    private readonly runtime: Runtime,
    deadline: number,
    /** Whether to stay and watch: for booting nodes that only we can taint, and with `onDemand.watch`. */
    private readonly mayWatch: boolean,
    private readonly messenger = new PodMessenger(runtime),
  ) {
    this.lock = new Lock(poolsStore(runtime.kube), runtime.clock, deadline);
  }

  run(): Promise<RunEnd> {
    return runLocked(this.runtime, this.lock, this);
  }

  decisions(): PoolDecision[] {
    return [...this.done, ...this.standing];
  }

  metrics(succeeded: boolean): MetricValues {
    return { PoolSweepSucceeded: Number(succeeded), ...this.measured };
  }

  async pass(): Promise<NextPass | undefined> {
    const { runtime, lock, errors } = this;
    const { config, clock, kube, log, bus } = runtime;
    const snapshot = await observePools(runtime, await lock.read(), errors, this.readBacks);
    const plan = planPools(snapshot, config);
    const byGroup: ResultsByGroup = config.dryRun ? new Map() : await this.apply(plan, snapshot);
    const published = plan.sections.map((section) => publishable(section, byGroup));
    const decisions = published.flatMap((each) => each.decisions);
    if (config.pools.length > 0) this.measured = poolMetrics(snapshot, decisions);

    if (!config.dryRun) {
      if (decisions.some((decision) => traitsOf(decision).wakesReaper))
        await bestEffort(log, 'wake the reaper', bus.wake('reaper'));
      await updateClaims(
        runtime,
        published.flatMap(({ claims }) => claims),
        lock.deadline,
        errors,
      );
      await this.messenger.tell(
        published.flatMap(({ podMessages }) => podMessages),
        lock.deadline,
      );
    }
    const updater = new PodUpdater(kube, !config.dryRun, errors);
    const sawAllPods = await this.updatePods(snapshot, updater);
    await this.report([...decisions, ...updater.decisions()], snapshot.ledger);
    if (config.dryRun) return undefined;

    const results = [...byGroup.values()].flatMap(({ nodes }) => [...nodes.values()].map(({ kind }) => kind));
    const hasMoreNow =
      !sawAllPods ||
      results.includes('postponed') ||
      [...byGroup.values()].some(({ rejections }) => rejections.length > 0) ||
      decisions.some((decision) => traitsOf(decision).handsOver) ||
      (results.includes('raced') && ++this.races < MOST_RACES);
    return hasMoreNow ? { at: clock.now() } : nextPass(plan, snapshot, this.mayWatch, clock.now());
  }

  private async apply({ sections, memory }: PoolsPlan, snapshot: PoolsSnapshot): Promise<ResultsByGroup> {
    const { runtime, lock, errors } = this;
    await lock.update((ledger) => ({ ...ledger, ...memory }));
    // A group that must grow goes first: pods are waiting for it.
    const plans = sections
      .flatMap(({ groups, isDryRun }) => (isDryRun ? [] : groups))
      .sort((a, b) => Number(!a.resize) - Number(!b.resize));
    const apply = async (plan: GroupPlan): Promise<[string, GroupResults]> => [
      plan.group.id,
      await applyGroup(runtime, lock, plan, this.readBacks, errors),
    ];
    const byGroup = new Map(await mapToTheEnd(plans, apply));
    const learnt = [...byGroup].flatMap(([id, results]) => {
      const known = lookUp(memory.groups, id);
      return known
        ? [[id, withFailures(known, lookUp(snapshot.ledger.groups, id), results, runtime.clock.now())] as const]
        : [];
    });
    const rejections = withRejections(
      snapshot,
      [...byGroup.values()].flatMap((results) => results.rejections),
    );
    await lock.update((ledger) => ({
      ...ledger,
      rejections,
      groups: { ...ledger.groups, ...Object.fromEntries(learnt) },
    }));
    return byGroup;
  }

  /** Joins pods to their pools and, once a minute, applies the rules. Gives false if pods are left. */
  private async updatePods({ joins, ledger }: PoolsSnapshot, updater: PodUpdater): Promise<boolean> {
    const { kube, clock, config } = this.runtime;
    const hasTime = budgetOf(clock, this.lock.deadline, POD_BUDGET);
    const allJoined = await updater.run(joins, (pod) => joinFor(pod, config.pools), hasTime);
    if (!ledger.ruleCursor && clock.now() - this.rulesSweptAt < MINUTE) return allJoined;
    this.rulesSweptAt = clock.now();
    const ruleCursor = await sweepRules(kube, config, updater, ledger.ruleCursor, hasTime).catch((error: unknown) => {
      this.errors.push(error);
      return undefined;
    });
    await this.lock.update((current) => ({ ...current, ruleCursor }));
    return allJoined && !ruleCursor;
  }

  /** Publishes each action, and each lasting state that has changed. In a dry run every decision is a lasting state. */
  private async report(decisions: readonly PoolDecision[], before: PoolsLedger): Promise<void> {
    const lasts = (decision: PoolDecision): boolean => this.runtime.config.dryRun || isStanding(decision);
    const done = decisions.filter((decision) => !lasts(decision));
    this.standing = decisions.filter(lasts);
    this.done.push(...done);
    const standing = boundedStanding(this.standing);
    const changed = standing.filter(
      (decision) => decision.action !== 'none' && !before.standing.some((known) => sameData(known, decision)),
    );
    await this.lock.update((ledger) => ({ ...ledger, standing }));
    await publishDecisions(this.runtime, [...done, ...changed]);
  }
}
