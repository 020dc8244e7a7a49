import pMap from 'p-map';
import { SECOND } from '../../shared/basics/time.js';
import { within } from '../../shared/basics/within.js';
import { NO_RECORD } from '../../shared/lifecycle/record.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { RunOverError } from '../../shared/state/lock.js';
import type { Announcer } from './apply/announcer.js';
import type { Evictor } from './apply/evictor.js';
import type { Gate } from './apply/gate.js';
import { MachineApplier } from './apply/machine-applier.js';
import { NodeApplier } from './apply/node-applier.js';
import { NODES_AT_ONCE } from './apply/node-writer.js';
import type { NodePlan } from './plan/node-plan.js';
import { type NodeResult, untried } from './plan/outcome.js';
import { traitsOf } from './plan/reasons.js';
import type { Plan } from './plan.js';
import type { Planned } from './planner.js';
import type { Snapshot } from './snapshot.js';

/** A pass waits this long for one node. Work that takes longer, perhaps behind a hung webhook, goes on beside later passes. */
const NODE_BUDGET = 2 * SECOND;

/** While nodes go faster than this, one that queues would be told so only a moment before its turn. */
const BRISK = 2 * SECOND;

/** All that its plan does is to say that it waits for a slot. */
const onlyQueues = ({ subject, decision, record }: NodePlan): boolean =>
  subject.record === NO_RECORD &&
  !record.cordon &&
  decision.action === 'hold' &&
  traitsOf(decision).awaits === 'capacity';

interface Straggler {
  work: Promise<NodeResult>;
  result?: NodeResult;
}

/** Carries out the plans of one run. One node's failure, or its slowness, does not stop the others. */
export class Applier {
  private readonly nodeApplier: NodeApplier;
  /** By the node's UID. */
  private readonly stragglers = new Map<string, Straggler>();
  private readonly machineApplier: MachineApplier;
  private briskUntil?: number;
  private runOver?: RunOverError;

  constructor(
    private readonly runtime: Runtime,
    private readonly gate: Gate,
    evictor: Evictor,
    announcer: Announcer,
    private readonly errors: unknown[],
  ) {
    this.nodeApplier = new NodeApplier(runtime, gate, evictor, announcer, errors);
    this.machineApplier = new MachineApplier(runtime, gate);
  }

  async apply({ plan, snapshot }: Planned): Promise<NodeResult[]> {
    const now = this.runtime.clock.now();
    // These plans were made from a node that was being changed, or without its pods.
    const postponed = new Set([...this.stragglers.keys(), ...snapshot.unread.map(({ uid }) => uid)]);
    const late = this.collectStragglers().map((result) => ({ ...result, hasChanged: false, retryAt: now }));
    const briskUntil = this.briskUntil ?? (plan.nodes.some(({ step }) => step) ? now + BRISK : 0);
    const applyOrPostpone = (node: NodePlan): NodeResult | Promise<NodeResult> => {
      const { uid } = node.subject.node;
      if (snapshot.now < briskUntil && onlyQueues(node)) return { outcome: untried(node), retryAt: briskUntil };
      if (!postponed.has(uid)) return this.withinBudget(node, snapshot);
      return { outcome: untried(node), retryAt: this.stragglers.has(uid) ? now + NODE_BUDGET : now };
    };
    await pMap(plan.machineSteps, (step) => this.attempt(() => this.machineApplier.apply(step)), { concurrency: 4 });
    const urgentFirst = plan.nodes.toSorted((a, b) => Number(b.subject.urgent) - Number(a.subject.urgent));
    const results = await pMap(urgentFirst, applyOrPostpone, { concurrency: NODES_AT_ONCE });
    if (this.runOver) throw this.runOver;
    const all = [...results, ...late];
    this.briskUntil = all.some(({ progressed }) => progressed) ? this.runtime.clock.now() + BRISK : briskUntil;
    return all;
  }

  /** The plan without the nodes that an earlier pass is still working on. What it says of those is out of date. */
  withoutStragglers(plan: Plan): Plan {
    return { ...plan, nodes: plan.nodes.filter(({ subject }) => !this.stragglers.has(subject.node.uid)) };
  }

  /** Waits for the work that outlasted its pass. */
  async settle(): Promise<NodeResult[]> {
    await Promise.all([...this.stragglers.values()].map(({ work }) => work));
    return this.collectStragglers();
  }

  private async withinBudget(plan: NodePlan, snapshot: Snapshot): Promise<NodeResult> {
    const { clock } = this.runtime;
    const work = this.attempt(() => this.nodeApplier.apply(plan, snapshot)).then((result) => {
      straggler.result = result ?? { outcome: untried(plan) };
      return straggler.result;
    });
    const straggler: Straggler = { work };
    const result = await within(clock, NODE_BUDGET, work);
    if (!result) this.stragglers.set(plan.subject.node.uid, straggler);
    return result ?? { outcome: untried(plan), retryAt: clock.now() };
  }

  private collectStragglers(): NodeResult[] {
    return [...this.stragglers].flatMap(([uid, { result }]) => {
      if (result) this.stragglers.delete(uid);
      return result ?? [];
    });
  }

  /** Once the run is over, nothing more is begun. */
  private async attempt<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      if (this.runOver) return undefined;
      this.gate.assertTimeLeft();
      return await work();
    } catch (error) {
      if (error instanceof RunOverError) this.runOver ??= error;
      else this.errors.push(error);
      return undefined;
    }
  }
}
