import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { rebootOf } from '../../../shared/lifecycle/life.js';
import { countingReboot, recentReboots } from '../../../shared/state/reboots.js';
import { isStanding, type Report, reportsAnnotation } from '../../../shared/state/reports.js';
import type { NodeFacts } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import type { OwnNode } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';
import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { namedByPeople, remedyOfReport, wishedRemedy } from '../signals/asked.js';
import { release } from './release.js';
import { LEFT_TO_AWS, offerReplace, type RemedyPlanner } from './remedy.js';

const hasTimedOut = ({ state, now }: NodeFacts): boolean =>
  now - (rebootOf(state)?.askedAt ?? now) > state.policy.reboot.timeout;

/** The start of a sentence that says so, if the node is due for one reboot more than a day allows. */
function pastDailyLimit({ state, now }: NodeFacts): string | undefined {
  const { maxPerDay } = state.policy.reboot;
  if (rebootOf(state) || recentReboots(state.node, now).length < maxPerDay) return undefined;
  return `It has had its ${count(maxPerDay, 'reboot')} for the day (reboot.maxPerDay)`;
}

/** What the node still lacks, if anything. A node stays Ready for a moment after the call, and its GPUs come back last. */
function stillLacks(state: OwnNode): string | undefined {
  const { node } = state;
  const { bootId, accelerators = {} } = rebootOf(state) ?? {};
  if (node.bootId === bootId) return 'it has not booted again';
  if (!node.ready) return 'it is not Ready';
  const [missing] =
    Object.entries(accelerators).find(([name, had]) => Number(node.allocatable[name] ?? 0) < Number(had)) ?? [];
  return missing && `it lacks ${missing}`;
}

const rebooting = ({ machine, policy }: OwnNode): Decision =>
  decide(
    'Rebooting',
    `Rebooting ${machine.id}. It has ${formatDuration(policy.reboot.timeout)} to come back Ready, with its GPUs if it had any.`,
  );

/** The marks go, and so do the event reports that asked for the reboot. A condition has to clear by itself. */
function comeBack(facts: NodeFacts): NodePlan {
  const { state, now } = facts;
  const { node, log, policy, marks } = state;
  const isServed = (report: Report): boolean => isStanding(log, report) && remedyOfReport(report, policy) === 'reboot';
  const reports = log.reports.map((report) => (isServed(report) ? { ...report, dismissed: true } : report));
  const annotations = {
    ...countingReboot(node, now),
    ...(log.reports.some(isServed) && reportsAnnotation.write(node, { ...log, reports })),
  };
  return release(state, facts, decide('Rebooted', 'It is back from its reboot, and takes pods again.'), {
    dropTaints: marks,
    // Someone took the mark off meanwhile, which means here what it always does.
    dismissReports: marks.length === 0,
    annotations,
  });
}

function whyReplacedInstead(facts: NodeFacts): string | undefined {
  const { state } = facts;
  const { reboot, onTimeout } = state.policy;
  const isByPerson = foreignMarks(state).length > 0;
  if (hasTimedOut(facts) && (!isByPerson || onTimeout === 'escalate'))
    return `It did not come back within reboot.timeout (${formatDuration(reboot.timeout)}), so it is replaced.`;
  const limit = isByPerson ? undefined : pastDailyLimit(facts);
  return limit && `${limit}, so it is replaced.`;
}

export const REBOOT: RemedyPlanner = {
  whyReplacedInstead,

  refusal(facts) {
    const { state } = facts;
    const { group, policy } = state;
    if (!group.provider.canReboot) return `The nodes of ${group.provider.name} cannot be rebooted.`;
    if (!policy.reboot.enabled) return `Reboots are off; set removal.reboot.enabled: true.`;
    // Another tool may put its taint back after every reboot.
    const limit = namedByPeople(state).length > 0 ? undefined : pastDailyLimit(facts);
    return limit && `${limit}.`;
  },

  ending({ state, rules }) {
    if (state.urgent) return LEFT_TO_AWS;
    return {
      soon: decide('EmptyForReboot', `No pod runs here. Rebooting ${state.machine.id} after the quiet period.`),
      step: { kind: 'reboot', rules, done: rebooting(state) },
    };
  },

  follow(facts) {
    const { state } = facts;
    const { stored, marks, policy } = state;
    // A report that comes meanwhile may be about the reboot itself, so only a person or AWS cuts it short.
    const isOverruled = foreignMarks(state).length > 0 ? wishedRemedy(state) !== 'reboot' : state.urgent;
    if (isOverruled || state.awaitsDrain) return undefined;
    const lack = stillLacks(state);
    if (!lack) return comeBack(facts);
    // Even with its mark off it stays cordoned, because the machine may be about to go down.
    if (!hasTimedOut(facts)) return { state, next: stored, decision: rebooting(state) };
    if (marks.length === 0 || whyReplacedInstead(facts)) return undefined;
    const message = `Past reboot.timeout (${formatDuration(policy.reboot.timeout)}): ${lack}.`;
    return { state, next: stored, decision: decide('RebootTimeout', message, offerReplace(facts, 'To replace it')) };
  },
};
