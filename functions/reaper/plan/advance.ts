// The next step of a node that has its slot.

import { nameSome } from '../../../shared/basics/text.js';
import { formatDuration, SECOND } from '../../../shared/basics/time.js';
import { podName } from '../../../shared/kube/pod.js';
import { isAtGate } from '../../../shared/lifecycle/gates.js';
import { isInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withCordon, withDrainClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { PlanContext } from '../model/context.js';
import { endOfWait, quietUntil } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import { decide, withSentence } from '../model/reasons.js';
import { drain } from '../pods/draining.js';
import { awaitWorkloads } from '../pods/services.js';
import { volumeDeadline } from '../pods/volumes.js';
import { waitForPods } from '../pods/waiting.js';
import { checkGates } from '../remedies/gates.js';
import { REMEDY_PLANNERS } from '../remedies/remedies.js';
import type { Ending, Turn } from '../remedies/remedy.js';

const VOLUME_POLL = 5 * SECOND;

const HOOK_ENDING: Ending = {
  soon: decide('Empty', 'No pod runs here; Auto Scaling may end the instance after the quiet period.'),
  step: { kind: 'completeHook' },
  decision: decide('HookCompleted', 'No pod runs here, so Auto Scaling may now end the instance.'),
};

function finish(candidate: Candidate, record: RemovalRecord, turn: Turn, context: PlanContext): NodePlan {
  const { now } = context;
  const { state, rules, nodePods, asked } = candidate;
  const { machine, policy, awaitsDrain } = state;
  const {
    soon,
    step,
    decision = soon,
  } = awaitsDrain ? HOOK_ENDING : REMEDY_PLANNERS[asked.remedy].ending(candidate, turn, now);
  const givenUp = nodePods.givenUp.map((pod) => `${podName(pod)} (${pod.startFailure ?? 'past startTimeout'})`);
  const caveat = givenUp.length > 0 ? `Gave up on ${nameSome(givenUp)}, which never started.` : undefined;
  const facts = { ...context, state };
  const plan = { state, next: record, caveat };

  const isSpot = rules.warnedAt !== undefined;
  const volumesBy = isSpot ? undefined : volumeDeadline(state, record, now);
  if (volumesBy !== undefined) {
    const message = `No pod runs here. Waiting up to volumeTimeout (${formatDuration(policy.volumeTimeout)}) for volumes to be unmounted.`;
    return { ...plan, decision: decide('AwaitingVolumes', message), dueAt: Math.min(volumesBy, now + VOLUME_POLL) };
  }
  const deregisteredAt = isSpot
    ? 0
    : endOfWait(facts, record.excludedAt, policy.loadBalancerDelay ?? policy.quietPeriod);
  const dueAt = Math.max(quietUntil(facts, record), deregisteredAt);
  if (now < dueAt) return { ...plan, decision: soon, dueAt };
  if (machine.state !== 'enteringStandby') return { ...plan, decision, step };
  return { ...plan, decision: withSentence(soon, 'First the instance has to finish entering Standby.') };
}

function awaitReplacement(
  { state, mode }: Candidate,
  known: RemovalRecord,
  { usesSurplus = false }: Turn,
  now: number,
): NodePlan {
  const { node, group, machine } = state;
  const message = `In Standby until group ${group.name} has a Ready replacement; its pods run on. If none comes, see the group's scaling activities.`;
  // A rotation takes new jobs until its replacement can.
  const record = mode === 'rotate' ? known : withCordon(known, cordonOf(node, state.stored.cordon, now));
  return {
    state,
    next: withDrainClock(record, undefined),
    decision: decide('AwaitingReplacement', message),
    step: isStandby(machine) ? undefined : { kind: 'enterStandby', usesSurplus },
  };
}

export function advance(candidate: Candidate, turn: Turn, context: PlanContext): NodePlan {
  const { state, mode, nodePods, empty } = candidate;
  const { node } = state;
  const { now } = context;
  const started = after.takeSlot(candidate.next, now);
  if (replacesFirst(mode) && !(isInOurStandby(state) && turn.slot?.replacedAt !== undefined))
    return awaitReplacement(candidate, started, turn, now);

  const closed = withCordon(started, cordonOf(node, state.stored.cordon, now));
  const facts = { ...context, state };
  const first = checkGates(facts, closed, 'beforeEmptying');
  if (first.hold) return first.hold;

  const emptying = after.beginEmptying(first.record, LOAD_BALANCER_EXCLUSION_LABEL in node.labels, now);
  // A pod that lands while the last gate is closed may be the owner's own, such as a log collector. So it is left alone.
  const isAtLastGate = empty || isAtGate(emptying, 'beforeRemedy');
  const known = empty ? after.findEmpty(emptying, now) : emptying;
  const { record, hold } = isAtLastGate ? checkGates(facts, known, 'beforeRemedy') : { record: known };
  if (hold) return hold;

  if (empty) return finish(candidate, record, turn, context);
  if (nodePods.removable.length + nodePods.exiting.length > 0) return drain(candidate, after.findPods(record), context);
  if (record.moved) return awaitWorkloads(facts, after.findPods(record));
  return waitForPods(candidate, record, context);
}
