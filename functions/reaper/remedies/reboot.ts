import { sameData } from '../../../shared/basics/collections.js';
import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { repelsPods } from '../../../shared/kube/node.js';
import { isAtGate, timeOutsideGates, withoutClosedGates } from '../../../shared/lifecycle/gates.js';
import { rebootOf } from '../../../shared/lifecycle/life.js';
import { cordonOf, withCordon, withOwnTaint, withReadyAfterReboot } from '../../../shared/lifecycle/notes.js';
import type { RemovalRecord } from '../../../shared/lifecycle/record.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { countingReboot, recentReboots } from '../../../shared/state/reboots.js';
import type { Report } from '../../../shared/state/reports.js';
import { reportsAnnotation } from '../../../shared/state/reports.js';
import type { NodeFacts } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { namedByPeople, wishedRemedy } from '../signals/asked.js';
import { describeReports } from '../signals/report-status.js';
import { checkGates, describeFailedGate, failedGateAt, type GateCheck } from './gates.js';
import { faultsOf, isAnsweredByReboot, machineLack, readyAgainAt } from './reboot-progress.js';
import { release } from './release.js';
import type { RemedyPlanner } from './remedy.js';
import { LEFT_TO_AWS, offerReplace } from './remedy.js';

function hasTimedOut({ state, now }: NodeFacts): boolean {
  const askedAt = rebootOf(state)?.askedAt ?? now;
  return timeOutsideGates(state.stored, ['afterReboot'], askedAt, now) > state.policy.reboot.timeout;
}

/** The start of a sentence that says so, if the node is due for one reboot more than a day allows. */
function pastDailyLimit({ state, now }: NodeFacts): string | undefined {
  const { maxPerDay } = state.policy.reboot;
  if (rebootOf(state) || recentReboots(state.node, now).length < maxPerDay) return undefined;
  return `It has had its ${count(maxPerDay, 'reboot')} for the day (reboot.maxPerDay)`;
}

const describeFaults = (faults: readonly Report[]): string => `it is still reported for ${describeReports(faults)}`;

const pastTimeout = ({ policy }: OwnNode): string => `Past reboot.timeout (${formatDuration(policy.reboot.timeout)})`;

/**
 * Why the reboot has failed, as the start of a sentence. Alarms and alerts alone never fail it: one that looks back
 * over an hour cannot clear sooner.
 */
function failureOf(facts: NodeFacts): string | undefined {
  const { state } = facts;
  const gate = failedGateAt(state, 'afterReboot');
  if (gate) return `After its reboot, ${describeFailedGate(gate)}`;
  if (!hasTimedOut(facts)) return undefined;
  const faults = faultsOf(facts).filter(({ signal }) => signal !== 'alarm' && signal !== 'alert');
  const lack = machineLack(state) ?? (faults.length > 0 ? describeFaults(faults) : undefined);
  return lack && `${pastTimeout(state)}, ${lack}`;
}

function whyReplacedInstead(facts: NodeFacts): string | undefined {
  const { state } = facts;
  const isByPerson = foreignMarks(state).length > 0;
  const mayEscalate = !isByPerson || state.policy.onTimeout === 'escalate';
  const cause = (mayEscalate ? failureOf(facts) : undefined) ?? (isByPerson ? undefined : pastDailyLimit(facts));
  return cause && `${cause}, so it is replaced.`;
}

const rebooting = ({ machine, policy }: OwnNode): Decision =>
  decide(
    'Rebooting',
    `Rebooting ${machine.id}. It has ${formatDuration(policy.reboot.timeout)} to come back Ready, with its GPUs if it had any, and with no fault.`,
  );

function comeBack(facts: NodeFacts): NodePlan {
  const { state, now } = facts;
  const { node, log, marks } = state;
  const readyAt = readyAgainAt(state, now) ?? now;
  const reports = log.reports.map((report) =>
    isAnsweredByReboot(report, readyAt) ? { ...report, dismissed: true } : report,
  );
  const annotations = {
    ...countingReboot(node, now),
    ...(!sameData(reports, log.reports) && reportsAnnotation.write(node, { ...log, reports })),
  };
  return release(state, facts, decide('Rebooted', 'It is back from its reboot, and takes pods again.'), {
    dropTaints: marks,
    // Someone took the mark off during the reboot, and that always dismisses the reports.
    dismissReports: marks.length === 0,
    annotations,
  });
}

/**
 * During a reboot only the cordon keeps pods off. DaemonSets tolerate a cordon but not a mark, and the node needs them:
 * one of them brings its GPUs back. So every mark becomes PreferNoSchedule.
 */
function withSoftMarks(plan: NodePlan): NodePlan {
  const { state, next } = plan;
  const foreign = foreignMarks(state);
  // A node has one taint for each key and effect. The repelling one is the newer, so its value stays.
  const repelling = [...new Map(foreign.filter(repelsPods).map((taint) => [taint.key, taint])).values()];
  const keepsOwn = state.marks.length > foreign.length && !foreign.some(({ key }) => key === BAD_TAINT);
  return {
    ...plan,
    next: withOwnTaint(next, keepsOwn && next.taint ? { ...next.taint, effect: 'PreferNoSchedule' } : undefined),
    dropTaints: foreign.filter(({ key }) => repelling.some((taint) => taint.key === key)),
    addTaints: repelling.map((taint) => ({ ...taint, effect: 'PreferNoSchedule' })),
  };
}

/**
 * The gates are first asked when the machine is back. While one is closed, reboot.timeout stands still. So it is checked
 * even if the machine goes down again, or no timeout would ever pass.
 */
function checkGatesAfterReboot(facts: NodeFacts, record: RemovalRecord): GateCheck {
  const { state } = facts;
  if (state.marks.length === 0) return { record: withoutClosedGates(record, 'afterReboot') };
  const isDue = !machineLack(state) || isAtGate(record, 'afterReboot');
  return isDue ? checkGates(facts, record, 'afterReboot') : { record };
}

/** The plan for a node that is not yet fit for pods. Undefined once it is. */
function awaitCure(facts: NodeFacts): NodePlan | undefined {
  const { state, now } = facts;
  const { node, stored, marks } = state;
  const closed = withReadyAfterReboot(withCordon(stored, cordonOf(node, stored.cordon, now)), readyAgainAt(state, now));
  const overdue = (next: RemovalRecord, message: string): NodePlan => ({
    state,
    next,
    decision: decide('RebootTimeout', message, offerReplace(facts, 'To replace it')),
  });
  const { record, hold } = checkGatesAfterReboot(facts, closed);
  if (hold) return hold;

  const lack = machineLack(state);
  // Even with its mark off the node stays cordoned until it is back, because the machine may be about to go down.
  if (lack)
    return hasTimedOut(facts)
      ? overdue(record, `${pastTimeout(state)}, ${lack}.`)
      : { state, next: record, decision: rebooting(state) };

  const faults = faultsOf(facts);
  if (marks.length === 0 || faults.length === 0) return undefined;
  if (hasTimedOut(facts))
    return overdue(
      record,
      `${pastTimeout(state)}, ${describeFaults(faults)}. It takes pods again once that has cleared.`,
    );
  return {
    state,
    next: record,
    decision: decide('Rebooting', `The node is back, but stays cordoned because ${describeFaults(faults)}.`),
  };
}

export const REBOOT: RemedyPlanner = {
  whyReplacedInstead,

  refusal(facts) {
    const { state } = facts;
    const { group, policy } = state;
    if (!group.provider.canReboot) return `The nodes of ${group.provider.name} cannot be rebooted.`;
    if (!policy.reboot.enabled) return 'Reboots are off; set removal.reboot.enabled: true.';
    // Another tool may put its taint back after every reboot.
    const limit = namedByPeople(state).length > 0 ? undefined : pastDailyLimit(facts);
    return limit && `${limit}.`;
  },

  ending({ state, rules }) {
    if (state.urgent) return LEFT_TO_AWS;
    // One removal has one reboot. A node that comes back to this remedy from another goes on with the reboot that it had.
    if (rebootOf(state)) return { soon: rebooting(state) };
    return {
      soon: decide('EmptyForReboot', `No pod runs here. Rebooting ${state.machine.id} after the quiet period.`),
      step: { kind: 'reboot', rules, done: rebooting(state) },
    };
  },

  follow(facts) {
    const { state } = facts;
    // A report that comes meanwhile may be about the reboot itself, so only a person or AWS cuts the reboot short.
    const isOverruled = foreignMarks(state).length > 0 ? wishedRemedy(state) !== 'reboot' : state.urgent;
    if (isOverruled || state.awaitsDrain) return undefined;
    const waiting = awaitCure(facts);
    if (!waiting) return comeBack(facts);
    const isOver = state.marks.length === 0 ? hasTimedOut(facts) : whyReplacedInstead(facts);
    return isOver ? undefined : withSoftMarks(waiting);
  },
};
