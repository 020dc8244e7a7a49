// Deadlines, and what to say of a node whose pods are left to end by themselves.

import { count } from '../../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../../shared/basics/time.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import { isProtected } from '../../../shared/kube/pod.js';
import { after } from '../../../shared/lifecycle/lifecycle.js';
import { withDrainClock, withRefusals } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { medicCommand } from '../../../shared/names/commands.js';
import { atMost, type Mode, waitsForPods } from '../../../shared/names/modes.js';
import type { Scene } from '../guards/guard.js';
import { dueMaintenance } from './asked.js';
import type { OwnCase } from './case.js';
import type { Candidate, NodePlan } from './node-plan.js';
import { type Decision, decide } from './reasons.js';
import { namePods, nameProtectedPods } from './workload.js';

const isPast = (since: number | undefined, timeout: number, now: number): boolean =>
  since !== undefined && now - since > timeout;

/** A rotation's wait begins only when its replacement is there. */
export const isPastWaitTimeout = (
  { markedAt, excludedAt }: RemovalRecord,
  mode: Mode,
  policy: GroupPolicy,
  now: number,
): boolean => isPast(mode === 'rotate' ? excludedAt : markedAt, policy.waitTimeout, now);

export const isPastDrainTimeout = ({ drainingSince }: RemovalRecord, policy: GroupPolicy, now: number): boolean =>
  isPast(drainingSince, policy.drainTimeout, now);

export const isPastDeadline = (record: RemovalRecord, mode: Mode, policy: GroupPolicy, now: number): boolean =>
  waitsForPods(mode) ? isPastWaitTimeout(record, mode, policy, now) : isPastDrainTimeout(record, policy, now);

/** The sentence that offers a harsher mode. `purpose` is its start, such as "To evict now". */
export function offerMode({ node, policy }: OwnCase, config: Config, purpose: string, mode: Mode): string {
  const command = medicCommand(config, 'mark', node.name, '--mode', mode);
  if (atMost(mode, policy.maxMode) === mode) return `${purpose}: ${command}`;
  return `${purpose}, first raise removal.maxMode from ${policy.maxMode}, then: ${command}`;
}

function waitingDecision(
  { subject, mode, workload: { awaited } }: Candidate,
  record: RemovalRecord,
  { config, now }: Scene,
): Decision {
  const { policy } = subject;
  const isWait = waitsForPods(mode);
  const wayOut = awaited.every((pod) => isProtected(pod, now))
    ? offerMode(subject, config, `To end ${awaited.length === 1 ? 'it' : 'them'} now`, 'force')
    : offerMode(subject, config, 'To evict now', 'drain');
  const holders = isWait
    ? `${count(awaited.length, 'pod')} to end: ${namePods(awaited)}`
    : `${count(awaited.length, 'protected pod')} to end: ${nameProtectedPods(awaited)}`;

  const startsAt = dueMaintenance(subject, now)?.startsAt;
  if (startsAt !== undefined)
    return decide(
      'MaintenanceDue',
      `AWS's maintenance starts at ${timestamp(startsAt)}. Still waiting for ${holders}. ${wayOut}`,
    );
  if (!isPastDeadline(record, mode, policy, now))
    return decide(isWait ? 'PodsRunning' : 'PodProtected', `Waiting for ${holders}. ${wayOut}`);
  const key = isWait ? 'waitTimeout' : 'drainTimeout';
  return decide('WaitTimeout', `Past ${key} (${formatDuration(policy[key])}), still waiting for ${holders}. ${wayOut}`);
}

export function waitForPods(candidate: Candidate, known: RemovalRecord, scene: Scene): NodePlan {
  const { subject, mode, workload } = candidate;
  const drainingSince = waitsForPods(mode) ? undefined : (known.drainingSince ?? scene.now);
  const record = withRefusals(withDrainClock(after.findPods(known), drainingSince), []);
  return { subject, record, decision: waitingDecision(candidate, record, scene), keptBy: workload.awaited };
}
