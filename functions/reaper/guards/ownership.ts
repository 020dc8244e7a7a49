import { foreignManager } from '../../../shared/config/policy.js';
import { hasTaint, nodePoolOf } from '../../../shared/kube/node.js';
import { medicCommand } from '../../../shared/names/commands.js';
import { AUTOSCALER_DELETING_TAINT } from '../../../shared/names/keys.js';
import type { Case } from '../plan/case.js';
import type { NodeFacts } from './guard.js';

export function managedElsewhere({ subject: { node }, config }: NodeFacts<Case>): string | undefined {
  const manager = foreignManager(config, node);
  const wayOut = nodePoolOf(node) ? 'set removal.karpenter: true' : 'take the mark off';
  return manager && `${manager} manages this node; remove it there, or ${wayOut}.`;
}

export function noInstanceId({ subject: { node } }: NodeFacts<Case>): string | undefined {
  if (node.instanceId) return undefined;
  return `Its providerID (${node.providerId || 'empty'}) names no EC2 instance; a new node gets one shortly.`;
}

export function duplicateInstance({ subject: { node, duplicated } }: NodeFacts<Case>): string | undefined {
  return duplicated ? `Another node also claims ${node.instanceId}; delete the stale Node object.` : undefined;
}

export function autoscalerDeleting({ subject: { node } }: NodeFacts<Case>): string | undefined {
  return hasTaint(node, AUTOSCALER_DELETING_TAINT) ? 'Cluster Autoscaler is already deleting this node.' : undefined;
}

export function notInCluster({ subject: { node, group }, config }: NodeFacts<Case>): string | undefined {
  if (group) return undefined;
  return `${node.instanceId} is in none of this cluster's groups: it is gone or belongs elsewhere. If it should be ours: ${medicCommand(config, 'doctor')}`;
}

export function policyUnknown({ subject: { group, policy } }: NodeFacts<Case>): string | undefined {
  if (policy || !group) return undefined;
  const cause = group.readError ?? 'EKS does not know the group';
  return `The pool of group ${group.name} cannot be told without its EKS tags (${cause}); the next sweep tries again.`;
}
