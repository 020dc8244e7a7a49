// Which pods keep a node, and what a mode does with each.

import { byText, nameSome } from '../../../shared/basics/text.js';
import { isProtected, isUnfinishedWorkload, type PodView, podName } from '../../../shared/kube/pod.js';
import { selects } from '../../../shared/kube/selectors.js';
import { START_PATIENCE } from '../../../shared/kube/start-failures.js';
import type { EvictionRefusal, Returning } from '../../../shared/lifecycle/record.js';
import { waitsForPods } from '../../../shared/names/modes.js';
import type { EvictionRules, NodePods } from '../model/node-pods.js';

export const FORCE_GRACE_SECONDS = 120;

/** Pods leave in this order, each tier once the one before has gone. */
const TIERS = { ordinary: 0, critical: 1, evictLast: 2, successors: 3 };

const goesLast = (pod: PodView, { evictLast }: EvictionRules): boolean =>
  evictLast.some((selector) => selects(selector, pod.labels));

/** In `wait` and `rotate`, every pod counts as a running job, unless `evictLast` selects it or it is a service to move. */
const isJob = (pod: PodView, rules: EvictionRules): boolean =>
  waitsForPods(rules.mode) && !goesLast(pod, rules) && !(rules.movesServices && pod.service);

const isSpared = (pod: PodView, rules: EvictionRules, now: number): boolean =>
  isJob(pod, rules) || (rules.sparesProtected && isProtected(pod, now));

const mayComeBack = ({ controller, toleratesCordon, boundAt = 0 }: PodView, { closedAt }: EvictionRules): boolean =>
  controller !== undefined && (toleratesCordon || (closedAt !== undefined && boundAt > closedAt));

/** 1 for a pod that was here before its controller's first eviction, 2 for a successor, 3 for any later one. */
function generationOf(pod: PodView, rules: EvictionRules): 1 | 2 | 3 {
  const { returning, warnedAt } = rules;
  const known = returning.find(({ controller }) => controller === pod.controller);
  if (isJob(pod, rules)) return 1;
  // The first evictions after a Spot warning leave no record.
  if (!known) return warnedAt !== undefined && pod.toleratesCordon && (pod.boundAt ?? 0) >= warnedAt ? 2 : 1;
  // A sibling that the scheduler bound just after the cordon is no successor.
  if (known.first.includes(pod.uid) || !mayComeBack(pod, rules)) return 1;
  return known.second.length === 0 || known.second.includes(pod.uid) ? 2 : 3;
}

function tierOf(pod: PodView, rules: EvictionRules): number {
  if (generationOf(pod, rules) > 1) return TIERS.successors;
  if (rules.warnedAt !== undefined || isJob(pod, rules)) return TIERS.ordinary;
  if (goesLast(pod, rules)) return TIERS.evictLast;
  return pod.critical ? TIERS.critical : TIERS.ordinary;
}

function isGivenUp(pod: PodView, { startTimeout }: EvictionRules, now: number): boolean {
  if (startTimeout === undefined || pod.started || isProtected(pod, now)) return false;
  const patience = pod.startFailure ? Math.min(START_PATIENCE, startTimeout) : startTimeout;
  return now - (pod.boundAt ?? now) >= patience;
}

/** The pods that keep a node, by name. */
export function runningPods(pods: readonly PodView[], rules: EvictionRules, now: number): PodView[] {
  const isOnDeadNode = (pod: PodView): boolean => rules.isDead && pod.deadline !== undefined && !isJob(pod, rules);
  const keepsComingBack = (pod: PodView): boolean => generationOf(pod, rules) === 3 && !isSpared(pod, rules, now);
  return pods
    .filter((pod) => isUnfinishedWorkload(pod, now))
    .filter((pod) => !isGivenUp(pod, rules, now) && !isOnDeadNode(pod) && !keepsComingBack(pod))
    .sort((a, b) => byText(podName(a), podName(b)));
}

/** The pods whose turn it is. Within a tier, those that would come back wait for the others. */
function nextInTurn(running: readonly PodView[], rules: EvictionRules): PodView[] {
  const first = Math.min(...running.map((pod) => tierOf(pod, rules)));
  const tier = running.filter((pod) => tierOf(pod, rules) === first);
  const stayAway = tier.filter((pod) => isJob(pod, rules) || !mayComeBack(pod, rules));
  return stayAway.length > 0 && rules.warnedAt === undefined ? stayAway : tier;
}

export function sortPods(pods: readonly PodView[], rules: EvictionRules, now: number): NodePods {
  const running = runningPods(pods, rules, now);
  const inTurn = nextInTurn(running, rules);
  const nodePods: NodePods = {
    running,
    removable: [],
    exiting: [],
    awaited: [],
    givenUp: pods.filter((pod) => isUnfinishedWorkload(pod, now) && isGivenUp(pod, rules, now)),
    isLateTier: inTurn.some((pod) => [TIERS.critical, TIERS.evictLast].includes(tierOf(pod, rules))),
  };
  for (const pod of inTurn) {
    const spared = isSpared(pod, rules, now);
    const mustHurry = rules.mode === 'force' && !spared && pod.graceSeconds > FORCE_GRACE_SECONDS;
    if (pod.deadline !== undefined && !mustHurry && !isJob(pod, rules)) nodePods.exiting.push(pod);
    else nodePods[spared ? 'awaited' : 'removable'].push(pod);
  }
  return nodePods;
}

/** What to remember before the removable pods are evicted, so that none is chased for ever. */
export function returningAfter({ running, removable }: NodePods, rules: EvictionRules): Returning[] | undefined {
  const entries = new Map(rules.returning.map((entry) => [entry.controller, entry]));
  for (const pod of removable) {
    const { uid, controller = '' } = pod;
    const isSuccessor = generationOf(pod, rules) === 2;
    if (!isSuccessor && !mayComeBack(pod, rules)) continue;
    // The pod's siblings may leave much later, and must not be taken for successors then.
    const firsts = running.filter((each) => each.controller === pod.controller && generationOf(each, rules) === 1);
    const entry = entries.get(controller) ?? { controller, first: firsts.map((each) => each.uid), second: [] };
    entries.set(controller, isSuccessor ? { ...entry, second: [...new Set([...entry.second, uid])] } : entry);
  }
  return entries.size > 0 ? [...entries.values()] : undefined;
}

export const namePods = (pods: readonly PodView[]): string => nameSome(pods.map(podName));

export const nameProtectedPods = (pods: readonly PodView[]): string =>
  nameSome(pods.map((pod) => `${podName(pod)} (${pod.protection?.cause})`));

export const nameRefusals = (refusals: readonly EvictionRefusal[]): string =>
  nameSome(refusals.map(({ pod, cause }) => `${pod} (${cause})`));
