import { groupBy, lookUp } from '../../../shared/basics/collections.js';
import { allMarkKeys, foreignManager, rulesOf } from '../../../shared/config/policy.js';
import type { Config, GroupPolicy, Pool } from '../../../shared/config/schema.js';
import { hasTaint, type NodeView, nodePoolOf, type Taint } from '../../../shared/kube/node.js';
import { type Life, lifeOf } from '../../../shared/lifecycle/life.js';
import { isOwnTaint, NO_RECORD, removalAnnotation } from '../../../shared/lifecycle/record.js';
import { groupFinder, nodePoolId } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { BAD_TAINT, IDLE_TAINT, REMOVAL_ANNOTATION } from '../../../shared/names/keys.js';
import type { Controls } from '../../../shared/state/controls.js';
import { isUrgent, NO_REPORTS, type Report, type ReportLog, reportsAnnotation } from '../../../shared/state/reports.js';
import { type NodeAnnotation, peek, tryRead, UnreadableError } from '../../../shared/state/stored.js';
import type { ObservedGroup, Snapshot } from '../snapshot.js';
import { flapFinder } from './flaps.js';
import { hearingOf, hookReport, standingReports, type Weighed, weighReports } from './signals.js';

/** One node, with everything that bears on it. */
export interface Case extends Life {
  node: NodeView;
  log: ReportLog;
  /** Which of `record` and `log` could not be read, and why. */
  unreadable?: { annotation: string; cause: string };
  group?: ObservedGroup;
  pool?: Pool;
  /** Undefined if it has no group, or its group's pool cannot be told. */
  policy?: GroupPolicy;
  /** Another node claims the same instance. */
  duplicated: boolean;
  marks: Taint[];
  idle: boolean;
  /** All that speaks against it, also what is damped, muted or dismissed. */
  weighed: Weighed[];
  /** The reports that count. */
  reports: Report[];
  /** When it was first marked, if its reports went away for a while and have come back. */
  flappingSince?: number;
  /** The machine goes whatever we do. */
  urgent: boolean;
}

/** A node whose machine is in one of the cluster's groups. */
export interface Member extends Case {
  group: ObservedGroup;
  machine: Machine;
}

/** A member whose policy is known, so that we may act on it. */
export interface OwnCase extends Member {
  policy: GroupPolicy;
}

/** Gives a test for whether a node may carry a mark, whichever group it is in. */
export function markTest(config: Config): (node: NodeView) => boolean {
  const keys = allMarkKeys(config).add(IDLE_TAINT);
  return (node) =>
    node.taints.some(
      (taint) => keys.has(taint.key) || (taint.key === BAD_TAINT && isOwnTaint(taint, peek(removalAnnotation, node))),
    );
}

/** Gives a test for whether a node needs a decision, from Kubernetes alone. */
export function attentionTest(config: Config, controls: Controls, now: number): (node: NodeView) => boolean {
  const isMarked = markTest(config);
  const hearing = hearingOf(config, controls, now);
  return (node) => {
    if (isMarked(node) || REMOVAL_ANNOTATION in node.annotations) return true;
    if (tryRead(reportsAnnotation, node) instanceof UnreadableError) return true;
    return standingReports(weighReports(node, hearing)).length > 0;
  };
}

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
function isOurConcern({ report, condition }: Weighed, node: NodeView, { phase }: Life): boolean {
  if (condition) return phase !== 'rebooting';
  return report.signal !== 'spot' || nodePoolOf(node) === undefined;
}

function faultIn<Value>(annotation: NodeAnnotation<Value>, node: NodeView): Case['unreadable'] {
  const value = tryRead(annotation, node);
  return value instanceof UnreadableError ? { annotation: annotation.key, cause: value.message } : undefined;
}

export function openCases({ nodes, groups, ledger, controls, history, now }: Snapshot, config: Config): Case[] {
  const hearing = hearingOf(config, controls, now);
  const flappingSince = flapFinder(history, now);
  const groupOf = ownGroupFinder(groups, config);
  const rulesByGroup = new Map(groups.map((group) => [group, rulesOf(config, group)]));
  const anyMarkKeys = [...allMarkKeys(config)];
  const claims = groupBy(nodes, ({ instanceId }) => instanceId);

  return nodes.map((node): Case => {
    const log = peek(reportsAnnotation, node) ?? NO_REPORTS;
    const group = groupOf(node);
    const standby =
      group && lookUp(ledger.groups, group.id)?.standby?.find((each) => each.instanceId === node.instanceId);
    const life = lifeOf(node, group, now, standby);
    const rules = group && rulesByGroup.get(group);
    const { pool, policy } = rules?.known ? rules : {};
    const markKeys = policy?.taints ?? (group ? anyMarkKeys : config.removal.taints);
    const weighed = weighReports(node, hearing).filter((each) => isOurConcern(each, node, life));
    const reports = standingReports(weighed);
    if (life.awaitsDrain) reports.push(hookReport(now));
    return {
      ...life,
      node,
      log,
      unreadable: faultIn(removalAnnotation, node) ?? faultIn(reportsAnnotation, node),
      group,
      pool,
      policy,
      duplicated: node.instanceId !== undefined && (claims.get(node.instanceId)?.length ?? 0) > 1,
      marks: node.taints.filter((taint) => markKeys.includes(taint.key) || isOwnTaint(taint, life.record)),
      idle: hasTaint(node, IDLE_TAINT),
      weighed,
      reports,
      flappingSince: reports.length > 0 ? flappingSince(node) : undefined,
      urgent: reports.some(isUrgent),
    };
  });
}

/** A machine that waits for our hook goes whatever its record said, so its record starts afresh. */
export const isHeldAsUnreadable = ({ unreadable, awaitsDrain }: Case): boolean =>
  unreadable !== undefined && !awaitsDrain;

export const needsDecision = ({ marks, idle, reports, record, unreadable }: Case): boolean =>
  marks.length > 0 || idle || reports.length > 0 || record !== NO_RECORD || unreadable !== undefined;

export const isInGroup = (subject: Case): subject is Member => subject.group !== undefined;

export const isOwn = (subject: Case): subject is OwnCase => subject.policy !== undefined;

export const foreignMarks = ({ marks, record }: Case): Taint[] => marks.filter((taint) => !isOwnTaint(taint, record));

/** No person has marked it, and the machine would stay but for us. */
export const restsOnReports = (subject: Case): boolean =>
  subject.reports.length > 0 && !subject.urgent && foreignMarks(subject).length === 0;
