import { UNLABELLED_GROUP } from '../../functions/reaper/api.js';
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
    pauses: report.pauses.filter(({ group }) => group === undefined || groups.includes(group)),
  };
}
