import { byText } from '../../../shared/basics/text.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { Candidate } from '../model/node-plan.js';
import { foreignMarks } from '../model/node-state.js';

/** A node that was waiting in a queue, until a report closed it. */
const wasReportedInQueue = ({ state, next }: Candidate): boolean =>
  next.taint !== undefined && (state.reports.some(isPlanned) || foreignMarks(state).some((mark) => !repelsPods(mark)));

const hasProtectedPods = ({ nodePods }: Candidate): boolean => nodePods.running.some(({ protection }) => protection);

/** Machines that are going anyway, then reported nodes from a queue, then empty nodes, then the oldest mark. */
const amongRepairs = (a: Candidate, b: Candidate): number =>
  Number(b.state.urgent) - Number(a.state.urgent) ||
  Number(wasReportedInQueue(b)) - Number(wasReportedInQueue(a)) ||
  Number(b.empty) - Number(a.empty) ||
  a.markedAt - b.markedAt;

/** The oldest node first, and nodes with protected pods last. */
const amongPlanned = (a: Candidate, b: Candidate): number =>
  Number(hasProtectedPods(a)) - Number(hasProtectedPods(b)) || a.state.node.createdAt - b.state.node.createdAt;

/** The order in which nodes get slots. Repairs go before planned work. */
export function turnOrder(a: Candidate, b: Candidate): number {
  const [isAPlanned, isBPlanned] = [a.next.planned !== undefined, b.next.planned !== undefined];
  return (
    Number(isAPlanned) - Number(isBPlanned) ||
    (isAPlanned ? amongPlanned : amongRepairs)(a, b) ||
    byText(a.state.node.name, b.state.node.name)
  );
}
