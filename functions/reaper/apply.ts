import pMap from 'p-map';
import { refusalOf } from '../../shared/aws/refusal.js';
import { sameData } from '../../shared/basics/collections.js';
import { messageOf } from '../../shared/basics/errors.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { wasEndedByUs } from '../../shared/lifecycle/life.js';
import { medicCommand } from '../../shared/names/commands.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import { RunOverError } from '../../shared/state/lock.js';
import type { Announcer } from './apply/announcer.js';
import type { Gate } from './apply/gate.js';
import { isNews, NodeChangedError, NodeWriter } from './apply/node-writer.js';
import { type StepResult, takeStep } from './apply/steps.js';
import { isOwn } from './plan/case.js';
import type { HookStep } from './plan/hooks.js';
import type { NodePlan } from './plan/node-plan.js';
import type { Outcome } from './plan/outcome.js';
import { type Decision, decide } from './plan/reasons.js';
import type { Plan } from './plan.js';

const NODES_AT_ONCE = 16;
/** A node that keeps changing, or whose call AWS keeps refusing as busy, is left alone after this many tries. */
const TRIES = 3;

export interface PassResult {
  outcomes: Outcome[];
  progressed: boolean;
  /** When a plan that could not be carried out is worth making again. */
  retryAt?: number;
}

/** A node whose plan could not be carried out is left alone for a while. */
interface Rest {
  tries: number;
  until: number;
  /** The failure, if it was one. */
  decision?: Decision;
}

/** Carries out the plans of one run. One node's failure goes to `errors` and does not stop the others. */
export class Applier {
  private readonly refusedAt = new Map<string, number>();
  private readonly rests = new Map<string, Rest>();
  private readonly hookStepAt = new Map<string, number>();

  constructor(
    private readonly runtime: Runtime,
    private readonly gate: Gate,
    private readonly announcer: Announcer,
    private readonly errors: unknown[],
  ) {}

  async apply({ nodes, hooks }: Plan): Promise<PassResult> {
    const result: PassResult = { outcomes: [], progressed: false };
    const stops: unknown[] = [];
    const carryOut = async (work: () => Promise<void>): Promise<void> => {
      if (stops.length > 0) return;
      await work().catch((error: unknown) => (error instanceof RunOverError ? stops : this.errors).push(error));
    };
    await pMap(hooks, (step) => carryOut(() => this.applyHook(step)), { concurrency: 4 });
    const urgentFirst = nodes.toSorted((a, b) => Number(b.subject.urgent) - Number(a.subject.urgent));
    await pMap(
      urgentFirst,
      (plan) => carryOut(async () => void result.outcomes.push(await this.applyNode(plan, result))),
      { concurrency: NODES_AT_ONCE },
    );
    if (stops.length > 0) throw stops[0];
    return result;
  }

  private async applyNode(plan: NodePlan, pass: PassResult): Promise<Outcome> {
    const { kube, clock } = this.runtime;
    const { subject, decision } = plan;
    const { node, record } = subject;
    if (subject.unreadable) this.announcer.add(plan, decision);
    // The record already says how the node ended.
    const isOver = subject.phase === 'leaving' && wasEndedByUs(subject);
    if (subject.unreadable || isOver) return { plan, decision, result: 'done' };

    const rest = this.rests.get(node.uid);
    if (rest && clock.now() < rest.until) {
      if (!rest.decision && rest.tries < TRIES) pass.retryAt = Math.min(pass.retryAt ?? rest.until, rest.until);
      return { plan, decision: rest.decision ?? decision, result: 'untried' };
    }

    const writer = new NodeWriter(kube, plan, clock);
    let outcome: Outcome;
    try {
      const step = await this.carryOutPlan(plan, writer);
      pass.progressed ||= step.progressed;
      if (step.progressed || step.replan) pass.retryAt = clock.now();
      this.rests.delete(node.uid);
      outcome = { plan, decision: step.decision, result: 'done' };
    } catch (error) {
      if (error instanceof RunOverError) throw error;
      outcome = await this.afterError(plan, writer, error, pass);
    }
    const isOnNode = outcome.result !== 'raced' || sameData(writer.record?.status, decision);
    if (isOnNode && isNews(record.status, outcome.decision))
      this.announcer.add(plan, outcome.decision, node.resourceVersion);
    return outcome;
  }

  private async afterError(plan: NodePlan, writer: NodeWriter, error: unknown, pass: PassResult): Promise<Outcome> {
    const { clock, log, config } = this.runtime;
    const { node } = plan.subject;
    const tries = (this.rests.get(node.uid)?.tries ?? 0) + 1;
    const isChange = error instanceof NodeChangedError;
    if (tries < TRIES && (isChange || refusalOf(error) === 'busy')) {
      const until = clock.now() + (isChange ? 0 : tries * SECOND);
      this.rests.set(node.uid, { tries, until });
      pass.retryAt = Math.min(pass.retryAt ?? until, until);
      return { plan, decision: plan.decision, result: 'raced' };
    }
    if (isChange) {
      this.rests.set(node.uid, { tries, until: clock.now() + SECOND });
      return { plan, decision: plan.decision, result: 'raced' };
    }
    const message = `${messageOf(error)}. The next sweep tries again. To check access: ${medicCommand(config, 'doctor')}`;
    const decision = decide('CallFailed', message);
    this.rests.set(node.uid, { tries, until: clock.now() + MINUTE, decision });
    this.errors.push(new Error(`node ${node.name}: ${messageOf(error)}`, { cause: error }));
    await bestEffort(log, 'note a failure on the node', writer.write(writer.record ?? {}, decision));
    return { plan, decision, result: 'failed' };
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
