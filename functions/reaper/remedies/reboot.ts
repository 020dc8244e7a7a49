import { count } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import { rebootOf } from '../../../shared/lifecycle/life.js';
import { countingReboot, recentReboots } from '../../../shared/state/reboots.js';
import { isStanding, type Report, reportsAnnotation } from '../../../shared/state/reports.js';
import type { NodeFacts } from '../guards/guard.js';
import { namedByPeople, remedyOfReport, wishedRemedy } from '../plan/asked.js';
import { foreignMarks, type OwnCase } from '../plan/case.js';
import type { NodePlan } from '../plan/node-plan.js';
import { type Decision, decide } from '../plan/reasons.js';
import { release } from '../plan/release.js';
import { commandToReplace, LEFT_TO_AWS, type RemedyPlanner } from './remedy.js';

const hasTimedOut = ({ subject, now }: NodeFacts): boolean =>
  now - (rebootOf(subject)?.askedAt ?? now) > subject.policy.reboot.timeout;

/** The start of a sentence that says so, if the node is due for one reboot more than a day allows. */
function pastDailyLimit({ subject, now }: NodeFacts): string | undefined {
  const { maxPerDay } = subject.policy.reboot;
  if (rebootOf(subject) || recentReboots(subject.node, now).length < maxPerDay) return undefined;
  return `It has had its ${count(maxPerDay, 'reboot')} for the day (reboot.maxPerDay)`;
}

/** What the node still lacks, if anything. It is Ready for a moment after the call, and its GPUs come last. */
function stillLacks(subject: OwnCase): string | undefined {
  const { node } = subject;
  const { bootId, accelerators = {} } = rebootOf(subject) ?? {};
  if (node.bootId === bootId) return 'it has not booted again';
  if (!node.ready) return 'it is not Ready';
  const [missing] =
    Object.entries(accelerators).find(([name, had]) => Number(node.allocatable[name] ?? 0) < Number(had)) ?? [];
  return missing && `it lacks ${missing}`;
}

/** Our reboot may still have the machine down, whatever its mark says by now. */
export const mayBeDown = (facts: NodeFacts): boolean =>
  rebootOf(facts.subject) !== undefined && stillLacks(facts.subject) !== undefined && !hasTimedOut(facts);

const rebooting = ({ machine, policy }: OwnCase): Decision =>
  decide(
    'Rebooting',
    `Rebooting ${machine.id}. It has ${formatDuration(policy.reboot.timeout)} to come back Ready, with its GPUs if it had any.`,
  );

/** The marks go, and so do the event reports that asked for the reboot. A condition has to clear by itself. */
function comeBack({ subject, now }: NodeFacts): NodePlan {
  const { node, log, policy, marks } = subject;
  const isServed = (report: Report): boolean => isStanding(log, report) && remedyOfReport(report, policy) === 'reboot';
  const reports = log.reports.map((report) => (isServed(report) ? { ...report, dismissed: true } : report));
  const annotations = {
    ...countingReboot(node, now),
    ...(log.reports.some(isServed) && reportsAnnotation.write(node, { ...log, reports })),
  };
  return release(subject, now, decide('Rebooted', 'It is back from its reboot, and takes pods again.'), {
    dropTaints: marks,
    // Someone took the mark off meanwhile, which means here what it always does.
    dismissReports: marks.length === 0,
    annotations,
  });
}

function givesWay(facts: NodeFacts): string | undefined {
  const { subject } = facts;
  const { reboot, onTimeout } = subject.policy;
  const isByPerson = foreignMarks(subject).length > 0;
  if (hasTimedOut(facts) && (!isByPerson || onTimeout === 'escalate'))
    return `It did not come back within reboot.timeout (${formatDuration(reboot.timeout)}), so it is replaced.`;
  const limit = isByPerson ? undefined : pastDailyLimit(facts);
  return limit && `${limit}, so it is replaced.`;
}

export const REBOOT: RemedyPlanner = {
  givesWay,

  refusal(facts) {
    const { subject } = facts;
    const { group, policy } = subject;
    const wayOut = `To replace it instead: ${commandToReplace(facts)}`;
    if (!group.provider.canReboot) return `The nodes of ${group.provider.name} cannot be rebooted. ${wayOut}`;
    if (!policy.reboot.enabled) return `Reboots are off; set removal.reboot.enabled: true. ${wayOut}`;
    // Another tool may put its taint back after every reboot.
    const limit = namedByPeople(subject).length > 0 ? undefined : pastDailyLimit(facts);
    return limit && `${limit}. ${wayOut}`;
  },

  ending({ subject, terms }) {
    if (subject.urgent) return LEFT_TO_AWS;
    return {
      soon: decide('EmptyForReboot', `No pod runs here. Rebooting ${subject.machine.id} after the quiet period.`),
      step: { kind: 'reboot', terms, done: rebooting(subject) },
    };
  },

  follow(facts) {
    const { subject } = facts;
    const { record, marks, policy } = subject;
    // A report that comes meanwhile may be about the reboot itself, so only a person or AWS cuts it short.
    const isOverruled = foreignMarks(subject).length > 0 ? wishedRemedy(subject) !== 'reboot' : subject.urgent;
    if (isOverruled || subject.awaitsDrain) return undefined;
    const lack = stillLacks(subject);
    if (!lack) return comeBack(facts);
    // Even with its mark off it stays cordoned, because the machine may be about to go down.
    if (!hasTimedOut(facts)) return { subject, record, decision: rebooting(subject) };
    if (marks.length === 0 || givesWay(facts)) return undefined;
    const message = `Past reboot.timeout (${formatDuration(policy.reboot.timeout)}): ${lack}. To replace it: ${commandToReplace(facts)}`;
    return { subject, record, decision: decide('RebootTimeout', message) };
  },
};
