import { formatDuration } from '../../../shared/basics/time.js';
import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import { harshest } from '../../../shared/names/modes.js';
import type { Outage } from '../../../shared/state/controls.js';
import { outageAt } from '../../../shared/state/controls.js';
import { isFallible, modeOfReport, type Report } from '../../../shared/state/reports.js';
import type { NodeFacts } from '../model/context.js';
import { OUTAGE_CALM_TIME } from './outage-state.js';
import { severityOf } from './tally.js';

/** An alert's source ends with a hash that differs from node to node. */
const sourceOnAllNodes = ({ signal, source }: Report): string =>
  signal === 'alert' ? source.replace(/\/\w+$/, '') : source;

export const outageAround = ({ state: { node, group }, tally }: NodeFacts): Outage | undefined =>
  outageAt(tally, group.name, node.zone);

export function outage(facts: NodeFacts): Advice | undefined {
  const {
    state: { node, reports },
    config,
  } = facts;
  const place = outageAround(facts);
  if (!place) return undefined;
  // The command line would take a source that starts with a dash for a flag.
  const source = reports
    .filter(isFallible)
    .map(sourceOnAllNodes)
    .find((each) => !each.startsWith('-'));
  return advise(
    `More than half of ${place.kind} ${place.name} has been suspect: an outage or a broken checker. Reports are kept, and acted on once fewer nodes have been suspect for ${formatDuration(OUTAGE_CALM_TIME)}.`,
    ...(source ? [suggestMedic(config, 'To silence their source', 'mute', source, '--for', '2h')] : []),
    suggestMedic(config, "To dismiss this node's reports", 'unmark', node.name),
    suggestMedic(config, 'If it really is bad', 'mark', node.name, '--mode', 'wait'),
  );
}

/** Tainted nodes that only wait do not count against a node with a worse fault, which they could block for days. */
export function tooManyMarks({ state, tally, config }: NodeFacts): Advice | undefined {
  const { node, group, reports, policy } = state;
  const mode = harshest(reports.map((report) => modeOfReport(report, policy, config.health))) ?? policy.mode;
  const rivals = (tally.tainted.get(group) ?? []).filter(
    ({ onlyWaits, severity }) => !onlyWaits || severity >= severityOf(node, mode),
  );
  const limit = Math.max(2, Math.floor((tally.sizes.get(group) ?? 0) / 5));
  if (rivals.length < limit) return undefined;
  const mark = suggestMedic(
    config,
    'This node is marked when one of those has gone, or by',
    'mark',
    node.name,
    '--mode',
    'wait',
  );
  return advise(`Group ${group.name} has its limit of ${limit} taints from reports.`, mark);
}
