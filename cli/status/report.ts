import type { NodePlan } from '../../functions/reaper/api.js';
import { runningPods, UNLABELLED_GROUP } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import type { Config } from '../../shared/config/schema.js';
import { listNodes } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { type PodView, podName } from '../../shared/kube/pod.js';
import type { Decision, NodeAction } from '../../shared/names/events.js';
import { NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { ledgerStore } from '../../shared/state/ledger.js';
import { isLocked, type Lockable } from '../../shared/state/lock.js';
import { type PoolsLedger, poolsStore } from '../../shared/state/pools.js';
import { forecast } from '../forecast.js';
import { groupNameOf } from '../group-names.js';

export interface NodeStatus extends Decision<NodeAction> {
  group: string;
  mode?: string;
  since?: string;
  note?: string;
  blockingPods: string[];
  /** False while the reaper has not written to the node, so that the decision is this command's forecast. */
  recorded: boolean;
}

export interface GroupStatus {
  name: string;
  slotsUsed: number;
  slotLimit?: number;
  failedReplacements: number;
  retryAt?: string;
}

export interface SweepStatus {
  at?: string;
  dryRun?: boolean;
  error?: string;
  running: boolean;
}

export interface StatusReport {
  lastSweep: SweepStatus;
  lastPoolSweep: SweepStatus;
  pauses: { group?: string; at: string; reason?: string }[];
  groups: GroupStatus[];
  nodes: NodeStatus[];
  pools: PoolsLedger['standing'];
}

const optionalTime = (time: number | undefined): string | undefined =>
  time === undefined ? undefined : timestamp(time);

const sweepStatus = (ledger: Lockable, now: number): SweepStatus => ({
  ...ledger.lastSweep,
  at: optionalTime(ledger.lastSweep?.at),
  running: isLocked(ledger, now),
});

function nodeStatus(
  { subject, decision, record: planned }: NodePlan,
  pods: readonly PodView[],
  now: number,
): NodeStatus {
  const { node, record, reports, marks } = subject;
  const firstReport = reports.length > 0 ? Math.min(...reports.map(({ time }) => time)) : undefined;
  return {
    name: node.name,
    ...(record.status ?? decision),
    group: groupNameOf(node) ?? UNLABELLED_GROUP,
    mode: record.mode ?? planned?.mode,
    since: optionalTime(record.markedAt ?? firstReport ?? planned?.markedAt),
    note: node.annotations[NOTE_ANNOTATION],
    blockingPods: runningPods(pods, node.ready && marks.length > 0, now).map(podName),
    recorded: record.status !== undefined,
  };
}

/** Reads nodes, the pods on marked ones, and the two ledgers. */
export async function readStatus(kube: KubeClient, config: Config, now: number): Promise<StatusReport> {
  const [{ items }, ledger, pools] = await Promise.all([
    listNodes(kube),
    ledgerStore(kube).read(),
    poolsStore(kube).read(),
  ]);
  const { plan, pods } = await forecast(kube, items, config, ledger.pauses);
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const nodes = plan.nodes
    .map((each) => nodeStatus(each, podsByNode.get(each.subject.node.name) ?? [], now))
    .sort((a, b) => byText(a.name, b.name));

  const histories = Object.values(ledger.groups).filter(({ slots, failures }) => slots.length > 0 || failures);
  const names = [...new Set([...nodes.map(({ group }) => group), ...histories.map(({ name }) => name)])].sort();
  const groups = names.map((name): GroupStatus => {
    const history = histories.find((each) => each.name === name);
    const { inARow = 0, retryAt } = history?.failures ?? {};
    return {
      name,
      slotsUsed: history?.slots.length ?? 0,
      slotLimit: history?.limit,
      failedReplacements: inARow,
      retryAt: optionalTime(retryAt),
    };
  });
  const pauses = ledger.pauses.map((pause) => ({ ...pause, at: timestamp(pause.at) }));
  return {
    lastSweep: sweepStatus(ledger, now),
    lastPoolSweep: sweepStatus(pools, now),
    pauses,
    groups,
    nodes,
    pools: pools.standing,
  };
}
