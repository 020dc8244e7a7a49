// The next step of a node that has its slot.

import { count, nameSome } from '../../../shared/basics/text.js';
import { formatDuration, SECOND } from '../../../shared/basics/time.js';
import { podName } from '../../../shared/kube/pod.js';
import { isInOurStandby } from '../../../shared/lifecycle/life.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withCordon, withDrainClock, withEvictions, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { EvictionRefusal, RemovalRecord } from '../../../shared/lifecycle/record.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { Scene } from '../guards/guard.js';
import { REMEDY_PLANNERS } from '../remedies/remedies.js';
import type { Ending, Turn } from '../remedies/remedy.js';
import { cordon } from './marking.js';
import type { Candidate, NodePlan } from './node-plan.js';
import { type Decision, decide } from './reasons.js';
import { volumeDeadline } from './volumes.js';
import { isPastDrainTimeout, offerMode, waitForPods } from './waiting.js';
import { FORCE_GRACE_SECONDS, namePods, nameProtectedPods, returningAfter } from './workload.js';

const VOLUME_POLL = 5 * SECOND;

const WHEN_EMPTY: Record<Remedy, string> = {
  replace: 'The node goes',
  reboot: 'The node is rebooted',
  quarantine: 'The node enters quarantine',
};

/** The evictions that were refused and are still needed. */
const openRefusals = ({ record, workload, mode }: Candidate): EvictionRefusal[] =>
  mode === 'force'
    ? []
    : (record.refusals ?? []).filter(({ uid }) => workload.removable.some((pod) => pod.uid === uid));

const quietUntil = ({ subject }: Candidate, { cordon }: RemovalRecord): number =>
  (cordon?.at ?? 0) + subject.policy.quietPeriod;

function draining(candidate: Candidate, record: RemovalRecord, { config, now }: Scene): Decision {
  const { subject, workload, mode, asked } = candidate;
  const leaving = [...workload.removable, ...workload.exiting];
  const refused = nameSome(openRefusals(candidate).map(({ pod, cause }) => `${pod} (${cause})`));
  const spared =
    workload.awaited.length > 0 ? ` Also waiting for protected ${nameProtectedPods(workload.awaited)}.` : '';
  const wayOut = `Remove the cause. ${offerMode(subject, config, 'To override it', 'force')}`;
  if (mode !== 'force' && isPastDrainTimeout(record, subject.policy, now)) {
    const holders = refused ? `cannot evict ${refused}` : `${namePods(leaving)} has not exited`;
    return decide(
      'DrainTimeout',
      `Past drainTimeout (${formatDuration(subject.policy.drainTimeout)}): ${holders}.${spared} ${wayOut}`,
    );
  }
  if (refused) return decide('EvictionRefused', `Cannot evict ${refused}; each sweep tries again.${spared} ${wayOut}`);
  const how = mode === 'force' ? `Deleting, with at most ${FORCE_GRACE_SECONDS} s of grace,` : 'Evicting';
  return decide(
    'Draining',
    `${how} ${count(leaving.length, 'pod')}: ${namePods(leaving)}. ${WHEN_EMPTY[asked.remedy]} when they have exited.${spared}`,
  );
}

function drain(candidate: Candidate, known: RemovalRecord, scene: Scene): NodePlan {
  const { subject, workload, terms, mode } = candidate;
  const { removable: pods, exiting, awaited, isLateTier } = workload;
  const refusals = openRefusals(candidate);
  const dueAt = quietUntil(candidate, known);
  if (isLateTier && pods.length > 0 && scene.now < dueAt)
    return { subject, record: known, decision: draining(candidate, known, scene), dueAt };

  const record = withRefusals(withDrainClock(known, known.drainingSince ?? scene.now), refusals);
  const keptBy = [...awaited, ...pods.filter((pod) => refusals.some(({ uid }) => uid === pod.uid))];
  return {
    subject,
    record: withEvictions(record, record.podsEvicted ?? 0, returningAfter(workload, terms)),
    decision: draining(candidate, record, scene),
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

function finish(candidate: Candidate, record: RemovalRecord, turn: Turn, { now }: Scene): NodePlan {
  const { subject, terms, workload, asked } = candidate;
  const { machine, policy, awaitsDrain } = subject;
  const {
    soon,
    step,
    decision = soon,
  } = awaitsDrain ? HOOK_ENDING : REMEDY_PLANNERS[asked.remedy].ending(candidate, turn);
  const givenUp = workload.givenUp.map((pod) => `${podName(pod)} (${pod.startFailure ?? 'past startTimeout'})`);
  const plan = {
    subject,
    record,
    caveat: givenUp.length > 0 ? `Gave up on ${nameSome(givenUp)}, which never started.` : undefined,
  };

  const isSpot = terms.warnedAt !== undefined;
  const volumesBy = isSpot ? undefined : volumeDeadline(subject, record, now);
  if (volumesBy !== undefined) {
    const message = `No pod runs here. Waiting up to volumeTimeout (${formatDuration(policy.volumeTimeout)}) for volumes to be unmounted.`;
    return { ...plan, decision: decide('AwaitingVolumes', message), dueAt: Math.min(volumesBy, now + VOLUME_POLL) };
  }
  const deregisteredAt = isSpot ? 0 : (record.excludedAt ?? now) + (policy.loadBalancerDelay ?? policy.quietPeriod);
  const dueAt = Math.max(quietUntil(candidate, record), deregisteredAt);
  if (now < dueAt) return { ...plan, decision: soon, dueAt };
  if (machine.state !== 'enteringStandby') return { ...plan, decision, step };
  return {
    ...plan,
    decision: decide(soon.reason, `${soon.message} First the instance has to finish entering Standby.`),
  };
}

function awaitReplacement({ subject, mode }: Candidate, known: RemovalRecord, { slot }: Turn, now: number): NodePlan {
  const { node, group, machine } = subject;
  const message = `In Standby until group ${group.name} has a Ready replacement; its pods run on. If none comes, see the group's scaling activities.`;
  // A rotation takes new jobs until its replacement can.
  const record = mode === 'rotate' ? known : withCordon(known, cordon(node, known.cordon, now));
  return {
    subject,
    record: withDrainClock(record, undefined),
    decision: decide('AwaitingReplacement', message),
    step: isStandby(machine) ? undefined : { kind: 'enterStandby', usesSurplus: slot?.usesSurplus === true },
  };
}

export function advance(candidate: Candidate, turn: Turn, scene: Scene): NodePlan {
  const { subject, mode, workload, empty } = candidate;
  const { node } = subject;
  const { now } = scene;
  const started = after.takeSlot(candidate.record, now);
  if (replacesFirst(mode) && !(isInOurStandby(subject) && turn.slot?.replacedAt !== undefined))
    return awaitReplacement(candidate, started, turn, now);

  const closed = withCordon(started, cordon(node, started.cordon, now));
  const record = after.beginEmptying(closed, LOAD_BALANCER_EXCLUSION_LABEL in node.labels, now);
  if (empty) return finish(candidate, after.findEmpty(record, now), turn, scene);
  if (workload.removable.length + workload.exiting.length === 0) return waitForPods(candidate, record, scene);
  return drain(candidate, after.findPods(record), scene);
}
