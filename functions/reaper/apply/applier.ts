import pMap from 'p-map';
import { SECOND } from '../../../shared/basics/time.js';
import { within } from '../../../shared/basics/within.js';
import { NO_RECORD } from '../../../shared/lifecycle/record.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { RunOverError } from '../../../shared/state/lock.js';
import type { NodePlan } from '../model/node-plan.js';
import type { NodeResult } from '../model/outcome.js';
import { untried } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Planned } from '../observe/fresh-plans.js';
import type { Plan } from '../plan/plan.js';
import type { Announcer } from './announcer.js';
import type { Evictor } from './evictor.js';
import type { LeaseAndPauseCheck } from './lease-and-pause-check.js';
import { MachineApplier } from './machine-applier.js';
import { NodeApplier } from './node-applier.js';
import { NODES_AT_ONCE } from './node-writer.js';

/** A pass waits this long for one node. Work that takes longer, perhaps behind a hung webhook, goes on beside later passes. */
const NODE_BUDGET = 2 * SECOND;

/** While a node leaves at least this often, queued nodes get no status: it would be out of date at once. */
const FAST_PACE = 2 * SECOND;

/** The plan does nothing but write that the node waits for a slot. */
const onlyQueues = ({ state, decision, next }: NodePlan): boolean =>
  state.stored === NO_RECORD && !next.cordon && decision.action === 'hold' && traitsOf(decision).awaits === 'capacity';

interface SlowWork {
  work: Promise<NodeResult>;
  result?: NodeResult;
}

/** Carries out the plans of one run. One node's failure, or its slowness, does not stop the others. */
export class Applier {
  private readonly nodeApplier: NodeApplier;
  /** By the node's UID. */
  private readonly slowWork = new Map<string, SlowWork>();
  private readonly machineApplier: MachineApplier;
  private fastUntil?: number;
  private runOver?: RunOverError;

  constructor(
    private readonly runtime: Runtime,
    private readonly leaseCheck: LeaseAndPauseCheck,
    evictor: Evictor,
    announcer: Announcer,
    private readonly errors: unknown[],
  ) {
    this.nodeApplier = new NodeApplier(runtime, leaseCheck, evictor, announcer, errors);
    this.machineApplier = new MachineApplier(runtime, leaseCheck);
  }

  async apply({ plan, snapshot }: Planned): Promise<NodeResult[]> {
    const now = this.runtime.clock.now();
    // These plans were made from a node that was being changed, or without its pods.
    const postponed = new Set([...this.slowWork.keys(), ...snapshot.unread.map(({ uid }) => uid)]);
    const late = this.collectSlowWork().map((result) => ({ ...result, hasChanged: false, retryAt: now }));
    const fastUntil = this.fastUntil ?? (plan.nodes.some(({ step }) => step) ? now + FAST_PACE : 0);
    const applyOrPostpone = (node: NodePlan): NodeResult | Promise<NodeResult> => {
      const { uid } = node.state.node;
      if (snapshot.now < fastUntil && onlyQueues(node)) return { outcome: untried(node), retryAt: fastUntil };
      if (!postponed.has(uid)) return this.withinBudget(node, snapshot);
      return { outcome: untried(node), retryAt: this.slowWork.has(uid) ? now + NODE_BUDGET : now };
    };
    await pMap(plan.machineSteps, (step) => this.attempt(() => this.machineApplier.apply(step)), { concurrency: 4 });
    const urgentFirst = plan.nodes.toSorted((a, b) => Number(b.state.urgent) - Number(a.state.urgent));
    const results = await pMap(urgentFirst, applyOrPostpone, { concurrency: NODES_AT_ONCE });
    if (this.runOver) throw this.runOver;
    const all = [...results, ...late];
    this.fastUntil = all.some(({ progressed }) => progressed) ? this.runtime.clock.now() + FAST_PACE : fastUntil;
    return all;
  }

  /** The UIDs of the nodes that an earlier pass is still working on. */
  slowNodes(): Set<string> {
    return new Set(this.slowWork.keys());
  }

  /** The plan without the nodes that an earlier pass is still working on. The plans for those nodes are out of date. */
  withoutSlowNodes(plan: Plan): Plan {
    return { ...plan, nodes: plan.nodes.filter(({ state }) => !this.slowWork.has(state.node.uid)) };
  }

  /** Waits for the work that outlasted its pass. */
  async finishSlowWork(): Promise<NodeResult[]> {
    await Promise.all([...this.slowWork.values()].map(({ work }) => work));
    return this.collectSlowWork();
  }

  private async withinBudget(plan: NodePlan, snapshot: Snapshot): Promise<NodeResult> {
    const { clock } = this.runtime;
    const work = this.attempt(() => this.nodeApplier.apply(plan, snapshot)).then((result) => {
      slow.result = result ?? { outcome: untried(plan) };
      return slow.result;
    });
    const slow: SlowWork = { work };
    const result = await within(clock, NODE_BUDGET, work);
    if (!result) this.slowWork.set(plan.state.node.uid, slow);
    return result ?? { outcome: untried(plan), retryAt: clock.now() };
  }

  private collectSlowWork(): NodeResult[] {
    return [...this.slowWork].flatMap(([uid, { result }]) => {
      if (result) this.slowWork.delete(uid);
      return result ?? [];
    });
  }

  /** Once the run is over, nothing more is begun. */
  private async attempt<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      if (this.runOver) return undefined;
      this.leaseCheck.assertTimeLeft();
      return await work();
    } catch (error) {
      if (error instanceof RunOverError) this.runOver ??= error;
      else this.errors.push(error);
      return undefined;
    }
  }
}
