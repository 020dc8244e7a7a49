// The next step of a node that has its slot.

import { count, nameSome } from '../../../shared/basics/text.js';
import { formatDuration, SECOND } from '../../../shared/basics/time.js';
import { podName } from '../../../shared/kube/pod.js';
import { isInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { cordonOf, withCordon, withDrainClock, withEvictions, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { EvictionRefusal, RemovalRecord } from '../../../shared/lifecycle/record.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { PlanContext } from '../model/context.js';
import { endOfWait, quietUntil } from '../model/context.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { decide, withSentence } from '../model/reasons.js';
import { FORCE_GRACE_SECONDS, namePods, nameProtectedPods, returningAfter } from '../pods/eviction-order.js';
import { volumeDeadline } from '../pods/volumes.js';
import { isPastDrainTimeout, offerMode, waitForPods } from '../pods/waiting.js';
import { checkGates } from '../remedies/gates.js';
import { REMEDY_PLANNERS } from '../remedies/remedies.js';
import type { Ending, Turn } from '../remedies/remedy.js';

const VOLUME_POLL = 5 * SECOND;

const WHEN_EMPTY: Record<Remedy, string> = {
  replace: 'The node goes',
  reboot: 'The node is rebooted',
  quarantine: 'The node enters quarantine',
};

/** The evictions that were refused and are still needed. */
const openRefusals = ({ next, nodePods, mode }: Candidate): EvictionRefusal[] =>
  mode === 'force' ? [] : (next.refusals ?? []).filter(({ uid }) => nodePods.removable.some((pod) => pod.uid === uid));

function draining(candidate: Candidate, record: RemovalRecord, { config, now }: PlanContext): Decision {
  const { state, nodePods, mode, asked } = candidate;
  const leaving = [...nodePods.removable, ...nodePods.exiting];
  const refused = nameSome(openRefusals(candidate).map(({ pod, cause }) => `${pod} (${cause})`));
  const spared =
    nodePods.awaited.length > 0 ? ` Also waiting for protected ${nameProtectedPods(nodePods.awaited)}.` : '';
  const wayOut = offerMode(state, config, 'To override it', 'force');
  if (mode !== 'force' && isPastDrainTimeout(record, state.policy, now)) {
    const holders = refused ? `cannot evict ${refused}` : `${namePods(leaving)} has not exited`;
    return decide(
      'DrainTimeout',
      `Past drainTimeout (${formatDuration(state.policy.drainTimeout)}): ${holders}.${spared} Remove the cause.`,
      wayOut,
    );
  }
  if (refused)
    return decide(
      'EvictionRefused',
      `Cannot evict ${refused}; each sweep tries again.${spared} Remove the cause.`,
      wayOut,
    );
  const how = mode === 'force' ? `Deleting, with at most ${FORCE_GRACE_SECONDS} s of grace,` : 'Evicting';
  return decide(
    'Draining',
    `${how} ${count(leaving.length, 'pod')}: ${namePods(leaving)}. ${WHEN_EMPTY[asked.remedy]} when they have exited.${spared}`,
  );
}

function drain(candidate: Candidate, known: RemovalRecord, context: PlanContext): NodePlan {
  const { state, nodePods, rules, mode } = candidate;
  const { removable: pods, exiting, awaited, isLateTier } = nodePods;
  const refusals = openRefusals(candidate);
  const dueAt = quietUntil({ ...context, state }, known);
  if (isLateTier && pods.length > 0 && context.now < dueAt)
    return { state, next: known, decision: draining(candidate, known, context), dueAt };

  const record = withRefusals(withDrainClock(known, known.drainingSince ?? context.now), refusals);
  const keptBy = [...awaited, ...pods.filter((pod) => refusals.some(({ uid }) => uid === pod.uid))];
  return {
    state,
    next: withEvictions(record, record.podsEvicted ?? 0, returningAfter(nodePods, rules)),
    decision: draining(candidate, record, context),
    step: pods.length > 0 ? { kind: mode === 'force' ? 'delete' : 'evict', pods } : undefined,
    exiting,
    keptBy,
  };
}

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
  const gates = checkGates(facts, record, 'beforeRemedy');
  if (gates.hold) return { ...gates.hold, caveat };
  const plan = { state, next: gates.record, caveat };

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
  const record = mode === 'rotate' ? known : withCordon(known, cordonOf(node, known.cordon, now));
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

  const closed = withCordon(started, cordonOf(node, started.cordon, now));
  const gates = checkGates({ ...context, state }, closed, 'beforeEmptying');
  if (gates.hold) return gates.hold;

  const record = after.beginEmptying(gates.record, LOAD_BALANCER_EXCLUSION_LABEL in node.labels, now);
  if (empty) return finish(candidate, after.findEmpty(record, now), turn, context);
  if (nodePods.removable.length + nodePods.exiting.length === 0) return waitForPods(candidate, record, context);
  return drain(candidate, after.findPods(record), context);
}
