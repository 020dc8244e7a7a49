// Compares stuck pods with like pods that have started. A false report costs a healthy machine, so doubt means no.
import { groupBy } from '../../../shared/basics/collections.js';
import { nameSome } from '../../../shared/basics/text.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { StuckPodsRule } from '../../../shared/config/health.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { type NodeFault, type PodView, podName } from '../../../shared/kube/pod.js';
import type { StuckPods } from '../../../shared/state/ledger.js';

export type StuckPod = PodView & { nodeFault: NodeFault };

/** The kubelet tries a stuck pod again within this time, even when it writes no Event. */
const LONGEST_RETRY_DELAY = 3 * MINUTE;

export interface StuckPodEvidence {
  /** Bound pods that have started nothing for the rule's `for`, with what their Events say. */
  late: readonly PodView[];
  /** Pods that have started lately, on any node. */
  started: readonly PodView[];
  /** By claim, as `namespace/name`. */
  storageClasses: ReadonlyMap<string, string>;
}

export const isStuck = (pod: PodView): pod is StuckPod => pod.nodeFault !== undefined && pod.deadline === undefined;

export const firstFailureOf = (pods: readonly StuckPod[]): number =>
  Math.min(...pods.map(({ nodeFault }) => nodeFault.since));

/** A node's clock can be behind, but no pod starts before it is bound. */
export const startOf = ({ startedAt = 0, boundAt = 0 }: PodView): number => Math.max(startedAt, boundAt);

/** Pods that share one of these are siblings. */
const controllerAndClaims = ({ controller, claims }: PodView): string[] =>
  controller === undefined ? claims : [controller, ...claims];

const areSiblings = (a: PodView, b: PodView): boolean =>
  controllerAndClaims(a).some((key) => controllerAndClaims(b).includes(key));

/** A failure that no other workload on the node shows may be the workload's own. A volume's fault goes by several reasons. */
function failsOnlyForItsWorkload(pod: StuckPod, onNode: readonly StuckPod[]): boolean {
  const { kind, reason } = pod.nodeFault;
  const failingAlike = onNode.filter(({ nodeFault }) => kind === 'volume' || nodeFault.reason === reason);
  return failingAlike.every((other) => other === pod || areSiblings(pod, other));
}

/** Gives a search among the pods that have one of some keys, so that an outage costs no scan of all pods for each stuck one. */
function searchBy<Pod>(pods: readonly Pod[], keysOf: (pod: Pod) => (string | undefined)[]) {
  const entries = pods.flatMap((pod) => keysOf(pod).flatMap((key) => (key === undefined ? [] : { key, pod })));
  const byKey = groupBy(entries, ({ key }): string | undefined => key);
  return (keys: readonly (string | undefined)[], fits: (pod: Pod) => boolean): Pod | undefined =>
    keys.map((key) => byKey.get(key)?.find(({ pod }) => fits(pod))?.pod).find(Boolean);
}

export class LikePods {
  private readonly startedOn: Map<string | undefined, PodView[]>;
  private readonly findStartedSibling;
  private readonly findStartedByClass;
  private readonly findStuckSibling;

  constructor(
    private readonly evidence: StuckPodEvidence,
    private readonly remembered: readonly StuckPods[],
    private readonly rule: StuckPodsRule,
    private readonly now: number,
  ) {
    const { started, late } = evidence;
    this.startedOn = groupBy(started, ({ nodeName }) => nodeName);
    this.findStartedSibling = searchBy(started, controllerAndClaims);
    this.findStartedByClass = searchBy(started, (pod) => this.classesOf(pod));
    this.findStuckSibling = searchBy(late.filter(isStuck), controllerAndClaims);
  }

  /** The sentence that blames the node for these pods, if the evidence is enough. */
  whyBlamed(node: NodeView, pods: readonly StuckPod[]): string | undefined {
    const since = firstFailureOf(pods);
    const startedHere = this.startedOn.get(node.name)?.filter((pod) => startOf(pod) >= since) ?? [];
    if (startedHere.some((other) => pods.some((pod) => this.clearsNode(pod, other)))) return undefined;

    const likePods = pods.flatMap(
      (pod) => this.likePodElsewhere(pod, node, since, failsOnlyForItsWorkload(pod, pods)) ?? [],
    );
    const [likePod] = likePods;
    if (!likePod || likePods.length < this.rule.pods) return undefined;
    const reasons = [...new Set(pods.map(({ nodeFault }) => nodeFault.reason))].join(', ');
    return `${nameSome(pods.map(podName))} cannot start because of ${reasons}, though a like pod, ${podName(likePod)}, has since started on ${likePod.nodeName}`;
  }

  /** Why the node's report no longer holds, if it does not. */
  whyWithdrawn(node: NodeView, { at, kind, pods }: StuckPods): string | undefined {
    const recovered = this.startedOn.get(node.name)?.find((pod) => pods.some(({ uid }) => uid === pod.uid));
    if (recovered) return `${podName(recovered)} has started after all`;

    const isSuccessor = ({ nodeName, boundAt = 0 }: PodView): boolean => nodeName !== node.name && boundAt >= at;
    const stuckSuccessors = pods.flatMap(({ controller }) => {
      if (this.findStartedSibling([controller], isSuccessor)) return [];
      return this.findStuckSibling([controller], (pod) => isSuccessor(pod) && pod.nodeFault.kind === kind) ?? [];
    });
    const [first] = stuckSuccessors;
    const stillSpeakAgainstNode = pods.length - stuckSuccessors.length;
    if (!first || stillSpeakAgainstNode >= this.rule.pods) return undefined;
    return `${podName(first)} fails in the same way on ${first.nodeName}`;
  }

  /** Whether a pod that has started on the stuck pod's node shows that the node works. One shared StorageClass is enough. */
  private clearsNode(stuck: StuckPod, started: PodView): boolean {
    if (areSiblings(stuck, started)) return true;
    if (stuck.nodeFault.kind === 'runtime') return !started.hostNetwork;
    return this.classesOf(stuck).some((name) => name && this.classesOf(started).includes(name));
  }

  /** A pod whose start on another node shows that the stuck pod could have started there too. */
  private likePodElsewhere(stuck: StuckPod, node: NodeView, since: number, needsSibling: boolean): PodView | undefined {
    const lastFailedAt = Math.max(stuck.nodeFault.lastSeen ?? 0, this.now - LONGEST_RETRY_DELAY);
    // At an outage's start, a pod that was bound earlier may have its volumes already. At an outage's end, other pods
    // start while the stuck one only waits for its next try. So the like pod must have got going between two failures.
    const isProof = (other: PodView): boolean =>
      (other.boundAt ?? 0) >= since &&
      other.startedAt !== undefined &&
      startOf(other) < lastFailedAt &&
      other.nodeName !== node.name;

    const sibling = this.findStartedSibling(controllerAndClaims(stuck), isProof);
    if (sibling || needsSibling || this.failsOnOtherNodes(stuck, node)) return sibling;
    if (stuck.nodeFault.kind === 'runtime')
      return this.evidence.started.find((other) => !other.hostNetwork && isProof(other));
    const classes = this.classesOf(stuck);
    const hasAllClasses = (other: PodView) => classes.every((name) => name && this.classesOf(other).includes(name));
    return this.findStartedByClass(classes.slice(0, 1), (other) => isProof(other) && hasAllClasses(other));
  }

  /** A workload that fails on two nodes, and starts on none, is itself the likelier cause. */
  private failsOnOtherNodes(stuck: StuckPod, node: NodeView): boolean {
    const { controller, nodeFault } = stuck;
    const isStuckElsewhere = (other: StuckPod) =>
      other.nodeName !== node.name && other.nodeFault.kind === nodeFault.kind;
    const blamedAnotherNode = ({ nodeUid, kind, pods }: StuckPods): boolean =>
      nodeUid !== node.uid && kind === nodeFault.kind && pods.some((pod) => pod.controller === controller);
    return (
      this.findStuckSibling(controllerAndClaims(stuck), isStuckElsewhere) !== undefined ||
      (controller !== undefined && this.remembered.some(blamedAnotherNode))
    );
  }

  private classesOf({ claims }: PodView): (string | undefined)[] {
    return claims.map((claim) => this.evidence.storageClasses.get(claim));
  }
}
