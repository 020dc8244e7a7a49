// What `wait` still waits for, and how it shows that.
import { groupBy } from '../../shared/basics/collections.js';
import { nameSome, plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { proseOf } from '../../shared/names/commands.js';
import { describeRoll } from '../status/roll.js';
import type { NodeStatus, StatusReport } from '../status/shape.js';
import { wrap } from '../terminal/output.js';

export interface Progress {
  /** Nodes that are still marked, reported or in a roll. */
  remaining: string[];
  /** One for each thing that is waited for, or a roll's numbers. None when all is done. */
  lines: string[];
}

/** A quarantine lasts for a day, but the node's replacement is all that anybody waits for. */
const isPending = ({ reason }: NodeStatus): boolean => reason !== 'Quarantined';

/** A removal is over when its slot is free, since its replacement is Ready by then. */
export function progressOf(report: StatusReport): Progress {
  const nodes = report.nodes.filter(isPending);
  const names = new Set(nodes.map(({ name }) => name));
  const ofGroups = report.groups.flatMap(({ name, roll, slots }) => {
    const left = slots.filter(({ node = '' }) => !names.has(node));
    const ids = nameSome(left.map(({ instanceId }) => instanceId));
    return [
      ...(roll ? [`Group ${name}: ${describeRoll(roll)}`] : []),
      ...(ids ? [`Group ${name}: ${ids} left, and the replacement or the moved pods have yet to settle.`] : []),
    ];
  });
  const ofNodes = [...groupBy(nodes, (node) => `${node.reason}. ${proseOf(node)}`)].map(
    ([words, members]) => `${nameSome(members.map(({ name }) => name))}: ${words}`,
  );
  return { remaining: [...names], lines: [...ofGroups, ...ofNodes] };
}

/** A terminal is redrawn in place. A pipe gets a line for each change. */
export function progressPrinter(stream: NodeJS.WriteStream): (lines: string[], now: number) => void {
  let shown: string[] = [];
  return (lines, now) => {
    if (!stream.isTTY || process.env.TERM === 'dumb') {
      for (const line of lines) if (!shown.includes(line)) stream.write(`${timestamp(now)} ${plain(line, 2000)}\n`);
      shown = lines;
      return;
    }
    stream.moveCursor(0, -shown.length);
    stream.clearScreenDown();
    shown = lines.flatMap((line) => wrap(line)).slice(0, (stream.rows || Number.POSITIVE_INFINITY) - 1);
    stream.write(shown.map((line) => `${line}\n`).join(''));
  };
}
