import type { NodeView } from '../../shared/kube/node.js';
import type { Addressed, AddressedReport } from '../../shared/signals/reading.js';
import {
  isStanding,
  isUrgent,
  MAX_SOURCES,
  NO_REPORTS,
  reportsAnnotation,
  withReport,
} from '../../shared/state/reports.js';
import { tryRead, UnreadableError } from '../../shared/state/stored.js';
import type { EventPlan } from './event-plan.js';
import { planAnswer } from './gate-answer.js';

/** How a report changes the node that it is about. Throws if the node's reports are damaged or full. */
function planReport({ instanceId: _id, node: _name, ...report }: AddressedReport, node: NodeView): EventPlan {
  const before = tryRead(reportsAnnotation, node) ?? NO_REPORTS;
  if (before instanceof UnreadableError) {
    if (!isUrgent(report)) throw before;
    const edit = { annotations: reportsAnnotation.write(node, { reports: [report] }) };
    return { edit, wakesReaper: true, fault: `${before.message}, so it was replaced` };
  }

  const after = withReport(before, report);
  // The run that recorded an urgent report may have died before its wake.
  if (after === before)
    return {
      ignored: 'the node already has this report or a later one from its source',
      wakesReaper: isUrgent(report),
    };
  const withdraws = before.reports.some(({ source, healthy }) => source === report.source && !healthy);
  const isFull = before.reports.filter((each) => isStanding(before, each)).length >= MAX_SOURCES;
  return {
    edit: { annotations: reportsAnnotation.write(node, after) },
    wakesReaper: !report.healthy || withdraws,
    fault: isFull && isUrgent(report) ? `reports from ${MAX_SOURCES} other sources stand` : undefined,
  };
}

export function planEvent(event: Addressed, node: NodeView): EventPlan {
  const { instanceId, node: name } = event;
  if (instanceId && name && name !== node.name) return { ignored: `${instanceId} is node ${node.name}, not ${name}` };
  if (event.time < node.createdAt) return { ignored: 'the event is older than the node' };
  return event.signal === 'gate' ? planAnswer(event, node) : planReport(event, node);
}
