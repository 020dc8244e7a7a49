// How service pods leave a node: a workload is never worn down, and a single replica starts its new pod first.
import { count } from '../../../shared/basics/text.js';
import { MINUTE } from '../../../shared/basics/time.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { WorkloadView } from '../../../shared/kube/workload.js';
import { whyNoSecondCopy, workloadName } from '../../../shared/kube/workload.js';
import { withEvictions, withMoves, withWorkloadClock } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import type { Suggestion } from '../../../shared/names/commands.js';
import type { MovedWorkload } from '../../../shared/state/ledger.js';
import type { NodeFacts, PlanContext } from '../model/context.js';
import { quietUntil } from '../model/context.js';
import type { Candidate, NodePlan, Restart } from '../model/node-plan.js';
import { withoutSlotIfServing } from '../model/node-plan.js';
import { decide } from '../model/reasons.js';
import { offerMode } from './waiting.js';

/** A pod that has been unready for this long serves nobody, so its workload loses nothing by its eviction. */
const LONG_UNREADY = 10 * MINUTE;

/** What happens now to the removable pods of one node. */
export interface Moves {
  evictions: PodView[];
  restarts: Restart[];
  /** Single replicas whose restart waits for the quiet period to end, or the new pod could land on this very node. */
  early: PodView[];
  /** For each workload whose pod stays for now, why. */
  waits: string[];
  /** The node's record, with these moves noted. */
  record: RemovalRecord;
}

const mayLack = ({ kind, replicas }: WorkloadView): number =>
  kind === 'StatefulSet' ? 1 : Math.max(1, Math.floor(replicas / 4));

/**
 * Our annotation shows a restart, unless a reconciler has taken it off. That takes two changes to the Deployment, so
 * with fewer than two since our record, our patch never landed.
 */
function mayHaveRestarted({ restarts }: RemovalRecord, { pod, workload }: Restart): boolean {
  const earlier = restarts?.find((each) => each.pod === pod.uid);
  return workload.movedFrom === pod.uid || (earlier !== undefined && workload.generation >= earlier.generation + 2);
}

type Move = 'evict' | 'restart' | { wait: string };

function moveOf(pod: PodView, workload: WorkloadView, record: RemovalRecord, { workloads, now }: NodeFacts): Move {
  if (now - (pod.unreadySince ?? now) >= LONG_UNREADY) return 'evict';
  const standing = workloads.describe(workload);
  if (workload.replicas === 1 && mayHaveRestarted(record, { pod, workload })) {
    const isUndone = workload.movedFrom !== pod.uid && !workload.isRollingOut;
    return {
      wait: isUndone
        ? `Our restart of ${workloadName(workload)} was undone, and is not repeated`
        : `After our restart, ${standing}`,
    };
  }
  if (workload.replicas === 1 && !whyNoSecondCopy(workload, pod))
    return workload.isRollingOut ? { wait: `A rollout is under way: ${standing}` } : 'restart';
  const others = workloads.readyPods(workload).filter(({ uid }) => uid !== pod.uid);
  return workload.replicas - others.length <= mayLack(workload) ? 'evict' : { wait: standing };
}

/** Notes the workload as one to wait for. Undefined if the ledger has no room for another. */
function noting(
  record: RemovalRecord,
  pod: PodView,
  workload: WorkloadView,
  { state, workloads, now }: NodeFacts,
): RemovalRecord | undefined {
  const { kind, namespace, name } = workload;
  const isSame = (each: MovedWorkload): boolean => workloadName(each) === workloadName(workload);
  const known = record.moved?.find(isSame);
  if (!known && !workloads.reserveRoom()) return undefined;
  // An eviction that a budget keeps refusing neither puts off the workload's deadline, nor is worth a write in every pass.
  const isRetry = record.refusals?.some(({ uid }) => uid === pod.uid);
  const recent = state.stored.moved?.find((each) => isSame(each) && now - each.at < MINUTE);
  const at = (isRetry && (known ?? recent)?.at) || now;
  const entry = { kind, namespace, name, ready: known?.ready ?? workloads.readyPods(workload).length, at };
  return withMoves(record, [...(record.moved?.filter((each) => each !== known) ?? []), entry]);
}

function notingRestart(record: RemovalRecord, { pod, workload }: Restart): RemovalRecord {
  const others = record.restarts?.filter((each) => each.pod !== pod.uid) ?? [];
  const isFirstTry = others.length === (record.restarts?.length ?? 0);
  const counted = withEvictions(record, (record.podsEvicted ?? 0) + Number(isFirstTry));
  return withMoves(counted, record.moved ?? [], [...others, { pod: pod.uid, generation: workload.generation }]);
}

/** Each eviction counts against its workload at once, for this node and for those that are planned after it. */
export function planMoves({ nodePods, rules }: Candidate, record: RemovalRecord, facts: NodeFacts): Moves {
  const { workloads, now } = facts;
  const moves: Moves = { evictions: [], restarts: [], early: [], waits: [], record };
  const evict = (pod: PodView): void => {
    moves.evictions.push(pod);
    workloads.noteEviction(pod);
  };
  const begin = (how: 'evict' | 'restart', pod: PodView, workload: WorkloadView): void => {
    const noted = noting(moves.record, pod, workload, facts);
    if (!noted) {
      moves.waits.push('Too many workloads are being moved already');
    } else if (how === 'restart') {
      moves.record = notingRestart(noted, { pod, workload });
      moves.restarts.push({ pod, workload });
    } else {
      moves.record = noted;
      evict(pod);
    }
  };
  const move = (pod: PodView, workload: WorkloadView): void => {
    const how = moveOf(pod, workload, record, facts);
    if (typeof how === 'object') moves.waits.push(how.wait);
    else if (how === 'restart' && now < quietUntil(facts, record)) moves.early.push(pod);
    else begin(how, pod, workload);
  };
  for (const pod of nodePods.removable) {
    const service = rules.movesServices ? pod.service : undefined;
    const workload = service && workloads.view(service);
    if (workload) move(pod, workload);
    else if (service) moves.waits.push(workloads.describe(service));
    else evict(pod);
  }
  return moves;
}

export const hasAwaitedWorkloadsTooLong = (
  { state, now }: NodeFacts,
  { awaitsWorkloadSince = now }: RemovalRecord,
): boolean => now - awaitsWorkloadSince > state.policy.drainTimeout;

/** The plan for a node that nothing but workloads holds. It raises the alarm at `drainTimeout`, and never escalates. */
export function awaitWorkloads(
  facts: NodeFacts,
  record: RemovalRecord,
  waits: readonly string[] = [],
  ...offers: Suggestion[]
): NodePlan {
  const { state, workloads, config, now } = facts;
  const causes = [...new Set(waits.length > 0 ? waits : record.moved?.map((each) => workloads.describe(each)))];
  const more = causes.length > 2 ? ` ${count(causes.length - 2, 'more workload')} to wait for.` : '';
  const next = withWorkloadClock(record, now);
  const wayOut =
    waits.length > 0 ? [offerMode(state, config, 'To evict all the same, and risk an outage', 'drain')] : [];
  return {
    state,
    next,
    decision: decide('WorkloadNotReady', `${causes.slice(0, 2).join('. ')}.${more}`, ...offers, ...wayOut),
    isOverdue: hasAwaitedWorkloadsTooLong(facts, next),
  };
}

/** In `wait` no replacement comes first, so the new pods may find no room until this node has gone. */
export function planIfNoRoom(
  { state, next, mode, nodePods, shrink }: Candidate,
  context: PlanContext,
): NodePlan | undefined {
  const { workloads, config } = context;
  const { provider } = state.group;
  const lacksRoom = (moved: MovedWorkload): boolean =>
    workloads.view(moved)?.pods.some(({ unschedulable }) => unschedulable) === true;
  const staysBusy = nodePods.awaited.length + nodePods.removable.length > 0;
  if (mode !== 'wait' || !provider.keepsSize || !staysBusy || !next.moved?.some(lacksRoom)) return undefined;
  const offers =
    provider.hasStandby && !shrink ? [offerMode(state, config, 'To get the replacement first', 'rotate')] : [];
  return awaitWorkloads({ ...context, state }, withoutSlotIfServing(state, next), [], ...offers);
}
