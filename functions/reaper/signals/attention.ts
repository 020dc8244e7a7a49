import { allMarkKeys, foreignManager, shortestMaxAge } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { isOwnTaint, removalAnnotation } from '../../../shared/lifecycle/record.js';
import { BAD_TAINT, IDLE_TAINT, REMOVAL_ANNOTATION } from '../../../shared/names/keys.js';
import type { Controls } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { reportsAnnotation } from '../../../shared/state/reports.js';
import { peek, tryRead, UnreadableError } from '../../../shared/state/stored.js';
import { reportFilterOf, reportStatusesOf, standingReports } from './report-status.js';

/** Gives a test for whether a node may carry a mark, whichever group it is in. */
export function markTest(config: Config): (node: NodeView) => boolean {
  const keys = allMarkKeys(config).add(IDLE_TAINT);
  return (node) =>
    node.taints.some(
      (taint) => keys.has(taint.key) || (taint.key === BAD_TAINT && isOwnTaint(taint, peek(removalAnnotation, node))),
    );
}

/** Gives a test for whether a node needs a decision, from Kubernetes alone. */
export function attentionTest(
  config: Config,
  controls: Controls,
  now: number,
  ledger?: Ledger,
): (node: NodeView) => boolean {
  const isMarked = markTest(config);
  const filter = reportFilterOf(config, controls, now, ledger);
  const maxAge = shortestMaxAge(config);
  return (node) => {
    if (isMarked(node) || REMOVAL_ANNOTATION in node.annotations) return true;
    if (tryRead(reportsAnnotation, node) instanceof UnreadableError) return true;
    const mayAge = maxAge !== undefined && !foreignManager(config, node);
    return standingReports(reportStatusesOf(node, filter, mayAge && maxAge)).length > 0;
  };
}
