import { count, plain } from '../../shared/basics/text.js';
import { formatDuration } from '../../shared/basics/time.js';
import type { HistoryRecord } from '../../shared/names/events.js';
import { paint, painted, terminalWidth, wrap } from '../terminal/output.js';
import type { Tally } from './summary.js';

const INDENT = '    ';

function row(ended: string, outcome: string, node: string): string[] {
  const start = `${ended.padEnd(16)}  ${outcome.padEnd(11)}`;
  // A long node name gets a line of its own, because it must stay whole to be copied.
  return start.length + 2 + node.length <= terminalWidth() ? [`${start}  ${node}`] : [start.trimEnd(), `  ${node}`];
}

/** Until its turn a node is in the queue, or waits for its jobs. */
function durations({ mode, markedAt, startedAt, endedAt }: HistoryRecord): string {
  const between = (from: string, to: string): string => formatDuration(Date.parse(to) - Date.parse(from));
  if (!startedAt) return `marked${mode ? ` ${mode}` : ''} for ${between(markedAt, endedAt)}`;
  return `${between(markedAt, startedAt)} until its turn, then ${mode} for ${between(startedAt, endedAt)}`;
}

function details(entry: HistoryRecord): string[] {
  const { instanceId, group, podsEvicted, causes, note, confirmed } = entry;
  const facts = [instanceId, group && `group ${group}`, `${count(podsEvicted, 'pod')} evicted`];
  return [
    facts.filter(Boolean).join(', '),
    durations(entry),
    ...causes.map(({ source, reason, message }) => `Cause: ${reason} (${source})${message ? `: ${message}` : ''}`),
    ...(note && !causes.some(({ message }) => message === note) ? [`Note: ${note}`] : []),
    ...(confirmed ? [] : ['Not confirmed yet. A later sweep confirms this entry or takes it out.']),
  ];
}

export const entryLines = (entries: readonly HistoryRecord[]): string[] => [
  ...painted('dim', row('ENDED (UTC)', 'OUTCOME', 'NODE')),
  ...entries.flatMap((entry) => [
    ...painted('bold', row(entry.endedAt.slice(0, 16).replace('T', ' '), entry.outcome, plain(entry.node))),
    ...details(entry).flatMap((line) => wrap(line, INDENT)),
  ]),
];

export const summaryLines = (tallies: readonly Tally[], heading = ''): string[] => [
  paint('dim', `COUNT  ${heading.toUpperCase()}`),
  ...tallies.flatMap(({ value, count: total, outcomes }) => {
    const parts = Object.entries(outcomes).map(([outcome, amount]) => `${amount} ${outcome}`);
    const [first = '', ...rest] = wrap(`${value} (${parts.join(', ')})`, ' '.repeat(7));
    return [`${String(total).padStart(5)}  ${first.trimStart()}`, ...rest];
  }),
];
