import type { NodeEdit, NodeView } from '../../shared/kube/node.js';
import type { AddressedReport } from '../../shared/signals/reading.js';
import { NO_REPORTS, reportsAnnotation, withReport } from '../../shared/state/reports.js';

export type Note = { ignored: string } | { edit: NodeEdit; worthAWake: boolean };

/** How a report changes the node that it is about. */
export function planNote({ instanceId, node: name, ...report }: AddressedReport, node: NodeView): Note {
  if (instanceId && name && name !== node.name) return { ignored: `${instanceId} is node ${node.name}, not ${name}` };
  if (report.time < node.createdAt) return { ignored: 'the event is older than the node' };
  const before = reportsAnnotation.read(node) ?? NO_REPORTS;
  const after = withReport(before, report);
  if (after === before) return { ignored: 'the node already has this report or a later one from its source' };
  const withdraws = before.reports.some(({ source, healthy }) => source === report.source && !healthy);
  return { edit: { annotations: reportsAnnotation.write(node, after) }, worthAWake: !report.healthy || withdraws };
}
