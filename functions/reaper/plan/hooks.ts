import { policyOf, poolOf } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import { wasEndedByUs } from '../../../shared/lifecycle/life.js';
import type { ObservedGroup } from '../snapshot.js';
import type { NodePlan } from './node-plan.js';
import { traitsOf } from './reasons.js';

export type HookStep =
  { kind: 'put'; group: ObservedGroup } | { kind: 'heartbeat' | 'complete'; group: ObservedGroup; instanceId: string };

/** Managed groups drain through a hook of EKS's own. */
export const wantsHook = (config: Config, group: ObservedGroup): boolean =>
  config.health.drainOnScaleIn && !group.managed;

/** Keeps a waiting instance alive while its node drains, and lets any other go at once. */
export function planHooks(groups: readonly ObservedGroup[], plans: readonly NodePlan[], config: Config): HookStep[] {
  const planOf = new Map(
    plans.filter(({ subject }) => subject.awaitsDrain).map((plan) => [plan.subject.node.instanceId, plan]),
  );
  return groups.flatMap((group): HookStep[] => {
    if (!group.hooked)
      return group.hooked === false && policyOf(config, poolOf(config, group)).enabled ? [{ kind: 'put', group }] : [];
    const waiting = [...group.machines.values()].filter((machine) => machine?.state === 'awaitingDrain');
    return waiting.flatMap(({ id: instanceId }): HookStep[] => {
      const plan = planOf.get(instanceId);
      if (plan?.step?.kind === 'completeHook' || (plan && wasEndedByUs(plan.subject))) return [];
      const isOurs = plan && traitsOf(plan.decision).awaits !== 'anotherOwner';
      return [{ kind: isOurs ? 'heartbeat' : 'complete', group, instanceId }];
    });
  });
}
