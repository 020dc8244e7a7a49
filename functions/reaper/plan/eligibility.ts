import { hasTaint, type NodeView, otherManager } from '../../../shared/kube/node.js';
import {
  AUTOSCALER_DELETING_TAINT,
  ESCALATOR_PROTECT_ANNOTATION,
  PROTECT_ANNOTATION,
} from '../../../shared/names/keys.js';
import { type Ledger, pauseOf } from '../../../shared/state/ledger.js';
import { awaitsOurHook, type Case, type GroupCase, isInOurStandby } from './case.js';
import { type Verdict, verdict } from './reasons.js';
import { describeReports } from './signals.js';

/** Why a node is not ours to remove, if that does not depend on its group. */
export function neverOurs({ node, duplicated }: Case): Verdict | undefined {
  const manager = otherManager(node);
  if (manager) return verdict('OtherManager', `${manager} manages this node; remove it there, or take the mark off.`);
  if (!node.instanceId) {
    return verdict(
      'NoInstanceId',
      `Its providerID (${node.providerId || 'empty'}) names no EC2 instance; a new node gets one shortly.`,
    );
  }
  if (duplicated)
    return verdict('DuplicateInstance', `Another node also claims ${node.instanceId}; delete the stale Node object.`);
  if (hasTaint(node, AUTOSCALER_DELETING_TAINT))
    return verdict('AutoscalerDeleting', 'Cluster Autoscaler is already deleting this node.');
  return undefined;
}

export const notInCluster = ({ node }: Case): Verdict =>
  verdict(
    'NotInCluster',
    `${node.instanceId} is in none of this cluster's Auto Scaling groups: it is gone or belongs elsewhere. If it should be ours, run node-medic doctor.`,
  );

export function protectedBy({ annotations }: NodeView): string | undefined {
  const protect = annotations[PROTECT_ANNOTATION];
  if (protect !== undefined && protect !== 'false') return PROTECT_ANNOTATION;
  return ESCALATOR_PROTECT_ANNOTATION in annotations ? ESCALATOR_PROTECT_ANNOTATION : undefined;
}

/** Why nothing at all may be done to a node of ours. Lasting causes come first. */
export function handsOff(subject: GroupCase, ledger: Ledger): Verdict | undefined {
  const { node, group, policy, pool, machine, urgent, reports } = subject;
  if (!policy.enabled) {
    return verdict(
      'RemovalDisabled',
      `Removal is off for group ${group.name}; set removal.enabled: true${pool ? ` in pool ${pool.name}` : ''}.`,
    );
  }
  const protection = protectedBy(node);
  if (protection && !urgent) {
    const reported = reports.length > 0 ? `Reported: ${describeReports(reports)}. ` : '';
    return verdict(
      'NodeProtected',
      `${reported}The annotation ${protection} protects it; to let it go: kubectl annotate node ${node.name} ${protection}-`,
    );
  }
  const pause = pauseOf(ledger, group);
  if (pause) {
    const why = pause.reason ? ` (${pause.reason})` : '';
    return verdict(
      'Paused',
      `Removals are paused${why}; to go on: node-medic resume${pause.group ? ` ${pause.group}` : ''}`,
    );
  }
  if (machine?.state !== 'serving' && !isInOurStandby(subject) && !awaitsOurHook(subject)) {
    return verdict(
      'NotInService',
      `The instance is in state ${machine?.stateName}, which is not our doing; it is handled once it is InService.`,
    );
  }
  return undefined;
}
