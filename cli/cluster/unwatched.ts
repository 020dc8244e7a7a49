// Nodes that look bad, but that no rule of the configuration would act on.
import { attentionTest, readLatePods, suspectsAmong, UNLABELLED_GROUP } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText, nameSome } from '../../shared/basics/text.js';
import { MINUTE, timeOf } from '../../shared/basics/time.js';
import { USUAL_STUCK_PODS_RULE } from '../../shared/config/health.js';
import { foreignManager } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import { hasTaint, type NodeView, readyCondition } from '../../shared/kube/node.js';
import type { Controls } from '../../shared/state/controls.js';
import { groupNameOf } from './group-names.js';

const NOT_READY_TIME = 10 * MINUTE;
/** Its instance is stopped, as in a warm pool. */
const SHUTDOWN_TAINT = 'node.cloudprovider.kubernetes.io/shutdown';

const REASONS = {
  NotReady: {
    seen: 'Not Ready for 10 minutes or more',
    purpose: 'To replace such nodes',
    setting: 'conditions: [{ type: Ready, status: ["False", Unknown], for: 10m, mode: drain }]',
  },
  PodsCannotStart: {
    seen: 'New pods cannot start',
    purpose: 'To replace such a node if like pods start elsewhere',
    setting: 'stuckPods: true',
  },
};

export interface UnwatchedNode {
  node: string;
  group: string;
  reason: keyof typeof REASONS;
}

function isUnreadyWithNoRule(node: NodeView, { health }: Config, now: number): boolean {
  const ready = readyCondition(node);
  if (!ready || node.ready || hasTaint(node, SHUTDOWN_TAINT)) return false;
  const hasRule = health.conditions.some(
    ({ type, status }) => type === 'Ready' && status.some((bad) => bad === ready.status),
  );
  return !hasRule && now - (timeOf(ready.changedAt) ?? node.createdAt) >= NOT_READY_TIME;
}

async function nodesWithStuckPods(kube: KubeClient, nodes: readonly NodeView[], now: number): Promise<NodeView[]> {
  // Whoever may not list pods or Events still gets the rest of the report.
  const late = (await unlessStatus(readLatePods(kube, USUAL_STUCK_PODS_RULE, [], now), 403)) ?? [];
  return [...new Set(suspectsAmong(nodes, late, USUAL_STUCK_PODS_RULE).map(({ node }) => node))];
}

export async function readUnwatched(
  { kube, config, now }: { kube: KubeClient; config: Config; now: number },
  nodes: readonly NodeView[],
  controls: Controls,
): Promise<UnwatchedNode[]> {
  const isMarkedOrReported = attentionTest(config, controls, now);
  const others = nodes.filter((node) => !isMarkedOrReported(node) && !foreignManager(config, node));
  const unready = others.filter((node) => isUnreadyWithNoRule(node, config, now));
  const stuck = config.health.stuckPods ? [] : await nodesWithStuckPods(kube, others, now);
  const unwatchedFor =
    (reason: UnwatchedNode['reason']) =>
    (node: NodeView): UnwatchedNode => ({ node: node.name, group: groupNameOf(node) ?? UNLABELLED_GROUP, reason });
  const all = [...unready.map(unwatchedFor('NotReady')), ...stuck.map(unwatchedFor('PodsCannotStart'))];
  return all.sort((a, b) => byText(a.node, b.node));
}

interface Description {
  message: string;
  /** A sentence that leads up to `setting`, which is one line of YAML. */
  fix: string;
  setting: string;
}

/** For each reason, what was seen, and the configuration that would act on it. */
export const describeUnwatched = (unwatched: readonly UnwatchedNode[]): Description[] =>
  [...groupBy(unwatched, ({ reason }) => reason)].map(([reason, nodes]) => ({
    message: `${REASONS[reason].seen}, and no rule acts on that: ${nameSome(nodes.map(({ node }) => node))}.`,
    fix: `${REASONS[reason].purpose}, add this under health in the configuration:`,
    setting: REASONS[reason].setting,
  }));
