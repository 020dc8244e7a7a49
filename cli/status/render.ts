import { sameData } from '../../shared/basics/collections.js';
import { count, plain } from '../../shared/basics/text.js';
import { formatDuration } from '../../shared/basics/time.js';
import { STALE_SWEEP } from '../../shared/names/metrics.js';
import { paint, type Style, styleOf, terminalWidth, wrap } from '../output.js';
import type { GroupStatus, NodeStatus, StatusReport, SweepStatus } from './report.js';

const age = (time: string, now: number): string => formatDuration(now - Date.parse(time));

const painted = (style: Style, text: string, indent = ''): string[] =>
  wrap(text, indent).map((line) => paint(style, line));

function sweepLines(label: string, { at, dryRun, error, running }: SweepStatus, now: number): string[] {
  if (!at)
    return running
      ? [`${label}: running for the first time.`]
      : painted('yellow', `${label}: none yet. If it is deployed, run: node-medic doctor`);
  const when = `${label}: ${age(at, now)} ago${dryRun ? ' (dry run)' : ''}`;
  if (error) return painted('red', `${when}, failed: ${error}`);
  if (now - Date.parse(at) > STALE_SWEEP) return painted('red', `${when}, which is too long. Run: node-medic doctor`);
  return [`${when}, ok${running ? '; another is running' : ''}.`];
}

function groupHeading({ name, slotsUsed, slotLimit, failedReplacements, retryAt }: GroupStatus): string[] {
  const slots = slotLimit === undefined ? 'no slot in use' : `${slotsUsed} of ${count(slotLimit, 'slot')} in use`;
  const failures = `${count(failedReplacements, 'failed replacement')} in a row`;
  const paused =
    retryAt && `PAUSED after ${failures}; one node is retried from ${retryAt}. To go on: node-medic resume ${name}`;
  const trouble = paused || (failedReplacements > 0 && failures);
  return [`${paint('bold', `Group ${plain(name)}`)}: ${slots}`, ...(trouble ? painted('red', trouble, '  ') : [])];
}

const explanation = ({ message, note, recorded }: NodeStatus): string[] => [
  ...wrap(`${recorded ? '' : 'Forecast, as the reaper has not acted yet: '}${message}`, '      '),
  ...(note ? wrap(`Note: ${note}`, '      ') : []),
];

function nodeTable(nodes: readonly NodeStatus[], now: number): string[] {
  // Nodes with the same explanation stand together and share it.
  const sorted = nodes.toSorted(
    (a, b) => Number(a.action === 'hold') - Number(b.action === 'hold') || a.reason.localeCompare(b.reason),
  );
  const nameWidth = Math.max(4, ...nodes.map(({ name }) => name.length));
  const row = (name: string, mode: string, since: string, pods: string, reason: string, style: Style): string[] => {
    const facts = `${mode.padEnd(5)}  ${since.padEnd(6)}  ${pods.padEnd(4)}  `;
    const line = `  ${name.padEnd(nameWidth)}  ${facts}`;
    // A long node name gets a line of its own, because it must stay whole to be copied.
    return line.length + reason.length > terminalWidth()
      ? [`  ${name}`, `    ${facts}${paint(style, reason)}`]
      : [line + paint(style, reason)];
  };
  const rows = sorted.flatMap((node, index) => {
    const next = sorted[index + 1];
    const isShared = next !== undefined && sameData(explanation(next), explanation(node));
    const cells = row(
      plain(node.name),
      node.mode ?? '-',
      node.since ? age(node.since, now) : '-',
      String(node.blockingPods.length),
      plain(node.reason),
      styleOf(node.action),
    );
    return [...cells, ...(isShared ? [] : explanation(node))];
  });
  return [...row('NODE', 'MODE', 'AGE', 'PODS', 'REASON', 'dim').map((line) => paint('dim', line)), ...rows];
}

export function statusLines(report: StatusReport, now: number): string[] {
  const lines = sweepLines('Last sweep', report.lastSweep, now);
  for (const { group, at, reason } of report.pauses) {
    const text = `PAUSED for ${age(at, now)}: ${group ? `group ${group}` : 'everything'}${reason ? ` (${reason})` : ''}. To go on: node-medic resume ${group ?? ''}`;
    lines.push(...painted('red', text));
  }
  for (const group of report.groups) {
    const nodes = report.nodes.filter((node) => node.group === group.name);
    lines.push('', ...groupHeading(group), ...(nodes.length > 0 ? nodeTable(nodes, now) : []));
  }
  if (report.nodes.length === 0) lines.push('', 'No node is marked or suspect.');
  if (report.lastPoolSweep.at) lines.push('', ...sweepLines('Last pool sweep', report.lastPoolSweep, now));
  for (const { name, group, action, reason, message } of report.pools) {
    const text = `${name}${group && group !== name ? ` (group ${group})` : ''}: ${reason}. ${message}`;
    lines.push(...(action === 'hold' ? painted('yellow', text, '  ') : wrap(text, '  ')));
  }
  return lines;
}
