import pMap from 'p-map';
import { groupBy, sameData } from '../../shared/basics/collections.js';
import { count } from '../../shared/basics/text.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import type { NodeView } from '../../shared/kube/node.js';
import { POOL_KEY } from '../../shared/names/keys.js';
import type { MetricValues } from '../../shared/names/metrics.js';
import { type Job, type RunEnd, runLocked } from '../../shared/run/run-loop.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import { type NextPass, nodeWatch } from '../../shared/run/wait.js';
import { Lock } from '../../shared/state/lock.js';
import { type PoolsLedger, poolsStore } from '../../shared/state/pools.js';
import { publishDecisions, tellPods } from './announce.js';
import { applyGroup } from './apply.js';
import { observePools } from './observe.js';
import { decide, isStanding, type PoolDecision, traitsOf } from './plan/reasons.js';
import { wantedBy } from './plan/shape.js';
import { type PoolsPlan, planPools } from './plan.js';
import { findPodUpdates, type PodUpdate, updatePod } from './pod-sweep.js';
import type { PoolsSnapshot } from './snapshot.js';

/** How long after a launch a run stays for the node of a self-managed group. */
const NODE_PATIENCE = 5 * MINUTE;
const NODE_POLL = 15 * SECOND;
const MOST_RACES = 3;

function describeUpdates(updates: readonly PodUpdate[]): PoolDecision[] {
  const names = updates.flatMap(({ pod, rules }) =>
    rules.length > 0 ? rules.map(({ name }) => name) : (pod.spec?.nodeSelector?.[POOL_KEY] ?? ''),
  );
  return [...groupBy(names, (name) => name)].map(([name, { length }]) =>
    decide(name, undefined, 'PodsUpdated', `Adding what it asks for to ${count(length, 'pod')}.`),
  );
}

/** What a sweep would do first. Writes nothing. */
export async function previewPools(runtime: Runtime, errors: unknown[]): Promise<PoolDecision[]> {
  const snapshot = await observePools(runtime, await poolsStore(runtime.kube).read(), errors);
  const updates = await findPodUpdates(runtime, runtime.config.pods, snapshot.pending, errors);
  return [...planPools(snapshot, runtime.config).decisions, ...describeUpdates(updates)];
}

/** One run of the pools function. */
export class PoolSweep implements Job {
  readonly errors: unknown[] = [];
  private readonly lock: Lock<PoolsLedger>;
  private readonly done: PoolDecision[] = [];
  private standing: PoolDecision[] = [];
  private rulesSweptAt = 0;
  private races = 0;

  constructor(
    private readonly runtime: Runtime,
    deadline: number,
    /** Whether to stay for booting nodes that only we can taint. */
    private readonly awaitsNodes: boolean,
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
    return { PoolSweepSucceeded: Number(succeeded) };
  }

  async pass(): Promise<NextPass | undefined> {
    const { runtime } = this;
    const { config, clock } = runtime;
    const snapshot = await observePools(runtime, await this.lock.read(), this.errors);
    const plan = planPools(snapshot, config);
    const { decisions, raced } = config.dryRun
      ? { decisions: plan.decisions, raced: false }
      : await this.applyPools(plan);

    const rulesAreDue = clock.now() - this.rulesSweptAt >= MINUTE;
    if (rulesAreDue) this.rulesSweptAt = clock.now();
    const updates = await findPodUpdates(runtime, rulesAreDue ? config.pods : [], snapshot.pending, this.errors);
    const podsRaced = !config.dryRun && (await this.updatePods(updates));
    await this.report([...decisions, ...describeUpdates(updates)], snapshot.ledger);
    if (config.dryRun) return undefined;

    if (podsRaced) this.rulesSweptAt = 0;
    const wasUnclaimed = decisions.some((decision) => traitsOf(decision).freesNode) && snapshot.pending.length > 0;
    if (wasUnclaimed || ((raced || podsRaced) && ++this.races < MOST_RACES)) return { at: clock.now() };
    return this.nextPass(plan, snapshot);
  }

  private async applyPools(plan: PoolsPlan): Promise<{ decisions: PoolDecision[]; raced: boolean }> {
    const { runtime, lock, errors } = this;
    await lock.update((ledger) => ({ ...ledger, groups: plan.groups }));
    let { decisions } = plan;
    let raced = false;
    for (const groupPlan of plan.plans) {
      const result = await applyGroup(runtime, lock, groupPlan, errors);
      raced ||= result.raced;
      if (!result.busy && !result.raced) continue;
      const { group } = groupPlan;
      const waits = result.busy
        ? [
            decide(
              group.pool?.name ?? group.name,
              group.name,
              'GroupUpdating',
              'AWS is busy with the group; a later sweep finishes the change.',
            ),
          ]
        : [];
      decisions = [
        ...decisions.filter((decision) => isStanding(decision) || !groupPlan.decisions.includes(decision)),
        ...waits,
      ];
    }
    await tellPods(runtime, plan.notices);
    const concernsReaper = decisions.some((decision) => traitsOf(decision).wakesReaper);
    if (concernsReaper) await bestEffort(runtime.log, 'wake the reaper', runtime.bus.wake('reaper'));
    return { decisions, raced };
  }

  /** Gives whether a pod changed before it could be updated. */
  private async updatePods(updates: readonly PodUpdate[]): Promise<boolean> {
    const update = (each: PodUpdate): Promise<unknown> => {
      this.lock.assertTimeLeft();
      return updatePod(this.runtime.kube, each).catch((error: unknown) => this.errors.push(error));
    };
    return (await pMap(updates, update, { concurrency: 16 })).includes(false);
  }

  /** Publishes what was done, and of what lasts only the changes. In a dry run everything lasts. */
  private async report(decisions: readonly PoolDecision[], before: PoolsLedger): Promise<void> {
    const lasts = (decision: PoolDecision): boolean => this.runtime.config.dryRun || isStanding(decision);
    const done = decisions.filter((decision) => !lasts(decision));
    this.standing = decisions.filter(lasts);
    this.done.push(...done);
    const changed = this.standing.filter(
      (decision) => decision.action !== 'none' && !before.standing.some((known) => sameData(known, decision)),
    );
    await this.lock.update((ledger) => ({ ...ledger, standing: this.standing }));
    await publishDecisions(this.runtime, [...done, ...changed]);
  }

  private nextPass({ plans }: PoolsPlan, { resourceVersion, groups: observed }: PoolsSnapshot): NextPass | undefined {
    const now = this.runtime.clock.now();
    const times = plans.flatMap(({ dueAt }) => (dueAt !== undefined && dueAt - now <= MINUTE ? dueAt : []));
    const expectsNode = plans.some(
      ({ group, memory, change }) =>
        change &&
        !group.managed &&
        wantedBy(group).taints.length > 0 &&
        memory.booting &&
        now - memory.booting.since < NODE_PATIENCE,
    );
    if (!expectsNode || !this.awaitsNodes) return times.length > 0 ? { at: Math.min(...times) } : undefined;
    const known = new Set(observed.flatMap(({ nodes }) => nodes.map(({ uid }) => uid)));
    const matters = ({ uid, instanceId, createdAt }: NodeView): boolean =>
      !known.has(uid) && instanceId !== undefined && now - createdAt < NODE_PATIENCE;
    return { at: Math.min(now + NODE_POLL, ...times), watches: [nodeWatch(resourceVersion, matters)] };
  }
}
