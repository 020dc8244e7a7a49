import pMap from 'p-map';
import { refusalOf } from '../../shared/aws/refusal.js';
import { messageOf } from '../../shared/basics/errors.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { wasEndedByUs } from '../../shared/lifecycle/life.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import { RunOverError } from '../../shared/state/lock.js';
import type { Announcer } from './apply/announcer.js';
import type { Gate } from './apply/gate.js';
import { isNews, NodeChangedError, NodeWriter } from './apply/node-writer.js';
import { type StepResult, takeStep } from './apply/steps.js';
import { isOwn } from './plan/case.js';
import type { HookStep } from './plan/hooks.js';
import type { NodePlan } from './plan/node-plan.js';
import { type Decision, decide } from './plan/reasons.js';
import type { Plan } from './plan.js';

const NODES_AT_ONCE = 16;
/** A node that keeps changing, or whose call AWS keeps refusing as busy, is left alone after this many tries. */
const TRIES = 3;

export interface PassResult {
  /** What became of each plan, by node name. */
  decided: Map<string, Decision>;
  progressed: boolean;
  /** When a plan that could not be carried out is worth making again. */
  retryAt?: number;
}

/** Carries out the plans of one run. One node's failure goes to `errors` and does not stop the others. */
export class Applier {
  private readonly refusedAt = new Map<string, number>();
  private readonly setbacks = new Map<string, { tries: number; restUntil: number; decision?: Decision }>();
  private readonly hookStepAt = new Map<string, number>();

  constructor(
    private readonly runtime: Runtime,
    private readonly gate: Gate,
    private readonly announcer: Announcer,
    private readonly errors: unknown[],
  ) {}

  async apply({ nodes, hooks }: Plan): Promise<PassResult> {
    const result: PassResult = { decided: new Map(), progressed: false };
    const stops: unknown[] = [];
    const carryOut = async (work: () => Promise<void>): Promise<void> => {
      if (stops.length > 0) return;
      await work().catch((error: unknown) => (error instanceof RunOverError ? stops : this.errors).push(error));
    };
    await pMap(hooks, (step) => carryOut(() => this.applyHook(step)), { concurrency: 4 });
    const urgentFirst = nodes.toSorted((a, b) => Number(b.subject.urgent) - Number(a.subject.urgent));
    await pMap(urgentFirst, (plan) => carryOut(() => this.applyNode(plan, result)), { concurrency: NODES_AT_ONCE });
    if (stops.length > 0) throw stops[0];
    return result;
  }

  private async applyNode(plan: NodePlan, result: PassResult): Promise<void> {
    const { kube, clock, log } = this.runtime;
    const { node, record, unreadable } = plan.subject;
    const setback = this.setbacks.get(node.uid);
    result.decided.set(node.name, plan.decision);
    if (unreadable) return this.announcer.add(plan, plan.decision);
    // The record already says how the node ended.
    if (plan.subject.phase === 'leaving' && wasEndedByUs(plan.subject)) return;
    if (setback && clock.now() < setback.restUntil) {
      if (setback.decision) result.decided.set(node.name, setback.decision);
      else if (setback.tries < TRIES) result.retryAt = Math.min(result.retryAt ?? setback.restUntil, setback.restUntil);
      return;
    }

    const writer = new NodeWriter(kube, plan, clock);
    let said: Decision | undefined;
    try {
      const outcome = await this.carryOutPlan(plan, writer);
      said = outcome.decision;
      result.progressed ||= outcome.progressed;
      if (outcome.progressed || outcome.replan) result.retryAt = clock.now();
      this.setbacks.delete(node.uid);
    } catch (error) {
      if (error instanceof RunOverError) throw error;
      const tries = (setback?.tries ?? 0) + 1;
      const isChange = error instanceof NodeChangedError;
      if (tries < TRIES && (isChange || refusalOf(error) === 'busy')) {
        const restUntil = clock.now() + (isChange ? 0 : tries * SECOND);
        this.setbacks.set(node.uid, { tries, restUntil });
        result.retryAt = Math.min(result.retryAt ?? restUntil, restUntil);
      } else if (isChange) {
        this.setbacks.set(node.uid, { tries, restUntil: clock.now() + SECOND });
      } else {
        said = decide(
          'CallFailed',
          `${messageOf(error)}. The next sweep tries again; node-medic doctor checks access.`,
        );
        this.setbacks.set(node.uid, { tries, restUntil: clock.now() + MINUTE, decision: said });
        this.errors.push(new Error(`node ${node.name}: ${messageOf(error)}`, { cause: error }));
        await bestEffort(log, 'note a failure on the node', writer.write(writer.record ?? {}, said));
      }
    }
    if (said) result.decided.set(node.name, said);
    said ??= writer.record?.status?.reason === plan.decision.reason ? plan.decision : undefined;
    if (said && isNews(record.status, said)) this.announcer.add(plan, said, node.resourceVersion);
  }

  private async carryOutPlan(plan: NodePlan, writer: NodeWriter): Promise<StepResult> {
    const { runtime, gate, refusedAt, errors } = this;
    const { subject, step } = plan;
    if (step && isOwn(subject)) return takeStep({ runtime, gate, plan, subject, writer, refusedAt, errors }, step);
    await writer.write(plan.record, plan.decision);
    return { decision: plan.decision, progressed: false };
  }

  private async applyHook(step: HookStep): Promise<void> {
    const { autoScaling, clock, log } = this.runtime;
    const instanceId = step.kind === 'put' ? undefined : step.instanceId;
    const key = `${step.kind} ${instanceId ?? step.group.id}`;
    if (clock.now() - (this.hookStepAt.get(key) ?? 0) < MINUTE) return;
    this.hookStepAt.set(key, clock.now());
    await this.gate.pass(undefined);
    if (step.kind === 'put') await autoScaling.putHook(step.group);
    else if (step.kind === 'heartbeat') await autoScaling.heartbeat(step.group, step.instanceId);
    else await autoScaling.completeHook(step.group, step.instanceId);
    log.info('Termination hook', { step: step.kind, group: step.group.name, instanceId });
  }
}
