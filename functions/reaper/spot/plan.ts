// What the Spot path may do, from one node alone.
import { SECOND } from '../../../shared/basics/time.js';
import { allPolicies, rulesOf } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import { hasTaint, type NodeEdit, type NodeView, otherManager } from '../../../shared/kube/node.js';
import { isUnfinishedWorkload, type PodView } from '../../../shared/kube/pod.js';
import { removalEdit } from '../../../shared/lifecycle/edit.js';
import { withCordon, withEvictions } from '../../../shared/lifecycle/notes.js';
import { removalAnnotation } from '../../../shared/lifecycle/record.js';
import type { Group } from '../../../shared/machines/group.js';
import { AUTOSCALER_DELETING_TAINT } from '../../../shared/names/keys.js';
import { waitsForPods } from '../../../shared/names/modes.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { landedBy } from '../../../shared/run/read-backs.js';
import { type Ledger, pauseOf } from '../../../shared/state/ledger.js';
import { isStanding, type Report, reportsAnnotation } from '../../../shared/state/reports.js';
import { peek, tryRead, UnreadableError } from '../../../shared/state/stored.js';

/** A pod that the scheduler had already placed can be bound just after the cordon. */
const BINDING_LAG = SECOND;

export interface Warned {
  node: NodeView;
  warning: Report;
}

/** The only authority for the Spot path: a Spot warning that stands on a node which nobody else is removing. */
export function spotWarningOf(node: NodeView): Report | undefined {
  const log = peek(reportsAnnotation, node);
  const warning = log?.reports.find((report) => report.signal === 'spot' && isStanding(log, report));
  return warning && !otherManager(node) && !hasTaint(node, AUTOSCALER_DELETING_TAINT) ? warning : undefined;
}

/** Nothing is paused and removal is on everywhere, so nobody needs to know the node's group. */
export const mayDrainAnyGroup = (config: Config, { pauses }: Ledger): boolean =>
  pauses.length === 0 && allPolicies(config).every(({ enabled }) => enabled);

export function mayDrainGroup(config: Config, ledger: Ledger, group: Group): boolean {
  const rules = rulesOf(config, group);
  return rules.known && rules.policy.enabled && !pauseOf(ledger, group);
}

/** The record says that the cordon is ours, so that a release lifts it. A damaged record is left as it is. */
export function cordonEdit(node: NodeView, now: number): NodeEdit | undefined {
  if (node.cordoned) return undefined;
  const record = tryRead(removalAnnotation, node);
  if (record instanceof UnreadableError) return { cordoned: true };
  return removalEdit(node, record, withCordon(record ?? {}, { at: now, ours: true }));
}

export function countEdit(node: NodeView, evicted: number): NodeEdit | undefined {
  const record = peek(removalAnnotation, node);
  return record && removalEdit(node, record, withEvictions(record, (record.podsEvicted ?? 0) + evicted));
}

/** The pod may have taken an evicted pod's place, past the cordon. Only the sweep, which keeps count, evicts such a pod. */
function mayHaveComeBack(
  { uid, controller, toleratesCordon, boundAt = 0 }: PodView,
  { node, warning }: Warned,
  closedAt: number,
): boolean {
  const { returning = [] } = peek(removalAnnotation, node) ?? {};
  const known = returning.find((each) => each.controller === controller);
  if (known) return !known.first.includes(uid);
  return (toleratesCordon || boundAt > closedAt) && boundAt >= warning.time;
}

/** All at once, protected ones too, since the machine goes anyway. `originals` were there before any eviction. */
export function podsToEvict(
  pods: readonly PodView[],
  originals: ReadonlySet<string>,
  warned: Warned,
  readBacks: ReadBacks,
  now: number,
): PodView[] {
  if (waitsForPods(warned.warning.mode ?? 'drain')) return [];
  const { node } = warned;
  const { cordon } = peek(removalAnnotation, node) ?? {};
  const closedAt = cordon ? landedBy(readBacks, node.uid, cordon.at, now) + BINDING_LAG : Number.POSITIVE_INFINITY;
  const staying = pods.filter((pod) => isUnfinishedWorkload(pod, now) && pod.deadline === undefined);
  return staying.filter((pod) => originals.has(pod.uid) || !mayHaveComeBack(pod, warned, closedAt));
}
