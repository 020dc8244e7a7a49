import type { NodeReason } from '../../functions/reaper/api.js';
import { sameData } from '../../shared/basics/collections.js';
import { formatDuration } from '../../shared/basics/time.js';
import { paint, painted, type Style, styleOf, terminalWidth, wrap } from '../terminal/output.js';
import { withPrefix } from '../terminal/suggestions.js';
import type { NodeStatus } from './shape.js';

const INDENT = '      ';

export const age = (time: string | undefined, now: number): string =>
  time ? formatDuration(now - Date.parse(time)) : '-';

const causeLines = ({ note, reports }: NodeStatus, now: number): string[] => [
  ...reports.flatMap((report) =>
    wrap(
      `Reported by ${report.source} ${age(report.time, now)} ago: ${report.reason}${report.message ? ` (${report.message})` : ''}`,
      INDENT,
    ),
  ),
  ...(note ? wrap(`Note: ${note}`, INDENT) : []),
];

const decisionLines = ({ message, suggestions, recorded }: NodeStatus): string[] =>
  wrap(withPrefix(recorded ? '' : 'Forecast (the reaper has not acted yet): ', { message, suggestions }), INDENT);

/** The lines above the table have already explained `explainedReason`. */
export function nodeTable(nodes: readonly NodeStatus[], now: number, explainedReason?: NodeReason): string[] {
  // Nodes with the same explanation stand together and share it.
  const sorted = nodes.toSorted(
    (a, b) => Number(a.action === 'hold') - Number(b.action === 'hold') || a.reason.localeCompare(b.reason),
  );
  // As a mark spells it, such as drain-reboot.
  const modeOf = ({ mode = '-', remedy = 'replace' }: NodeStatus): string =>
    remedy === 'replace' ? mode : `${mode}-${remedy}`;
  const nameWidth = Math.max(4, ...nodes.map(({ name }) => name.length));
  const modeWidth = Math.max(5, ...nodes.map((node) => modeOf(node).length));
  const row = (name: string, mode: string, since: string, pods: string, reason: string, style: Style): string[] => {
    const facts = `${mode.padEnd(modeWidth)}  ${since.padEnd(6)}  ${pods.padEnd(4)}  `;
    const line = `  ${name.padEnd(nameWidth)}  ${facts}`;
    // A long node name gets a line of its own, because it must stay whole to be copied.
    return line.length + reason.length > terminalWidth()
      ? [`  ${name}`, `    ${facts}${paint(style, reason)}`]
      : [line + paint(style, reason)];
  };
  const explanations = sorted.map((node) => [
    ...causeLines(node, now),
    ...(node.reason === explainedReason ? [] : decisionLines(node)),
  ]);
  const rows = sorted.flatMap((node, index) => [
    ...row(
      node.name,
      modeOf(node),
      age(node.since, now),
      String(node.blockingPods.length),
      node.reason,
      styleOf(node.action),
    ),
    ...(sameData(explanations[index], explanations[index + 1]) ? [] : (explanations[index] ?? [])),
  ]);
  return [...painted('dim', row('NODE', 'MODE', 'AGE', 'PODS', 'REASON', 'dim')), ...rows];
}
