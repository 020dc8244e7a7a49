// What a rebooted node must show before it takes pods again.
import { timeOf, wholeSecond } from '../../../shared/basics/time.js';
import { readyCondition } from '../../../shared/kube/node.js';
import { rebootOf } from '../../../shared/lifecycle/life.js';
import type { Report } from '../../../shared/state/reports.js';
import { isFallible } from '../../../shared/state/reports.js';
import type { NodeFacts } from '../model/context.js';
import type { OwnNode } from '../model/node-state.js';
import { reportFilterOf, reportStatusesOf } from '../signals/report-status.js';

/** When the node was first Ready with a new boot id. Undefined until it is. */
export function readyAgainAt(state: OwnNode, now: number): number | undefined {
  const { node } = state;
  const { readyAt, askedAt = now, bootId } = rebootOf(state) ?? {};
  if (readyAt !== undefined || node.bootId === bootId || !node.ready) return readyAt;
  // The kubelet dates the change by its own clock. A date outside the reboot shows that the clock is wrong.
  const changedAt = timeOf(readyCondition(node)?.changedAt) ?? now;
  return changedAt > askedAt && changedAt <= now ? changedAt : wholeSecond(now);
}

/**
 * A resource name that no plugin offers any more stays on the Node until the reboot, and shows 0 afterwards. So a name
 * at 0 is missing only while the node offers no accelerator at all.
 */
function missingAccelerator(state: OwnNode): string | undefined {
  const { allocatable, accelerators = {} } = state.node;
  const offered = (name: string): number => Number(allocatable[name] ?? 0);
  const offersAny = Object.keys(accelerators).some((name) => offered(name) > 0);
  const before = Object.entries(rebootOf(state)?.accelerators ?? {});
  return before.find(([name, had]) => offered(name) < Number(had) && (offered(name) > 0 || !offersAny))?.[0];
}

/** What the machine itself still lacks. A node stays Ready for a moment after the call, and its GPUs come back last. */
export function machineLack(state: OwnNode): string | undefined {
  if (state.node.bootId === rebootOf(state)?.bootId) return 'it has not booted again';
  if (!state.node.ready) return 'it is not Ready';
  const missing = missingAccelerator(state);
  return missing && `it lacks ${missing}`;
}

/** A checker may never withdraw a report, so the reboot answers all that checkers said before the node was Ready again. */
export const isAnsweredByReboot = ({ signal, healthy, time }: Report, readyAt: number): boolean =>
  signal === 'checker' && !healthy && time < readyAt;

/** The faults that keep a rebooted node cordoned. Their `for` need not have passed. */
export function faultsOf({ state, config, controls, now }: NodeFacts): Report[] {
  const readyAt = readyAgainAt(state, now) ?? Number.POSITIVE_INFINITY;
  return reportStatusesOf(state.node, reportFilterOf(config, controls, now))
    .filter((status) => status.state === 'standing' || status.state === 'damped')
    .map(({ report }) => report)
    .filter((report) => isFallible(report) && !isAnsweredByReboot(report, readyAt));
}
