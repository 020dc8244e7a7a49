import { blockingPods, type NodePlan, UNLABELLED_GROUP } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText, plain } from '../../shared/basics/text.js';
import { listNodes } from '../../shared/kube/api.js';
import { type PodView, podName } from '../../shared/kube/pod.js';
import { NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { isLocked, type Lockable } from '../../shared/state/lock.js';
import { forecast } from '../cluster/forecast.js';
import { groupNameOf } from '../cluster/group-names.js';
import { inspectControls, inspectLedger, inspectPoolsLedger } from '../cluster/ledgers.js';
import type { Session } from '../session/session.js';
import { readClaims } from './claims.js';
import { controlStatus } from './controls.js';
import { groupStatuses } from './groups.js';
import { missingNodeStatuses } from './missing-nodes.js';
import { type NodeStatus, type StatusReport, type SweepStatus, shownTime } from './shape.js';
import { unwatchedStatus } from './unwatched.js';

const sweepStatus = (ledger: Lockable, now: number): SweepStatus => ({
  ...ledger.lastSweep,
  at: shownTime(ledger.lastSweep?.at),
  running: isLocked(ledger, now),
});

function nodeStatus(plan: NodePlan, pods: readonly PodView[], { aim, clock }: Session): NodeStatus {
  const { node, stored, reports, unreadable } = plan.state;
  // The reaper writes nothing to a node that it cannot read, so what it last wrote is out of date.
  const { action, reason, message, suggestions, gate } = aim((unreadable ? undefined : stored.status) ?? plan.decision);
  const mode = stored.mode ?? plan.next.mode;
  const firstReport = reports.length > 0 ? Math.min(...reports.map(({ time }) => time)) : undefined;
  return {
    name: node.name,
    action,
    reason,
    message,
    suggestions,
    gate,
    group: groupNameOf(node) ?? UNLABELLED_GROUP,
    mode,
    remedy: mode && (stored.remedy ?? plan.next.remedy ?? 'replace'),
    since: shownTime(stored.markedAt ?? firstReport ?? plan.next.markedAt),
    note: node.annotations[NOTE_ANNOTATION],
    reports: reports.map((each) => ({
      source: each.source,
      reason: each.reason,
      message: each.message,
      time: shownTime(each.time),
    })),
    blockingPods: blockingPods(plan, pods, clock.now()).map(podName),
    recorded: stored.status !== undefined,
  };
}

/** Almost any text in a report can be written by hand into an annotation, and a program may print it as it is. */
const withPlainText = (report: StatusReport): StatusReport =>
  JSON.parse(JSON.stringify(report), (_, value) => (typeof value === 'string' ? plain(value, 2000) : value));

/** Reads nodes, the pods on marked ones, pending pods, and our ConfigMaps. */
export async function readStatus(session: Session): Promise<StatusReport> {
  const { kube, clock } = session;
  const { items } = await listNodes(kube);
  const [ledger, pools, controls] = await Promise.all([
    inspectLedger(kube, clock.now()),
    inspectPoolsLedger(kube, clock.now()),
    inspectControls(kube),
  ]);
  const { plan, snapshot, pods } = await forecast(session, items, ledger.value.pauses);
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const rows = plan.nodes
    .map((each) => ({ plan: each, status: nodeStatus(each, podsByNode.get(each.state.node.name) ?? [], session) }))
    .sort((a, b) => byText(a.status.name, b.status.name));
  const now = clock.now();
  return withPlainText({
    cluster: session.clusterName ?? null,
    problems: [ledger, pools, controls].flatMap(({ fault }) => {
      if (!fault) return [];
      const { message: fix, suggestions } = session.aim(fault.fix);
      return { message: fault.message, fix, suggestions };
    }),
    lastSweep: sweepStatus(ledger.value, now),
    lastPoolSweep: sweepStatus(pools.value, now),
    ...controlStatus(items, ledger.value, controls.value, session),
    unwatched: await unwatchedStatus(items, controls.value, session),
    missingNodes: missingNodeStatuses(items, ledger.value),
    groups: groupStatuses(rows, items, ledger.value, snapshot.history, now),
    nodes: rows.map(({ status }) => status),
    pools: pools.value.standing,
    claims: await readClaims(session),
  });
}
