import { groupBy } from '../../../shared/basics/collections.js';
import { allMarkKeys, policyOf, poolOf } from '../../../shared/config/policy.js';
import type { Config, GroupPolicy, Pool } from '../../../shared/config/schema.js';
import { hasTaint, type NodeView, otherManager, type Taint } from '../../../shared/kube/node.js';
import { groupFinder, machineOf } from '../../../shared/machines/group.js';
import { isLeaving, isStandby, type Machine } from '../../../shared/machines/machine.js';
import { BAD_TAINT, IDLE_TAINT, REMOVAL_ANNOTATION } from '../../../shared/names/keys.js';
import { isOwnTaint, type RemovalRecord, removalAnnotation } from '../../../shared/state/removal.js';
import { isUrgent, NO_REPORTS, type Report, type ReportLog, reportsAnnotation } from '../../../shared/state/reports.js';
import { peek, tryRead, UnreadableError } from '../../../shared/state/stored.js';
import type { ObservedGroup, Snapshot } from '../snapshot.js';
import { hookReport, standingReports } from './signals.js';

/** One node, with everything that bears on it. */
export interface Case {
  node: NodeView;
  record: RemovalRecord;
  log: ReportLog;
  /** Why `record` or `log` could not be read. */
  unreadable?: string;
  group?: ObservedGroup;
  machine?: Machine;
  pool?: Pool;
  policy: GroupPolicy;
  /** Another node claims the same instance. */
  duplicated: boolean;
  marks: Taint[];
  idle: boolean;
  reports: Report[];
  /** The machine goes whatever we do. */
  urgent: boolean;
}

export interface GroupCase extends Case {
  group: ObservedGroup;
}

export const NO_RECORD: RemovalRecord = {};

/** Gives a test for whether a node may carry a mark, whichever group it is in. */
export function markTest(config: Config): (node: NodeView) => boolean {
  const keys = allMarkKeys(config).add(IDLE_TAINT);
  return (node) =>
    node.taints.some(
      (taint) => keys.has(taint.key) || (taint.key === BAD_TAINT && isOwnTaint(taint, peek(removalAnnotation, node))),
    );
}

/** Gives a test for whether a node needs a decision, from Kubernetes alone. */
export function attentionTest(config: Config, now: number): (node: NodeView) => boolean {
  const isMarked = markTest(config);
  return (node) => {
    if (isMarked(node) || REMOVAL_ANNOTATION in node.annotations) return true;
    const log = tryRead(reportsAnnotation, node) ?? NO_REPORTS;
    return log instanceof UnreadableError || standingReports(node, log, config.health, now).length > 0;
  };
}

export function openCases({ nodes, groups, now }: Snapshot, config: Config): Case[] {
  const groupOf = groupFinder(groups);
  const rules = new Map(
    [undefined, ...groups].map((group) => {
      const pool = group && poolOf(config, group);
      return [group, { pool, policy: policyOf(config, pool) }];
    }),
  );
  const claims = groupBy(nodes, ({ instanceId }) => instanceId);

  return nodes.map((node): Case => {
    const storedRecord = tryRead(removalAnnotation, node) ?? NO_RECORD;
    const storedLog = tryRead(reportsAnnotation, node) ?? NO_REPORTS;
    const record = storedRecord instanceof UnreadableError ? NO_RECORD : storedRecord;
    const log = storedLog instanceof UnreadableError ? NO_REPORTS : storedLog;
    const group = otherManager(node) ? undefined : groupOf(node);
    const machine = machineOf(group, node);
    const { pool, policy = config.removal } = rules.get(group) ?? {};
    const reports = standingReports(node, log, config.health, now);
    if (group?.hooked && machine?.state === 'awaitingDrain' && !record.terminatedAt) reports.push(hookReport(now));
    return {
      node,
      record,
      log,
      unreadable: [storedRecord, storedLog].find((stored) => stored instanceof UnreadableError)?.message,
      group,
      machine,
      pool,
      policy,
      duplicated: node.instanceId !== undefined && (claims.get(node.instanceId)?.length ?? 0) > 1,
      marks: node.taints.filter((taint) => policy.taints.includes(taint.key) || isOwnTaint(taint, record)),
      idle: hasTaint(node, IDLE_TAINT),
      reports,
      urgent: reports.some(isUrgent),
    };
  });
}

export const needsDecision = ({ marks, idle, reports, record, unreadable }: Case): boolean =>
  marks.length > 0 || idle || reports.length > 0 || record !== NO_RECORD || unreadable !== undefined;

export const inGroup = (subject: Case): subject is GroupCase => subject.group !== undefined;

/** Its Node is still there, but the machine is on its way out. */
export const isGone = ({ record, machine }: Case): boolean => record.terminatedAt !== undefined || isLeaving(machine);

export const awaitsOurHook = ({ reports }: Case): boolean => reports.some(({ signal }) => signal === 'hook');

export const isInOurStandby = ({ record, machine }: Case): boolean =>
  record.standbyAskedAt !== undefined && isStandby(machine);

export const foreignMarks = ({ marks, record }: Case): Taint[] => marks.filter((taint) => !isOwnTaint(taint, record));
