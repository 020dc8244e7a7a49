import { isEmpty, pickBy, sameData } from '../../../shared/basics/collections.js';
import type { Config } from '../../../shared/config/schema.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { GATE_LABEL_PREFIX } from '../../../shared/names/gates.js';
import { REPORTS_ANNOTATION, ROLL_ANNOTATION } from '../../../shared/names/keys.js';
import type { Watch } from '../../../shared/run/wait.js';
import { nodeWatch } from '../../../shared/run/wait.js';
import { isKeptByPods } from '../model/node-plan.js';
import type { Planned } from '../observe/fresh-plans.js';
import type { PodReader } from '../observe/pods.js';
import { markTest } from '../signals/attention.js';

/** What `removal.watch` sees at once: a mark, a report, a roll, a gate's answer, a replacement turning Ready, and a pod's end on a marked node. */
export function watchesFor({ plan, snapshot }: Planned, pods: PodReader, config: Config): Watch[] {
  const isMarked = markTest(config);
  const awaitsNodes = !isEmpty(plan.ledger.groups);
  /** Empty for a node with nothing that matters, as most new nodes are. */
  const summary = (node: NodeView): object => ({
    reports: node.annotations[REPORTS_ANNOTATION],
    roll: node.annotations[ROLL_ANNOTATION],
    ...(awaitsNodes && node.ready && { ready: true }),
    ...(isMarked(node) && {
      taints: node.taints,
      cordoned: node.cordoned,
      protection: protectedBy(node),
      gates: pickBy(node.labels, (key) => key.startsWith(GATE_LABEL_PREFIX)),
    }),
  });
  const known = new Map(snapshot.nodes.map((node) => [node.uid, summary(node)]));
  const matters = (node: NodeView, isGone: boolean): boolean =>
    isGone ? awaitsNodes && isMarked(node) : !sameData(summary(node), known.get(node.uid) ?? {});
  const keptByPods = plan.nodes.filter(isKeptByPods);
  return [nodeWatch(snapshot.resourceVersion, matters), ...pods.watches(keptByPods.map(({ state }) => state.node))];
}
