// Reports a node on which pods cannot start, withdraws such a report, and remembers the evidence in between.
import type { StringMap } from '../../../shared/basics/collections.js';
import { groupBy } from '../../../shared/basics/collections.js';
import { plain } from '../../../shared/basics/text.js';
import { HOUR, wholeSecond } from '../../../shared/basics/time.js';
import type { StuckPodsRule } from '../../../shared/config/health.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { STUCK_PODS_SOURCE } from '../../../shared/names/keys.js';
import type { StuckPods } from '../../../shared/state/ledger.js';
import type { Report } from '../../../shared/state/reports.js';
import { isStanding, NO_REPORTS, reportLogOf, reportsAnnotation, withReport } from '../../../shared/state/reports.js';
import { tryRead, UnreadableError } from '../../../shared/state/stored.js';
import { isStuck, LikePods, type StuckPod, type StuckPodEvidence } from './like-pods.js';

/** The evidence is kept this long after its report has gone, and for as long as its workloads stay stuck. */
const EVIDENCE_MEMORY = HOUR;
/** These two keep the ledger small. So many reports at once are an outage anyway. */
const MOST_REPORTS = 100;
const MOST_PODS_KEPT = 50;

interface Suspect {
  node: NodeView;
  kind: StuckPods['kind'];
  pods: StuckPod[];
}

export interface StuckPodFindings {
  /** New reports and withdrawals. */
  reports: Map<NodeView, Report>;
  remembered: StuckPods[];
}

/** A pod that the kubelet rejected is Failed too, and has started nothing. */
export const hasRunContainer = ({ started, finished, startedAt }: PodView): boolean =>
  started && (!finished || startedAt !== undefined);

/** Notes on each stuck pod of a Job whether one of `others` runs for the same Job. */
export function withRunningSiblings(pods: readonly PodView[], others: readonly PodView[]): PodView[] {
  const running = new Set(others.filter((pod) => pod.started && !pod.finished).map(({ controller }) => controller));
  return pods.map((pod) =>
    pod.isJobPod && isStuck(pod) ? { ...pod, hasRunningSibling: running.has(pod.controller) } : pod,
  );
}

/** `closedAt` is when our last report on the node was withdrawn or dismissed. */
function ownReportOn(node: NodeView): { stands: boolean; closedAt: number } {
  const log = reportLogOf(node);
  const known = log.reports.find(({ source }) => source === STUCK_PODS_SOURCE);
  return {
    stands: known !== undefined && isStanding(log, known),
    closedAt: Math.max(known?.time ?? 0, log.dismissedAt ?? 0),
  };
}

/**
 * For each Ready node and kind of fault, its stuck pods if they are enough. Pods from before a withdrawal or an `unmark`
 * do not count again.
 */
export function suspectsAmong(nodes: readonly NodeView[], late: readonly PodView[], rule: StuckPodsRule): Suspect[] {
  const byNode = groupBy(late.filter(isStuck), ({ nodeName }) => nodeName);
  return nodes.flatMap((node) => {
    const stuck = byNode.get(node.name);
    if (!stuck || !node.ready) return [];
    const { stands, closedAt } = ownReportOn(node);
    const fresh = stands ? [] : stuck.filter(({ boundAt = 0 }) => boundAt >= closedAt);
    const byKind = [...groupBy(fresh, ({ nodeFault }) => nodeFault.kind)];
    return byKind.filter(([, pods]) => pods.length >= rule.pods).map(([kind, pods]) => ({ node, kind, pods }));
  });
}

const asRemembered = ({ node, kind, pods }: Suspect, at: number): StuckPods => ({
  nodeUid: node.uid,
  at,
  kind,
  pods: pods.slice(0, MOST_PODS_KEPT).map(({ uid, controller }) => ({ uid, controller })),
});

/** `known` is the evidence behind earlier reports, from the ledger. */
export function findStuckPods(
  nodes: readonly NodeView[],
  evidence: StuckPodEvidence,
  known: readonly StuckPods[],
  rule: StuckPodsRule,
  now: number,
): StuckPodFindings {
  const time = wholeSecond(now);
  const aReport = (healthy: boolean, reason: string, message: string): Report => ({
    source: STUCK_PODS_SOURCE,
    signal: 'checker',
    time,
    healthy,
    reason,
    message: plain(message, 500),
    mode: rule.mode,
    remedy: rule.remedy,
  });
  const likePods = new LikePods(evidence, known, rule, now);
  const stuckControllers = new Set(evidence.late.filter(isStuck).flatMap(({ controller }) => controller ?? []));
  const reports = new Map<NodeView, Report>();
  const rememberedByNode = new Map<string, StuckPods>();

  for (const earlier of known) {
    const reported = nodes.find((node) => node.uid === earlier.nodeUid && ownReportOn(node).stands);
    const whyWithdrawn = reported && likePods.whyWithdrawn(reported, earlier);
    if (whyWithdrawn) reports.set(reported, aReport(true, 'PodsNotStuckByNode', whyWithdrawn));
    const isStillStuck = earlier.pods.some(({ controller = '' }) => stuckControllers.has(controller));
    if (reported || isStillStuck || now - earlier.at < EVIDENCE_MEMORY) rememberedByNode.set(earlier.nodeUid, earlier);
  }

  for (const suspect of suspectsAmong(nodes, evidence.late, rule)) {
    const { node, pods } = suspect;
    if (reports.has(node) || rememberedByNode.size >= MOST_REPORTS) continue;
    const whyBlamed = likePods.whyBlamed(node, pods);
    if (!whyBlamed) continue;
    reports.set(node, aReport(false, 'PodsCannotStart', whyBlamed));
    rememberedByNode.set(node.uid, asRemembered(suspect, time));
  }
  return { reports, remembered: [...rememberedByNode.values()] };
}

/** The annotations that put a finding on its node. Undefined if the node's reports are damaged, which holds it anyway. */
export function reportEdit(node: NodeView, report: Report): NodeEdit | undefined {
  const log = tryRead(reportsAnnotation, node) ?? NO_REPORTS;
  return log instanceof UnreadableError
    ? undefined
    : { annotations: reportsAnnotation.write(node, withReport(log, report)) };
}

/** The nodes as they would be with these reports, for a plan that writes nothing. */
export const withReportsNoted = (nodes: readonly NodeView[], reports: StuckPodFindings['reports']): NodeView[] =>
  nodes.map((node) => {
    const report = reports.get(node);
    const annotations = report && (reportEdit(node, report)?.annotations as StringMap | undefined);
    return annotations ? { ...node, annotations: { ...node.annotations, ...annotations } } : node;
  });
