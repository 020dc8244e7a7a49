// Which pods keep a node, and what a mode does with each.

import { byText, nameSome } from '../../../shared/basics/text.js';
import type { GroupPolicy } from '../../../shared/config/removal.js';
import { isProtected, isUnfinishedWorkload, type PodView, podName } from '../../../shared/kube/pod.js';
import { selects } from '../../../shared/kube/selectors.js';
import { START_PATIENCE } from '../../../shared/kube/start-failures.js';
import type { Returning } from '../../../shared/lifecycle/record.js';
import { type Mode, waitsForPods } from '../../../shared/names/modes.js';

export const FORCE_GRACE_SECONDS = 120;

/** The rules for one node's pods. */
export interface Terms {
  mode: Mode;
  evictLast: GroupPolicy['evictLast'];
  sparesProtected: boolean;
  /** How long a pod may start nothing with no sign of failure. Undefined if no pod is ever given up. */
  startTimeout?: number;
  /** No kubelet will finish a pod's deletion. */
  isDead: boolean;
  /** When the Spot warning came. There is then no time for an order. */
  warnedAt?: number;
  /** A pod that was bound later got past the cordon. */
  closedAt?: number;
  returning: readonly Returning[];
}

export interface Workload {
  /** All that keep the node, also those whose turn has not come. */
  running: PodView[];
  /** To evict or delete now. */
  removable: PodView[];
  exiting: PodView[];
  /** Left to end by themselves. */
  awaited: PodView[];
  /** They never started, and do not keep the node. */
  givenUp: PodView[];
  /** Others may depend on the removable pods, so a pod that binds late must be seen first. */
  isLateTier: boolean;
}

/** Pods leave in this order, each tier once the one before has gone. */
const TIERS = { ordinary: 0, critical: 1, evictLast: 2, successors: 3 };

const goesLast = (pod: PodView, { evictLast }: Terms): boolean =>
  evictLast.some((selector) => selects(selector, pod.labels));

/** Any pod but those of `evictLast` is then a running job, however it got here. */
const isJob = (pod: PodView, terms: Terms): boolean => waitsForPods(terms.mode) && !goesLast(pod, terms);

const isSpared = (pod: PodView, terms: Terms, now: number): boolean =>
  isJob(pod, terms) || (terms.sparesProtected && isProtected(pod, now));

const mayComeBack = ({ controller, toleratesCordon, boundAt = 0 }: PodView, { closedAt }: Terms): boolean =>
  controller !== undefined && (toleratesCordon || (closedAt !== undefined && boundAt > closedAt));

/** 1 for a pod that was here before its controller's first eviction, 2 for a successor, 3 for any later one. */
function generationOf(pod: PodView, terms: Terms): 1 | 2 | 3 {
  const { returning, warnedAt } = terms;
  const known = returning.find(({ controller }) => controller === pod.controller);
  if (isJob(pod, terms) || known?.first.includes(pod.uid)) return 1;
  if (known) return known.second.length === 0 || known.second.includes(pod.uid) ? 2 : 3;
  // The first evictions after a Spot warning leave no record.
  return warnedAt !== undefined && pod.toleratesCordon && (pod.boundAt ?? 0) >= warnedAt ? 2 : 1;
}

function tierOf(pod: PodView, terms: Terms): number {
  if (generationOf(pod, terms) > 1) return TIERS.successors;
  if (terms.warnedAt !== undefined || isJob(pod, terms)) return TIERS.ordinary;
  if (goesLast(pod, terms)) return TIERS.evictLast;
  return pod.critical ? TIERS.critical : TIERS.ordinary;
}

function isGivenUp(pod: PodView, { startTimeout }: Terms, now: number): boolean {
  if (startTimeout === undefined || pod.started || isProtected(pod, now)) return false;
  const patience = pod.startFailure ? Math.min(START_PATIENCE, startTimeout) : startTimeout;
  return now - (pod.boundAt ?? now) >= patience;
}

/** The pods that keep a node, by name. */
export function runningPods(pods: readonly PodView[], terms: Terms, now: number): PodView[] {
  const isStranded = (pod: PodView): boolean => terms.isDead && pod.deadline !== undefined && !isJob(pod, terms);
  const keepsComingBack = (pod: PodView): boolean => generationOf(pod, terms) === 3 && !isSpared(pod, terms, now);
  return pods
    .filter((pod) => isUnfinishedWorkload(pod, now))
    .filter((pod) => !isGivenUp(pod, terms, now) && !isStranded(pod) && !keepsComingBack(pod))
    .sort((a, b) => byText(podName(a), podName(b)));
}

/** The pods whose turn it is. Within a tier, those that would come back wait for the others. */
function nextInTurn(running: readonly PodView[], terms: Terms): PodView[] {
  const first = Math.min(...running.map((pod) => tierOf(pod, terms)));
  const tier = running.filter((pod) => tierOf(pod, terms) === first);
  const stayAway = tier.filter((pod) => isJob(pod, terms) || !mayComeBack(pod, terms));
  return stayAway.length > 0 && terms.warnedAt === undefined ? stayAway : tier;
}

export function sortWorkload(pods: readonly PodView[], terms: Terms, now: number): Workload {
  const running = runningPods(pods, terms, now);
  const inTurn = nextInTurn(running, terms);
  const workload: Workload = {
    running,
    removable: [],
    exiting: [],
    awaited: [],
    givenUp: pods.filter((pod) => isUnfinishedWorkload(pod, now) && isGivenUp(pod, terms, now)),
    isLateTier: inTurn.some((pod) => [TIERS.critical, TIERS.evictLast].includes(tierOf(pod, terms))),
  };
  for (const pod of inTurn) {
    const spared = isSpared(pod, terms, now);
    const mustHurry = terms.mode === 'force' && !spared && pod.graceSeconds > FORCE_GRACE_SECONDS;
    if (pod.deadline !== undefined && !mustHurry && !isJob(pod, terms)) workload.exiting.push(pod);
    else workload[spared ? 'awaited' : 'removable'].push(pod);
  }
  return workload;
}

/** What to remember before the removable pods are evicted, so that none is chased for ever. */
export function returningAfter({ running, removable }: Workload, terms: Terms): Returning[] | undefined {
  const entries = new Map(terms.returning.map((entry) => [entry.controller, entry]));
  for (const pod of removable) {
    const { uid, controller = '' } = pod;
    const isSuccessor = generationOf(pod, terms) === 2;
    if (!isSuccessor && !mayComeBack(pod, terms)) continue;
    // Its siblings may leave much later, and must not be taken for successors then.
    const firsts = running.filter((each) => each.controller === pod.controller && generationOf(each, terms) === 1);
    const entry = entries.get(controller) ?? { controller, first: firsts.map((each) => each.uid), second: [] };
    entries.set(controller, isSuccessor ? { ...entry, second: [...new Set([...entry.second, uid])] } : entry);
  }
  return entries.size > 0 ? [...entries.values()] : undefined;
}

export const namePods = (pods: readonly PodView[]): string => nameSome(pods.map(podName));

export const nameProtectedPods = (pods: readonly PodView[]): string =>
  nameSome(pods.map((pod) => `${podName(pod)} (${pod.protection?.cause})`));
