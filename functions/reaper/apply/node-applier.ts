import { refusalOf } from '../../../shared/aws/refusal.js';
import { sameData } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { isUnavailable } from '../../../shared/kube/errors.js';
import { isUnfinishedWorkload } from '../../../shared/kube/pod.js';
import { holdsSlot, wasEndedByUs } from '../../../shared/lifecycle/life.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import { RunOverError } from '../../../shared/state/lock.js';
import type { NodePlan } from '../model/node-plan.js';
import { removesPods } from '../model/node-plan.js';
import { hasTurnInRoll, isHeldAsUnreadable, isOwn } from '../model/node-state.js';
import type { NodeResult, Outcome } from '../model/outcome.js';
import { untried } from '../model/outcome.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import type { Snapshot } from '../model/snapshot.js';
import type { Announcer } from './announcer.js';
import type { Evictor } from './evictor.js';
import type { LeaseAndPauseCheck } from './lease-and-pause-check.js';
import { isNews, NodeChangedError, NodeWriter } from './node-writer.js';
import type { StepResult } from './step-context.js';
import { takeStep } from './steps.js';

/** A node that keeps changing, whose call keeps meeting a busy server, or whose pods come back, gets this many tries. */
const TRIES = 3;

/** A node whose plan could not be carried out is left alone for a while. */
interface Backoff {
  tries: number;
  until: number;
  /** The failure, if it was one. */
  decision?: Decision;
}

/** Carries out one node's plan, and remembers for the run how each node has fared. */
export class NodeApplier {
  private readonly backoffs = new Map<string, Backoff>();
  private readonly drains = new Map<string, { fewestPods: number; futileRounds: number }>();

  constructor(
    private readonly runtime: Runtime,
    private readonly leaseCheck: LeaseAndPauseCheck,
    private readonly evictor: Evictor,
    private readonly announcer: Announcer,
    private readonly errors: unknown[],
  ) {}

  /** Throws only a RunOverError. Any other failure goes to `errors`. */
  async apply(plan: NodePlan, snapshot: Snapshot): Promise<NodeResult> {
    const { kube, clock, emit } = this.runtime;
    const { state, decision } = plan;
    const { node, stored } = state;
    const isUnreadable = isHeldAsUnreadable(state);
    if (isUnreadable) this.announcer.add(plan, decision);
    // The node's damaged record is about to be replaced, so the count at the end of the run would miss it.
    else if (state.unreadable) emit({ FaultyRecords: 1 });
    // The record already says how the node ended.
    const isOver = state.phase === 'leaving' && wasEndedByUs(state);
    if (isUnreadable || isOver) return { outcome: { plan, decision, result: 'done' } };

    const backoff = this.backoffs.get(node.uid);
    if (backoff && clock.now() < backoff.until) {
      const retryAt = backoff.tries < TRIES && !backoff.decision ? backoff.until : undefined;
      return { outcome: { ...untried(plan), decision: backoff.decision ?? decision }, retryAt };
    }

    const writer = new NodeWriter(kube, plan, clock, snapshot.readBacks);
    const result = await this.carryOut(plan, writer).then(
      (step) => this.afterStep(plan, step, snapshot),
      (error: unknown) => this.afterError(plan, writer, error),
    );
    const { outcome } = result;
    const isOnNode = outcome.result !== 'raced' || sameData(writer.record?.status, decision);
    if (isOnNode && isNews(stored.status, outcome.decision))
      this.announcer.add(plan, outcome.decision, node.resourceVersion);
    return { ...result, lag: (writer.waitBeganAt ?? snapshot.now) - snapshot.now };
  }

  private async carryOut(plan: NodePlan, writer: NodeWriter): Promise<StepResult> {
    const { runtime, leaseCheck, evictor } = this;
    const { state, step } = plan;
    if (step && isOwn(state)) return takeStep({ runtime, leaseCheck, plan, state, writer, evictor }, step);
    await writer.write(plan.next, plan.decision);
    return { decision: plan.decision, progressed: false };
  }

  private afterStep(plan: NodePlan, { decision, progressed, replan }: StepResult, snapshot: Snapshot): NodeResult {
    this.backoffs.delete(plan.state.node.uid);
    const hasEvicted = progressed && removesPods(plan.step) && plan.step.pods.length > 0;
    // The next node of the roll may have waited for this one to be uncordoned.
    const endsTurn = hasTurnInRoll(plan.state) && !holdsSlot(plan.next);
    return {
      outcome: { plan, decision, result: 'done' },
      progressed: hasEvicted ? this.noteEvictions(plan, snapshot) : progressed,
      retryAt: progressed || replan || endsTurn ? this.runtime.clock.now() : undefined,
    };
  }

  /** Gives whether the node has got emptier since the last evictions. A node whose pods keep coming back backs off. */
  private noteEvictions({ state: { node } }: NodePlan, { pods, now }: Snapshot): boolean {
    const listed = pods.get(node.name);
    const running = Array.isArray(listed) ? listed.filter((pod) => isUnfinishedWorkload(pod, now)) : [];
    const staying = running.filter(({ deadline }) => deadline === undefined).length;
    const drain = this.drains.get(node.uid);
    if (!drain || staying < drain.fewestPods) {
      this.drains.set(node.uid, { fewestPods: staying, futileRounds: 0 });
      return true;
    }
    if (++drain.futileRounds >= TRIES) this.backoffs.set(node.uid, { tries: TRIES, until: now + MINUTE });
    return false;
  }

  private async afterError(plan: NodePlan, writer: NodeWriter, error: unknown): Promise<NodeResult> {
    if (error instanceof RunOverError) throw error;
    const now = this.runtime.clock.now();
    const { uid } = plan.state.node;
    const tries = (this.backoffs.get(uid)?.tries ?? 0) + 1;
    const mayRetry = tries < TRIES;
    const raced: Outcome = { plan, decision: plan.decision, result: 'raced' };

    if (error instanceof NodeChangedError) {
      this.backoffs.set(uid, { tries, until: mayRetry ? now : now + SECOND });
      return mayRetry ? { outcome: raced, hasChanged: true, retryAt: now } : { outcome: raced };
    }
    if (mayRetry && (refusalOf(error) === 'busy' || isUnavailable(error))) {
      const until = now + tries * SECOND;
      this.backoffs.set(uid, { tries, until });
      return { outcome: raced, retryAt: until };
    }
    const decision = await this.noteFailure(plan, writer, error);
    this.backoffs.set(uid, { tries, until: now + MINUTE, decision });
    return { outcome: { plan, decision, result: 'failed' } };
  }

  private async noteFailure({ state }: NodePlan, writer: NodeWriter, error: unknown): Promise<Decision> {
    const { log, config } = this.runtime;
    const advice = advise(
      `${messageOf(error)}. The next sweep tries again.`,
      suggestMedic(config, 'To check access', 'doctor'),
    );
    const decision = decide('CallFailed', advice);
    // This node has had its tries, so the run must not take the failure for an absence of the API server.
    const cause = isUnavailable(error) ? undefined : error;
    this.errors.push(new Error(`node ${state.node.name}: ${messageOf(error)}`, { cause }));
    await bestEffort(log, 'note a failure on the node', writer.write(writer.record ?? {}, decision));
    return decision;
  }
}
