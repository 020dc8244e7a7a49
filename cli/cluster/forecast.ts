import pMap from 'p-map';
import {
  attentionTest,
  offlineSnapshot,
  type Plan,
  planRemovals,
  type Snapshot,
  WorkloadReader,
} from '../../functions/reaper/api.js';
import { messageOf } from '../../shared/basics/errors.js';
import { podsOn } from '../../shared/kube/api.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import type { NodeView } from '../../shared/kube/node.js';
import { type PodView, viewPod } from '../../shared/kube/pod.js';
import { readStartFailures } from '../../shared/kube/start-failures.js';
import { BLANK_LEDGER, type Pause } from '../../shared/state/ledger.js';
import type { Session } from '../session/session.js';
import { inspectControls, readHistory } from './ledgers.js';

interface Forecast {
  plan: Plan;
  /** What the plan was made from. */
  snapshot: Snapshot;
  /** The snapshot's pods, as one list. */
  pods: PodView[];
}

/** What the reaper would make of these nodes, judged from Kubernetes alone. */
export async function forecast(
  { kube, config, clock }: Session,
  nodes: NodeView[],
  pauses: Pause[],
): Promise<Forecast> {
  const now = clock.now();
  const { value: controls } = await inspectControls(kube);
  // Marking needs no right to our ConfigMaps or to Events, which only make the forecast better.
  const history = await readHistory(kube);
  const concerned = nodes.filter(attentionTest(config, controls, now));
  const listed = (await pMap(concerned, ({ name }) => podsOn(kube, name, viewPod), { concurrency: 16 })).flat();
  const pods = (await unlessStatus(readStartFailures(kube, listed, now), 403)) ?? listed;
  const ledger = { ...BLANK_LEDGER, pauses };
  const snapshot = { ...offlineSnapshot(nodes, pods, config, now), ledger, controls, history };
  const reader = new WorkloadReader(kube, messageOf, () => false);
  for (;;) {
    const plan = planRemovals(snapshot, config);
    if (plan.unreadWorkloads.length === 0) return { plan, snapshot, pods };
    snapshot.workloads = await reader.read(plan.unreadWorkloads, snapshot.workloads);
  }
}
