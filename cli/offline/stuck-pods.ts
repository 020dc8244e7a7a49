import { findStuckPods, hasRunContainer, withReportsNoted, withRunningSiblings } from '../../functions/reaper/api.js';
import { foreignManager } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import { hasNotStartedFor } from '../../shared/kube/start-failures.js';
import { tell } from '../terminal/output.js';
import type { Dump } from './dump.js';

/** The dump with the reports that `health.stuckPods` would put on its nodes. */
export function withStuckPodsFound(dump: Dump, config: Config, now: number): Dump {
  const rule = config.health.stuckPods;
  if (!rule) return dump;
  const { nodes, pods, events, storageClasses } = dump;
  const late = pods.filter((pod) => pod.nodeName && hasNotStartedFor(pod, rule.for, now));
  const lacksEvents = events.length === 0 && late.length > 0;
  const lacksClaims = storageClasses.size === 0 && late.some(({ claims }) => claims.length > 0);
  if (lacksEvents || lacksClaims)
    tell(
      `warning: the dump holds no ${lacksEvents ? 'Events' : 'claims with a StorageClass'}, so health.stuckPods may miss a node. Make it with: kubectl get nodes,pods,events,pvc -A -o json`,
    );
  const ours = nodes.filter((node) => !foreignManager(config, node));
  const { reports } = findStuckPods(
    ours,
    { late, started: pods.filter(hasRunContainer), storageClasses },
    [],
    rule,
    now,
  );
  return { ...dump, nodes: withReportsNoted(nodes, reports), pods: withRunningSiblings(pods, pods) };
}
