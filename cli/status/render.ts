import { count, nameSome, plain } from '../../shared/basics/text.js';
import { STALE_SWEEP } from '../../shared/names/metrics.js';
import { describeScope, withResume } from '../cluster/group-names.js';
import type { Session } from '../session/session.js';
import { paint, painted, type Style, wrap } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { claimLines } from './claims.js';
import { controlLines } from './controls.js';
import { missingNodeLines } from './missing-nodes.js';
import { age, nodeTable } from './node-table.js';
import { describeRoll } from './roll.js';
import type { GroupStatus, SlotStatus, StatusReport, SweepStatus } from './shape.js';
import { unwatchedLines } from './unwatched.js';

const MOST_SLOTS_SHOWN = 5;

type Context = Pick<Session, 'aim'> & { now: number };

function sweepLines(label: string, { at, dryRun, error, running }: SweepStatus, { aim, now }: Context): string[] {
  const advised = (style: Style, text: string): string[] =>
    painted(style, wrap(aim(adviseMedic(text, 'To find out why', 'doctor'))));
  if (!at) return running ? [`${label}: running for the first time.`] : advised('yellow', `${label}: none yet.`);
  const when = `${label}: ${age(at, now)} ago${dryRun ? ' (dry run)' : ''}`;
  if (error) return advised('red', `${when}, failed: ${error.replace(/\.$/, '')}.`);
  if (now - Date.parse(at) > STALE_SWEEP) return advised('red', `${when}, which is too long.`);
  return [`${when}, ok${running ? '; another is running' : ''}.`];
}

function pauseLines({ pauses }: StatusReport, { aim, now }: Context): string[] {
  const lines = pauses.flatMap(({ group, at, until, reason }) => [
    ...wrap(
      `PAUSED for ${age(at, now)}: ${describeScope(group)}${reason ? ` (${reason})` : ''}.${until ? ` It ends at ${until}.` : ''}`,
    ),
    ...wrap(aim(withResume('', group))),
  ]);
  return painted('red', lines);
}

function describeSlot(slot: SlotStatus, now: number): string {
  const { node, instanceId, since, awaitsReplacement, awaitsWorkloads } = slot;
  const waits = [
    ...(awaitsReplacement ? ['its replacement is Ready'] : []),
    ...(awaitsWorkloads ? [`${nameSome(awaitsWorkloads)} ${awaitsWorkloads.length === 1 ? 'is' : 'are'} back`] : []),
  ];
  const state = waits.length > 0 ? `, until ${waits.join(' and ')}` : '';
  return `A slot is held by ${node ?? `${instanceId}, which is gone`} (${age(since, now)} so far)${state}.`;
}

function failureLines({ name, failedReplacements, failureCauses, retryAt }: GroupStatus, { aim }: Context): string[] {
  if (failedReplacements === 0) return [];
  const failures = `${count(failedReplacements, 'failed replacement')} in a row${failureCauses.length > 0 ? ` (${failureCauses.join('; ')})` : ''}`;
  const text = `PAUSED after ${failures}. One node is tried again at ${retryAt}.`;
  const paused = adviseMedic(text, 'Once you have fixed the group', 'resume', name);
  return painted('red', wrap(retryAt ? aim(paused) : `${failures}.`, '  '));
}

function groupLines(group: GroupStatus, context: Context): string[] {
  const { name, slots, slotLimit, roll, emptyQueued } = group;
  const sentences = slots.slice(0, MOST_SLOTS_SHOWN).map((slot) => describeSlot(slot, context.now));
  if (slots.length > MOST_SLOTS_SHOWN) sentences.push(`And ${count(slots.length - MOST_SLOTS_SHOWN, 'more slot')}.`);
  // Plain marks have this progress too, so the sentence must fit a person who never ran `roll`.
  if (roll) sentences.unshift(`Replacing nodes (${age(roll.since, context.now)} so far): ${describeRoll(roll)}`);
  if (emptyQueued > 0)
    sentences.push(
      `Empty and cordoned, waiting only for a slot: ${count(emptyQueued, 'node')}. To let such nodes go together, set "maxInFlight: 100%" under removal.`,
    );
  const use = slotLimit === undefined ? 'no slot in use' : `${slots.length} of ${count(slotLimit, 'slot')} in use`;
  return [
    `${paint('bold', `Group ${name}`)}: ${use}`,
    ...failureLines(group, context),
    ...sentences.flatMap((sentence) => wrap(sentence, '  ')),
  ];
}

function poolLines({ lastPoolSweep, pools }: StatusReport, context: Context): string[] {
  const lines = pools.flatMap(({ name, group, action, reason, message }) => {
    const wrapped = wrap(`${name}${group && group !== name ? ` (group ${group})` : ''}: ${reason}. ${message}`, '  ');
    return action === 'hold' ? painted('yellow', wrapped) : wrapped;
  });
  const isDeployed = lastPoolSweep.at || lastPoolSweep.running || lines.length > 0;
  return [...(isDeployed ? ['', ...sweepLines('Last pool sweep', lastPoolSweep, context)] : []), ...lines];
}

export function statusLines(report: StatusReport, { aim, clock, where }: Session): string[] {
  const context = { aim, now: clock.now() };
  const lines = [
    paint('bold', plain(`Status of ${where}`)),
    ...report.problems.flatMap(({ message, fix, suggestions }) =>
      painted('red', wrap({ message: `${message} ${fix}`, suggestions })),
    ),
    // A damaged ledger says nothing about the last sweep.
    ...(report.lastSweep.at || report.problems.length === 0 ? sweepLines('Last sweep', report.lastSweep, context) : []),
    ...pauseLines(report, context),
    ...controlLines(report, aim, context.now),
  ];
  for (const group of report.groups) {
    const nodes = report.nodes.filter((node) => node.group === group.name);
    const isPaused = group.retryAt !== undefined && context.now < Date.parse(group.retryAt);
    const explained = isPaused ? 'ReplacementsFailing' : undefined;
    lines.push(
      '',
      ...groupLines(group, context),
      ...(nodes.length > 0 ? nodeTable(nodes, context.now, explained) : []),
    );
  }
  if (report.nodes.length === 0) lines.push('', 'No node is marked or reported.');
  lines.push(...missingNodeLines(report.missingNodes), ...unwatchedLines(report.unwatched));
  return [...lines, ...poolLines(report, context), ...claimLines(report.claims)];
}
