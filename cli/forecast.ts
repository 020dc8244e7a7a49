import pMap from 'p-map';
import { attentionTest, offlineSnapshot, type Plan, planRemovals } from '../functions/reaper/api.js';
import type { Config } from '../shared/config/schema.js';
import { podsOn } from '../shared/kube/api.js';
import type { KubeClient } from '../shared/kube/client.js';
import type { NodeView } from '../shared/kube/node.js';
import { type PodView, viewPod } from '../shared/kube/pod.js';
import { BLANK_LEDGER, type Pause } from '../shared/state/ledger.js';

/** What the reaper would make of these nodes, judged from Kubernetes alone. */
export async function forecast(
  kube: KubeClient,
  nodes: NodeView[],
  config: Config,
  pauses: Pause[] = [],
): Promise<{ plan: Plan; pods: PodView[] }> {
  const pods = (
    await pMap(nodes.filter(attentionTest(config, Date.now())), ({ name }) => podsOn(kube, name, viewPod), {
      concurrency: 16,
    })
  ).flat();
  return {
    plan: planRemovals(offlineSnapshot(nodes, pods, config, Date.now(), { ...BLANK_LEDGER, pauses }), config),
    pods,
  };
}
