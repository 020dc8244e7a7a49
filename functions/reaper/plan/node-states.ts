import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import { allMarkKeys, foreignManager, rulesOf } from '../../../shared/config/policy.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import type { Config } from '../../../shared/config/schema.js';
import { hasTaint, type NodeView, nodePoolOf } from '../../../shared/kube/node.js';
import { impactOf } from '../../../shared/lifecycle/impact.js';
import { type Life, lifeOf, remedyHasBegun } from '../../../shared/lifecycle/life.js';
import { isOwnTaint, removalAnnotation } from '../../../shared/lifecycle/record.js';
import { groupFinder, nodePoolId } from '../../../shared/machines/group.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import { hookReport, isPlanned, isUrgent, reportLogOf, reportsAnnotation } from '../../../shared/state/reports.js';
import { type NodeAnnotation, tryRead, UnreadableError } from '../../../shared/state/stored.js';
import type { NodeState, ReportStatus } from '../model/node-state.js';
import type { ObservedGroup, Snapshot } from '../model/snapshot.js';
import { flapFinder } from '../signals/flaps.js';
import { reportFilterOf, reportStatusesOf, standingReports } from '../signals/report-status.js';

/** A node with a NodePool's label is Karpenter's, even if an Auto Scaling group has its machine. */
function ownGroupFinder(
  groups: readonly ObservedGroup[],
  config: Config,
): (node: NodeView) => ObservedGroup | undefined {
  const groupOf = groupFinder(groups);
  return (node) => {
    const [group, nodePool] = [groupOf(node), nodePoolOf(node)];
    return foreignManager(config, node) || (nodePool && group?.id !== nodePoolId(nodePool)) ? undefined : group;
  };
}

/** A rebooting node's conditions say only that it is rebooting, and Karpenter serves its own Spot warnings. */
function isOurConcern({ report, condition }: ReportStatus, node: NodeView, { phase }: Life): boolean {
  if (condition) return phase !== 'rebooting';
  return report.signal !== 'spot' || nodePoolOf(node) === undefined;
}

function faultIn<Value>(annotation: NodeAnnotation<Value>, node: NodeView): NodeState['unreadable'] {
  const value = tryRead(annotation, node);
  return value instanceof UnreadableError ? { annotation: annotation.key, cause: value.message } : undefined;
}

/** A change of the default remedy must not turn a reboot or a quarantine that has begun into something else. */
function withRemedyAsBegun(policy: GroupPolicy, life: Life): GroupPolicy {
  const { defaultRemedy, remedy = policy.remedy } = life.stored;
  return remedyHasBegun(life) ? { ...policy, remedy: defaultRemedy ?? remedy } : policy;
}

export function nodeStatesOf({ nodes, groups, ledger, controls, history, now }: Snapshot, config: Config): NodeState[] {
  const filter = reportFilterOf(config, controls, now, ledger);
  const flappingSince = flapFinder(history, now);
  const groupOf = ownGroupFinder(groups, config);
  const rulesByGroup = new Map(groups.map((group) => [group, rulesOf(config, group)]));
  const anyMarkKeys = [...allMarkKeys(config)];
  const claims = groupBy(nodes, ({ instanceId }) => instanceId);

  return nodes.map((node): NodeState => {
    const log = reportLogOf(node);
    const group = groupOf(node);
    const standby =
      group && lookUp(ledger.groups, group.id)?.standby?.find((each) => each.instanceId === node.instanceId);
    const life = lifeOf(node, group, now, standby);
    const rules = group && rulesByGroup.get(group);
    const { pool, policy } = rules?.known ? rules : {};
    const markKeys = policy?.taints ?? (group ? anyMarkKeys : config.removal.taints);
    const reportStatuses = reportStatusesOf(node, filter, policy?.maxAge).filter((each) =>
      isOurConcern(each, node, life),
    );
    const reports = standingReports(reportStatuses);
    if (life.awaitsDrain) reports.push(hookReport(now));
    return {
      node,
      // The spread must not come first: Node 20 builds such an object several times more slowly, and every node gets one.
      ...life,
      impact: impactOf(life, node, now),
      standbyNote: standby,
      log,
      unreadable: faultIn(removalAnnotation, node) ?? faultIn(reportsAnnotation, node),
      group,
      pool,
      policy: policy && withRemedyAsBegun(policy, life),
      duplicated: node.instanceId !== undefined && (claims.get(node.instanceId)?.length ?? 0) > 1,
      marks: node.taints.filter((taint) => markKeys.includes(taint.key) || isOwnTaint(taint, life.stored)),
      idle: hasTaint(node, IDLE_TAINT),
      reportStatuses,
      reports,
      flappingSince: reports.every(isPlanned) ? undefined : flappingSince(node),
      urgent: reports.some(isUrgent),
    };
  });
}
