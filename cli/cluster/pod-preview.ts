// What will become of the pods on some nodes. `mark` and `roll` say it before they ask.
import { blockingPods, expectedRules, type NodePlan, sortPods } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText, nameSome } from '../../shared/basics/text.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import type { NodeView } from '../../shared/kube/node.js';
import { type PodView, podName } from '../../shared/kube/pod.js';
import { type WorkloadView, whyNoSecondCopy, workloadName } from '../../shared/kube/workload.js';
import type { Session } from '../session/session.js';
import { covers, readSpentBudgets, type SpentBudget } from './budgets.js';
import { pinnedWorkloads } from './pinned-workloads.js';
import { listWorkloads, viewWorkloads } from './workloads.js';

const MOST_NAMED = 10;

const HEADINGS = {
  moves: 'Will move',
  evicted: 'Will be evicted',
  awaited: 'Will be waited for',
  down: 'Will be down for a moment',
  pinned: 'Will have nowhere to move, because their pods are pinned to nodes by name',
  blocked: 'Will block, because a disruption budget allows no eviction now',
  unknown: 'Will move, and may be down for a moment (you may not list their workloads)',
};

interface Prospect {
  kind: keyof typeof HEADINGS;
  /** The pod or its workload. */
  name: string;
}

interface ClusterFacts {
  budgets: readonly SpentBudget[];
  /** By `workloadName`. */
  pinned: ReadonlySet<string>;
  now: number;
}

function prospectOf(
  { state, next }: NodePlan,
  pod: PodView,
  workload: WorkloadView | undefined,
  { budgets, pinned, now }: ClusterFacts,
): Prospect[] {
  const [{ policy }, mode] = [state, next.mode];
  // The reaper leaves such a node alone.
  if (!policy || !mode) return [];
  const rules = expectedRules(policy, mode);
  const { movesServices } = rules;
  // Alone, the pod has its turn at once.
  const { awaited, removable } = sortPods([pod], rules, now);
  if (removable.length === 0) return awaited.map(() => ({ kind: 'awaited', name: podName(pod) }));
  if (workload && pinned.has(workloadName(workload))) return [{ kind: 'pinned', name: workloadName(workload) }];
  const isRestarted = movesServices && workload?.replicas === 1 && !whyNoSecondCopy(workload, pod);
  const budget = isRestarted || mode === 'force' ? undefined : budgets.find((each) => covers(each, pod));
  if (budget) return [{ kind: 'blocked', name: `${podName(pod)} (budget ${budget.name})` }];
  if (!workload) return [{ kind: movesServices && pod.service ? 'unknown' : 'evicted', name: podName(pod) }];

  const name = workloadName(workload);
  const whyDown = movesServices ? whyNoSecondCopy(workload, pod) : `${mode} does not start its new pod first`;
  if (workload.replicas === 1 && whyDown) return [{ kind: 'down', name: `${name} (${whyDown})` }];
  return [{ kind: movesServices ? 'moves' : 'evicted', name }];
}

/**
 * `plans` give the nodes to be emptied and each one's mode, and `nodes` are all of the cluster's. Workloads are listed
 * once, and only where `moveServices` is on.
 */
export async function previewPods(
  { kube, clock }: Session,
  plans: readonly NodePlan[],
  nodes: readonly NodeView[],
  pods: readonly PodView[],
): Promise<string[]> {
  const now = clock.now();
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const running = plans.flatMap((plan) =>
    blockingPods(plan, podsByNode.get(plan.state.node.name) ?? [], now).map((pod) => ({ plan, pod })),
  );
  const needsWorkloads = running.some(({ plan, pod }) => pod.service && plan.state.policy?.moveServices);
  const listed = needsWorkloads ? await unlessStatus(listWorkloads(kube), 403) : undefined;
  const workloads = viewWorkloads(listed ?? [], pods);
  const budgets = running.length > 0 ? await readSpentBudgets(kube) : [];
  const emptied = new Set(plans.map(({ state }) => state.node.name));
  const staying = nodes.filter(({ name }) => !emptied.has(name));
  const pinned = pinnedWorkloads(listed ?? [], staying);
  const prospects = running.flatMap(({ plan, pod }) =>
    prospectOf(plan, pod, pod.service && workloads.get(workloadName(pod.service)), { budgets, pinned, now }),
  );
  return Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const names = [...new Set(prospects.filter((each) => each.kind === kind).map(({ name }) => name))].sort(byText);
    // Each workload that will be down or cannot move is named, because its owners may have to be told.
    const mostNamed = kind === 'down' || kind === 'pinned' ? names.length : MOST_NAMED;
    return names.length > 0 ? `${heading}: ${nameSome(names, mostNamed)}.` : [];
  });
}
