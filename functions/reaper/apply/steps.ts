import { expectingRefusal, refusalOf } from '../../../shared/aws/refusal.js';
import { SECOND } from '../../../shared/basics/time.js';
import { podsOn, updateNode } from '../../../shared/kube/api.js';
import { wasTurnedAway } from '../../../shared/kube/errors.js';
import { viewPod } from '../../../shared/kube/pod.js';
import { readStartFailures } from '../../../shared/kube/start-failures.js';
import { removalEdit } from '../../../shared/lifecycle/edit.js';
import { withGates } from '../../../shared/lifecycle/gates.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import type { AskedGate, RemovalRecord } from '../../../shared/lifecycle/record.js';
import { removalAnnotation } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import { Karpenter } from '../../../shared/machines/karpenter.js';
import { isStandby } from '../../../shared/machines/machine.js';
import type { Provider } from '../../../shared/machines/provider.js';
import { NODE_DECISION } from '../../../shared/names/events.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { peek } from '../../../shared/state/stored.js';
import type { Step } from '../model/node-plan.js';
import type { EvictionRules } from '../model/node-pods.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { runningPods } from '../pods/eviction-order.js';
import { detailOf } from './announcer.js';
import { NodeChangedError } from './node-writer.js';
import { removePods } from './remove-pods.js';
import { assertStillMarked, type StepContext, type StepResult } from './step-context.js';

/** When the last look before a call began. With `rules`, the node was empty by them. */
interface Look {
  at: number;
  rules?: EvictionRules;
}

/** The last look at the node's pods, before the machine goes down. */
async function assertEmpty(
  { runtime: { kube, clock }, leaseCheck, plan, state, writer }: StepContext,
  rules: EvictionRules,
): Promise<Look> {
  // With no quiet period the cordon is new, and the last look must come after it.
  if (!writer.node.cordoned) await writer.write(plan.next);
  const at = clock.now();
  const reading = podsOn(kube, state.node.name, viewPod).then((pods) => readStartFailures(kube, pods, clock.now()));
  const [pods] = await Promise.all([reading, leaseCheck.assertMayAct(state.group)]);
  if (runningPods(pods, rules, clock.now()).length > 0) throw new NodeChangedError('a pod arrived');
  return { at, rules };
}

/** A look at the node that began longer ago than this is too old to act on. */
const STALE_LOOK = SECOND;

/** Where every call is slow, no look is ever fresh. So the last of these is acted on, however long it took. */
const MOST_EXTRA_LOOKS = 3;

async function lookAgainIfStale(context: StepContext, { at, rules }: Look): Promise<void> {
  const { runtime, leaseCheck, state } = context;
  let lookedAt = at;
  for (let looks = 0; looks < MOST_EXTRA_LOOKS && runtime.clock.now() - lookedAt > STALE_LOOK; looks++) {
    lookedAt = runtime.clock.now();
    await Promise.all([
      assertStillMarked(context),
      rules ? assertEmpty(context, rules) : leaseCheck.assertMayAct(state.group),
    ]);
  }
}

/** Records a call before making it. If it is certain that nothing happened, the call comes off the record again. */
async function recording<Result>(
  context: StepContext,
  asked: RemovalRecord,
  look: Look,
  call: () => Promise<Result>,
): Promise<Result> {
  const { leaseCheck, plan, writer } = context;
  if (!(await writer.write(asked))) await assertStillMarked(context);
  let isSent = false;
  try {
    await lookAgainIfStale(context, look);
    leaseCheck.assertTimeLeft();
    isSent = true;
    return await call();
  } catch (error) {
    if (!isSent || refusalOf(error) || wasTurnedAway(error))
      await writer.writeOutcome(after.withdrawCall(asked, plan.next));
    throw error;
  }
}

const providerOf = ({ kube, autoScaling }: Runtime, { provider }: Group): Provider =>
  provider.name === 'Karpenter' ? new Karpenter(kube) : autoScaling;

async function terminate(
  context: StepContext,
  { rules, shrink, mustShrink, done }: Extract<Step, { kind: 'terminate' }>,
): Promise<StepResult> {
  const { runtime, plan, state, writer } = context;
  const { group, machine } = state;
  const provider = providerOf(runtime, group);
  const look = await assertEmpty(context, rules);
  const asked = after.askTermination(plan.next, shrink, runtime.clock.now());
  const outcome = await recording(context, asked, look, async () => {
    if ((await provider.remove(machine, { shrink })) === 'removed') return { shrank: shrink, decision: done };
    if (mustShrink) return undefined;
    await provider.remove(machine, { shrink: false });
    const message = `Terminated ${machine.id}; group ${group.name} is at its minimum size, so it is replaced instead.`;
    return { shrank: false, decision: decide('Terminated', message) };
  });
  if (!outcome) {
    await writer.writeOutcome(after.withdrawCall(asked, plan.next));
    throw new NodeChangedError('the group is at its minimum');
  }
  const { shrank, decision } = outcome;
  await writer.writeOutcome(after.terminate(asked, shrank, runtime.clock.now()), decision);
  return { decision, progressed: true };
}

/** With no answer the record stays, so the machine is never told twice. */
async function reboot(context: StepContext, rules: EvictionRules, done: Decision): Promise<StepResult> {
  const { runtime, plan, state, writer } = context;
  const look = await assertEmpty(context, rules);
  const { bootId, accelerators } = writer.node;
  const asked = after.reboot(plan.next, { askedAt: runtime.clock.now(), bootId, accelerators });
  await recording(context, asked, look, () => runtime.ec2.reboot(state.machine.id));
  await writer.writeOutcome(asked, done);
  return { decision: done, progressed: true };
}

async function callStandby({ runtime, state: { group, machine } }: StepContext, shrink: boolean): Promise<boolean> {
  if (isStandby(machine)) return true;
  // "Wrong state" is a Describe that has not yet caught up with our last call.
  return !(await expectingRefusal(runtime.autoScaling.enterStandby(group, machine.id, { shrink }), 'wrongState'));
}

async function quarantine(context: StepContext, rules: EvictionRules, done: Decision): Promise<StepResult> {
  const { runtime, plan, writer } = context;
  const look = await assertEmpty(context, rules);
  const asked = after.quarantine(plan.next, runtime.clock.now());
  const progressed = await recording(context, asked, look, () => callStandby(context, false));
  await writer.writeOutcome(asked, done);
  return { decision: done, progressed };
}

async function enterStandby(context: StepContext, usesSurplus: boolean): Promise<StepResult> {
  const { runtime, leaseCheck, plan, state, writer } = context;
  const look = { at: runtime.clock.now() };
  await leaseCheck.assertMayAct(state.group);
  const asked = after.askStandby(plan.next, runtime.clock.now());
  const progressed = await recording(context, asked, look, () => callStandby(context, usesSurplus));
  await writer.writeOutcome(asked, plan.decision);
  return { decision: plan.decision, progressed };
}

/** Leaving Standby and completing a hook are allowed during a pause, so both steps check the lease alone. */
async function exitStandby({ runtime, leaseCheck, plan, state, writer }: StepContext): Promise<StepResult> {
  const startedAt = runtime.clock.now();
  await writer.write(plan.next);
  // Later passes go on beside a write that stalls, and their calls can change which zone may grow.
  if (runtime.clock.now() - startedAt > STALE_LOOK) throw new NodeChangedError('the group may have changed');
  await leaseCheck.assertMayAct(undefined);
  const call = runtime.autoScaling.exitStandby(state.group, state.machine.id);
  // The group has changed since it was read, and the next plan says how.
  if ((await expectingRefusal(call, 'wrongState', 'cannotGrow')) === 'cannotGrow') throw new NodeChangedError();
  await writer.writeOutcome(after.release(plan.next));
  return { decision: plan.decision, progressed: false };
}

async function completeHook({ runtime, leaseCheck, plan, state, writer }: StepContext): Promise<StepResult> {
  await leaseCheck.assertMayAct(undefined);
  await runtime.autoScaling.completeHook(state.group, state.machine.id);
  await writer.writeOutcome(after.completeHook(plan.next, runtime.clock.now()), plan.decision);
  return { decision: plan.decision, progressed: true };
}

/** A question is noted as announced only once the bus has taken it, so a crash can repeat one but never lose one. */
async function askGates({ runtime, plan, writer }: StepContext, questions: readonly Decision[]): Promise<StepResult> {
  const { next, decision } = plan;
  await writer.write(next, decision);
  const details = questions.map((question) => detailOf(plan, question, runtime.config));
  await runtime.bus.publish(details.map((detail) => ({ 'detail-type': NODE_DECISION, detail })));
  await updateNode(runtime.kube, writer.node, (fresh) => {
    const record = peek(removalAnnotation, fresh);
    const wasAsked = ({ name }: AskedGate): boolean => questions.some(({ gate }) => gate === name);
    const gates = record?.gates?.map((gate) => (wasAsked(gate) ? { ...gate, announced: true } : gate));
    return record && gates && removalEdit(fresh, record, withGates(record, gates));
  });
  return { decision, progressed: false, replan: true };
}

export function takeStep(context: StepContext, step: Step): Promise<StepResult> {
  switch (step.kind) {
    case 'evict':
    case 'evictStuck':
    case 'delete':
      return context.evictor.reserving(step.pods, () => removePods(context, step));
    case 'terminate':
      return terminate(context, step);
    case 'enterStandby':
      return enterStandby(context, step.usesSurplus);
    case 'reboot':
      return reboot(context, step.rules, step.done);
    case 'quarantine':
      return quarantine(context, step.rules, step.done);
    case 'askGates':
      return askGates(context, step.questions);
    case 'exitStandby':
      return exitStandby(context);
    case 'completeHook':
      return completeHook(context);
  }
}
