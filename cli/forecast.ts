import pMap from 'p-map';
import { attentionTest, offlineSnapshot, type Plan, planRemovals } from '../functions/reaper/api.js';
import { podsOn } from '../shared/kube/api.js';
import type { NodeView } from '../shared/kube/node.js';
import { type PodView, viewPod } from '../shared/kube/pod.js';
import { BLANK_CONTROLS, controlsStore } from '../shared/state/controls.js';
import { BLANK_HISTORY, historyStore } from '../shared/state/history.js';
import { BLANK_LEDGER, type Pause } from '../shared/state/ledger.js';
import type { Store } from '../shared/state/store.js';
import { UnreadableError } from '../shared/state/stored.js';
import type { Session } from './session.js';

/** A forecast is worth having even while stored state is damaged. */
const readOr = <Value extends object>(store: Store<Value>, blank: Value): Promise<Value> =>
  store.read().catch((error: unknown) => {
    if (error instanceof UnreadableError) return blank;
    throw error;
  });

/** What the reaper would make of these nodes, judged from Kubernetes alone. */
export async function forecast(
  { kube, config, clock }: Session,
  nodes: NodeView[],
  pauses: Pause[],
): Promise<{ plan: Plan; pods: PodView[] }> {
  const now = clock.now();
  const [controls, history] = await Promise.all([
    readOr(controlsStore(kube), BLANK_CONTROLS),
    readOr(historyStore(kube), BLANK_HISTORY),
  ]);
  const concerned = nodes.filter(attentionTest(config, controls, now));
  const pods = (await pMap(concerned, ({ name }) => podsOn(kube, name, viewPod), { concurrency: 16 })).flat();
  const ledger = { ...BLANK_LEDGER, pauses };
  const snapshot = { ...offlineSnapshot(nodes, pods, config, now), ledger, controls, history };
  return { plan: planRemovals(snapshot, config), pods };
}
