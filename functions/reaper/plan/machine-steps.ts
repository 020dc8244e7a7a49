// Calls that concern a group or a machine, and need no record on a node.

import { MINUTE } from '../../../shared/basics/time.js';
import { policyOf, poolOf } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import { silentSince } from '../../../shared/kube/node.js';
import {
  isGoing,
  mayBeInOurStandby,
  standbyAskedAt,
  wasAskedToTerminate,
  wasEndedByUs,
} from '../../../shared/lifecycle/life.js';
import { isStandby, type Machine } from '../../../shared/machines/machine.js';
import { pauseOf, type Standby } from '../../../shared/state/ledger.js';
import type { PlanContext } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import type { GroupNode, NodeState } from '../model/node-state.js';
import { traitsOf } from '../model/reasons.js';
import type { ObservedGroup } from '../model/snapshot.js';
import { hasLostQuarantine, keptUntil } from '../remedies/quarantine.js';
import type { GroupState } from '../slots/group-state.js';

export type MachineStep =
  | { kind: 'putHook'; group: ObservedGroup }
  | { kind: 'heartbeat' | 'completeHook' | 'completeEksHook'; group: ObservedGroup; machine: Machine }
  | { kind: 'terminateNodeless'; group: ObservedGroup; machine: Machine; cause: 'NodeDeleted' | 'NodeMissing' };

/** A kubelet that restarts registers its Node again. */
const NODE_RETURN_TIME = 5 * MINUTE;

/** Managed groups drain through a hook of EKS's own. */
export const wantsHook = (config: Config, group: ObservedGroup): boolean =>
  config.health.drainOnScaleIn && !group.managed;

/** Sends heartbeats for an instance whose node we drain, and completes our hook at once for any other instance. */
export function planOurHooks(
  groups: readonly ObservedGroup[],
  plans: readonly NodePlan[],
  config: Config,
): MachineStep[] {
  const planOf = new Map(plans.filter(({ state }) => state.awaitsDrain).map((plan) => [plan.state.machine, plan]));
  return groups.flatMap((group): MachineStep[] => {
    if (!group.hooked)
      return group.hooked === false && policyOf(config, poolOf(config, group)).enabled
        ? [{ kind: 'putHook', group }]
        : [];
    const waiting = [...group.machines.values()].filter(({ state }) => state === 'awaitingDrain');
    return waiting.flatMap((machine): MachineStep[] => {
      const plan = planOf.get(machine);
      if (plan && (plan.step?.kind === 'completeHook' || wasEndedByUs(plan.state))) return [];
      const isOurs = plan && traitsOf(plan.decision).awaits !== 'anotherOwner';
      return [{ kind: isOurs ? 'heartbeat' : 'completeHook', group, machine }];
    });
  });
}

/** EKS cannot drain a dead node, so its hook would keep the machine, and its volumes, for half an hour. */
export const planEksHooks = (members: readonly GroupNode[]): MachineStep[] =>
  members
    .filter(({ group, machine }) => group.managed && machine.state === 'awaitingDrain')
    .filter((member) => wasAskedToTerminate(member) && silentSince(member.node) !== undefined)
    .map(({ group, machine }) => ({ kind: 'completeEksHook', group, machine }));

/** The group's machines that are in our Standby, or are about to be. A machine whose Node has gone stays on the list. */
export function standbyOf(
  { group, members, entry }: GroupState,
  plans: ReadonlyMap<NodeState, NodePlan>,
  now: number,
): Standby[] | undefined {
  const known = entry.standby ?? [];
  const nodeless = known
    .filter(({ instanceId }) => !members.has(instanceId) && isStandby(group.machines.get(instanceId)))
    .map((note) => ({ ...note, nodeLostAt: note.nodeLostAt ?? now }));
  const ofNodes = [...members.values()].flatMap((member): Standby[] => {
    const kind = plans.get(member)?.step?.kind;
    const isEntering = kind === 'enterStandby' || kind === 'quarantine';
    if (kind === 'exitStandby' || isGoing(member) || !(isEntering || mayBeInOurStandby(member, now))) return [];
    const { id } = member.machine;
    const askedAt = known.find(({ instanceId }) => instanceId === id)?.askedAt ?? standbyAskedAt(member) ?? now;
    const isKept = member.phase === 'quarantined' || hasLostQuarantine(member);
    return [{ instanceId: id, askedAt, keptUntil: isKept ? keptUntil(member, now) : undefined }];
  });
  return nodeless.length + ofNodes.length > 0 ? [...nodeless, ...ofNodes] : undefined;
}

/** With its Node deleted a machine runs no pods, and nothing would ever take it out of Standby. */
export function planNodelessMachines(
  { group, entry, policy }: GroupState,
  { ledger, now }: PlanContext,
): MachineStep[] {
  if (!policy.enabled || pauseOf(ledger, group)) return [];
  return (entry.standby ?? []).flatMap(({ instanceId, nodeLostAt = now, keptUntil: until = 0 }): MachineStep[] => {
    const machine = group.machines.get(instanceId);
    const isDue = now - nodeLostAt >= NODE_RETURN_TIME && now >= until;
    return isDue && machine?.state === 'standby'
      ? [{ kind: 'terminateNodeless', group, machine, cause: 'NodeDeleted' }]
      : [];
  });
}
