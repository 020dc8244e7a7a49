import { foreignManager } from '../../../shared/config/policy.js';
import { hasTaint, nodePoolOf } from '../../../shared/kube/node.js';
import { REBOOTING_TAINT } from '../../../shared/machines/karpenter.js';
import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import { AUTOSCALER_DELETING_TAINT } from '../../../shared/names/keys.js';
import type { NodeFacts } from '../model/context.js';
import type { NodeState } from '../model/node-state.js';

export function managedElsewhere({ state: { node }, config }: NodeFacts<NodeState>): string | undefined {
  const manager = foreignManager(config, node);
  const wayOut = nodePoolOf(node) ? 'set removal.karpenter: true' : 'take the mark off';
  return manager && `${manager} manages this node; remove it there, or ${wayOut}.`;
}

export function noInstanceId({ state: { node } }: NodeFacts<NodeState>): string | undefined {
  if (node.instanceId) return undefined;
  return `Its providerID (${node.providerId || 'empty'}) names no EC2 instance; a new node gets one shortly.`;
}

export function duplicateInstance({ state: { node, duplicated } }: NodeFacts<NodeState>): string | undefined {
  return duplicated ? `Another node also claims ${node.instanceId}; delete the stale Node object.` : undefined;
}

export function autoscalerDeleting({ state: { node } }: NodeFacts<NodeState>): string | undefined {
  return hasTaint(node, AUTOSCALER_DELETING_TAINT) ? 'Cluster Autoscaler is already deleting this node.' : undefined;
}

export function notInCluster({ state: { node, group }, config }: NodeFacts<NodeState>): Advice | undefined {
  if (group) return undefined;
  const message = `${node.instanceId} is in none of this cluster's groups: it is gone or belongs elsewhere.`;
  return advise(message, suggestMedic(config, 'If it should be ours', 'doctor'));
}

export function policyUnknown({ state: { group, policy } }: NodeFacts<NodeState>): string | undefined {
  if (policy || !group) return undefined;
  const cause = group.readError ?? 'EKS does not know the group';
  return `The pool of group ${group.name} cannot be told without its EKS tags (${cause}); the next sweep tries again.`;
}

export function karpenterRebooting({ state: { node } }: NodeFacts<NodeState>): string | undefined {
  return hasTaint(node, REBOOTING_TAINT)
    ? 'Karpenter is rebooting this node; the removal goes on when that is over.'
    : undefined;
}
