// Whether it is a node's fault that pods cannot start on it. A false report costs a healthy machine, so doubt means no.
import type { StringMap } from '../../../shared/basics/collections.js';
import { groupBy } from '../../../shared/basics/collections.js';
import { count, nameSome, plain } from '../../../shared/basics/text.js';
import { HOUR, wholeSecond } from '../../../shared/basics/time.js';
import type { StuckPodsRule } from '../../../shared/config/health.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import type { NodeFault, PodView } from '../../../shared/kube/pod.js';
import { podName } from '../../../shared/kube/pod.js';
import { STUCK_PODS_SOURCE } from '../../../shared/names/keys.js';
import type { StuckPods } from '../../../shared/state/ledger.js';
import type { Report } from '../../../shared/state/reports.js';
import { isStanding, NO_REPORTS, reportsAnnotation, withReport } from '../../../shared/state/reports.js';
import { peek, tryRead, UnreadableError } from '../../../shared/state/stored.js';

type StuckPod = PodView & { nodeFault: NodeFault };

/** The evidence is kept this long after its report has gone, and for as long as its workloads stay stuck. */
const EVIDENCE_MEMORY = HOUR;
/** These two keep the ledger small. So many reports at once are an outage anyway. */
const MOST_REPORTS = 100;
const MOST_PODS_KEPT = 50;

export interface StuckPodEvidence {
  /** Bound pods that have started nothing for the rule's `for`, with what their Events say. */
  late: readonly PodView[];
  /** Pods that have started lately, on any node. */
  started: readonly PodView[];
  /** By claim, as `namespace/name`. */
  storageClasses: ReadonlyMap<string, string>;
}

export interface StuckPodFindings {
  /** New reports and withdrawals. */
  reports: Map<NodeView, Report>;
  remembered: StuckPods[];
}

export const isStuck = (pod: PodView): pod is StuckPod => pod.nodeFault !== undefined && pod.deadline === undefined;

/** A pod that the kubelet rejected is Failed too, and has started nothing. */
export const hasRunContainer = ({ started, finished, startedAt }: PodView): boolean =>
  started && (!finished || startedAt !== undefined);

const areSiblings = (a: Pick<PodView, 'controller' | 'claims'>, b: PodView): boolean =>
  (a.controller !== undefined && a.controller === b.controller) || a.claims.some((claim) => b.claims.includes(claim));

function ownReportOn(node: NodeView): { stands: boolean; closedAt: number } {
  const log = peek(reportsAnnotation, node) ?? NO_REPORTS;
  const known = log.reports.find(({ source }) => source === STUCK_PODS_SOURCE);
  return {
    stands: known !== undefined && isStanding(log, known),
    closedAt: Math.max(known?.time ?? 0, log.dismissedAt ?? 0),
  };
}

/** For each Ready node and kind of fault, its stuck pods if they are enough. Pods from before an `unmark` do not count again. */
export function suspectsAmong(
  nodes: readonly NodeView[],
  late: readonly PodView[],
  rule: StuckPodsRule,
): [NodeView, StuckPod[]][] {
  const byNode = groupBy(late.filter(isStuck), ({ nodeName }) => nodeName);
  return nodes.flatMap((node) => {
    const stuck = byNode.get(node.name);
    if (!stuck || !node.ready || ownReportOn(node).stands) return [];
    const fresh = stuck.filter(({ boundAt = 0 }) => boundAt >= ownReportOn(node).closedAt);
    const byKind = [...groupBy(fresh, ({ nodeFault }) => nodeFault.kind).values()];
    return byKind.filter((pods) => pods.length >= rule.pods).map((pods): [NodeView, StuckPod[]] => [node, pods]);
  });
}

export const firstFailureOf = (pods: readonly StuckPod[]): number =>
  Math.min(...pods.map(({ nodeFault }) => nodeFault.since));

class Comparison {
  private readonly stuck: StuckPod[];

  constructor(
    private readonly evidence: StuckPodEvidence,
    private readonly remembered: readonly StuckPods[],
  ) {
    this.stuck = evidence.late.filter(isStuck);
  }

  /** The sentence that blames the node, if the evidence is enough. */
  blame(node: NodeView, pods: readonly StuckPod[], rule: StuckPodsRule): string | undefined {
    const since = firstFailureOf(pods);
    const here = this.evidence.started.filter(
      (pod) => pod.nodeName === node.name && Math.max(pod.startedAt ?? 0, pod.boundAt ?? 0) >= since,
    );
    if (here.some((other) => pods.some((pod) => this.isLike(pod, other, 'some')))) return undefined;

    // A pod that was bound earlier may have mounted its volumes before an outage began, and then pulled a large image.
    const elsewhere = this.evidence.started.filter((pod) => pod.nodeName !== node.name && (pod.boundAt ?? 0) >= since);
    const areOneWorkload = pods.every((pod) => pods[0] && (pod === pods[0] || areSiblings(pods[0], pod)));
    const likePods = pods.flatMap((pod) => {
      const sibling = elsewhere.find((other) => areSiblings(pod, other));
      const like = sibling || areOneWorkload ? undefined : elsewhere.find((other) => this.isLike(pod, other, 'every'));
      return sibling ?? (like && !this.failsOnOtherNodes(pod, node) ? like : []);
    });
    const [likePod] = likePods;
    if (!likePod || likePods.length < rule.pods) return undefined;
    const reasons = [...new Set(pods.map(({ nodeFault }) => nodeFault.reason))].join(', ');
    return `${count(pods.length, 'pod')} cannot start for ${reasons}: ${nameSome(pods.map(podName))}; a like pod, ${podName(likePod)}, has started on ${likePod.nodeName} since`;
  }

  /** Why a report no longer holds, if it does not. */
  whyWithdrawn(node: NodeView, { at, kind, pods }: StuckPods, rule: StuckPodsRule): string | undefined {
    const { started } = this.evidence;
    const recovered = started.find((pod) => pods.some(({ uid }) => uid === pod.uid));
    if (recovered) return `${podName(recovered)} has started after all`;
    const isSuccessorOf = (controller: string | undefined) => (pod: PodView) =>
      controller !== undefined &&
      pod.controller === controller &&
      pod.nodeName !== node.name &&
      (pod.boundAt ?? 0) >= at;
    const sameWay = this.stuck.filter(({ nodeFault }) => nodeFault.kind === kind);
    const failing = pods.flatMap(({ controller }) =>
      started.some(isSuccessorOf(controller)) ? [] : (sameWay.find(isSuccessorOf(controller)) ?? []),
    );
    const [first] = failing;
    return first && pods.length - failing.length < rule.pods
      ? `${podName(first)} fails in the same way on ${first.nodeName}`
      : undefined;
  }

  /** A workload that fails on two nodes, and starts on none, is itself the likelier cause. */
  private failsOnOtherNodes(pod: StuckPod, node: NodeView): boolean {
    const { kind } = pod.nodeFault;
    const blamedAnother = ({ nodeUid, pods, ...earlier }: StuckPods): boolean =>
      nodeUid !== node.uid &&
      earlier.kind === kind &&
      pods.some(({ controller }) => areSiblings({ controller, claims: [] }, pod));
    return (
      this.remembered.some(blamedAnother) ||
      this.stuck.some(
        (other) => other.nodeName !== node.name && other.nodeFault.kind === kind && areSiblings(pod, other),
      )
    );
  }

  /** To clear the node, `some` shared StorageClass is enough. To blame it, `every` one of the stuck pod's must work elsewhere. */
  private isLike(stuck: StuckPod, other: PodView, needed: 'some' | 'every'): boolean {
    if (areSiblings(stuck, other)) return true;
    if (stuck.nodeFault.kind === 'runtime') return !other.hostNetwork;
    const classesOf = ({ claims }: PodView) => claims.map((claim) => this.evidence.storageClasses.get(claim));
    const [own, others] = [classesOf(stuck), classesOf(other)];
    return own.length > 0 && own[needed]((name) => name && others.includes(name));
  }
}

export function findStuckPods(
  nodes: readonly NodeView[],
  evidence: StuckPodEvidence,
  known: readonly StuckPods[],
  rule: StuckPodsRule,
  now: number,
): StuckPodFindings {
  const time = wholeSecond(now);
  const reports = new Map<NodeView, Report>();
  const report = (node: NodeView, healthy: boolean, reason: string, message: string): unknown =>
    reports.set(node, {
      source: STUCK_PODS_SOURCE,
      signal: 'checker',
      time,
      healthy,
      reason,
      message: plain(message, 500),
      mode: rule.mode,
      remedy: rule.remedy,
    });
  const comparison = new Comparison(evidence, known);

  const stuckControllers = new Set(evidence.late.filter(isStuck).map(({ controller }) => controller));
  const remembered = known.filter((earlier) => {
    const node = nodes.find(({ uid }) => uid === earlier.nodeUid);
    const stands = node && ownReportOn(node).stands;
    const whyWithdrawn = stands && comparison.whyWithdrawn(node, earlier, rule);
    if (whyWithdrawn) report(node, true, 'PodsNotStuckByNode', whyWithdrawn);
    return (
      stands ||
      now - earlier.at < EVIDENCE_MEMORY ||
      earlier.pods.some(({ controller }) => controller && stuckControllers.has(controller))
    );
  });

  for (const [node, pods] of suspectsAmong(nodes, evidence.late, rule)) {
    const [first] = pods;
    const sentence = remembered.length < MOST_REPORTS && !reports.has(node) && comparison.blame(node, pods, rule);
    if (!sentence || !first) continue;
    report(node, false, 'PodsCannotStart', sentence);
    const kept = pods.slice(0, MOST_PODS_KEPT).map(({ uid, controller }) => ({ uid, controller }));
    const earlier = remembered.findIndex(({ nodeUid }) => nodeUid === node.uid);
    remembered[earlier < 0 ? remembered.length : earlier] = {
      nodeUid: node.uid,
      at: time,
      kind: first.nodeFault.kind,
      pods: kept,
    };
  }
  return { reports, remembered };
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
