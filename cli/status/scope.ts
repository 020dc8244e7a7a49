import { UNLABELLED_GROUP } from '../../functions/reaper/api.js';
import type { NodeView } from '../../shared/kube/node.js';
import { groupNameOf } from '../cluster/group-names.js';
import type { StatusReport } from './shape.js';

/** The part of a report that bears on these groups. With none, all of it. */
export function narrowedTo(report: StatusReport, groups: readonly string[]): StatusReport {
  if (groups.length === 0) return report;
  return {
    ...report,
    // A node with no label for its group may be in any group, until the reaper has written to the node.
    nodes: report.nodes.filter(
      ({ group, recorded }) => groups.includes(group) || (group === UNLABELLED_GROUP && !recorded),
    ),
    groups: report.groups.filter(({ name }) => groups.includes(name)),
    unwatched: report.unwatched.filter(({ group }) => groups.includes(group)),
    missingNodes: report.missingNodes.filter(({ group }) => groups.includes(group)),
    pauses: report.pauses.filter(({ group }) => group === undefined || groups.includes(group)),
  };
}

/** The part of a report that bears on these nodes, and on their groups. With none, all of it. */
export function narrowedToNodes(report: StatusReport, chosen: readonly NodeView[]): StatusReport {
  if (chosen.length === 0) return report;
  const names = new Set(chosen.map(({ name }) => name));
  const narrowed = narrowedTo(
    report,
    chosen.map((node) => groupNameOf(node) ?? UNLABELLED_GROUP),
  );
  return {
    ...narrowed,
    nodes: report.nodes.filter(({ name }) => names.has(name)),
    unwatched: report.unwatched.filter(({ node }) => names.has(node)),
    uncounted: report.uncounted.filter(({ node }) => names.has(node)),
  };
}
