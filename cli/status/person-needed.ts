import { ALARMING_REASONS, type NodeReason } from '../../functions/reaper/api.js';
import { count } from '../../shared/basics/text.js';
import type { Advice } from '../../shared/names/commands.js';
import { STALE_SWEEP } from '../../shared/names/metrics.js';
import { WAITS_FOR_SLOT } from '../../shared/state/ledger.js';
import { describeScope, withResume } from '../cluster/group-names.js';
import type { UnwatchedNode } from '../cluster/unwatched.js';
import { adviseMedic } from '../terminal/suggestions.js';
import type { NodeStatus, StatusReport } from './shape.js';

export interface Need extends Advice {
  reason: string;
  node?: string;
  group?: string;
}

/** These raise no alarm, but no passing of time ends them either. */
const LASTING: NodeReason[] = [
  'DuplicateInstance',
  'GroupAtMaximum',
  'GroupAtMinimum',
  'MarkedFalse',
  'NodeProtected',
  'NotInCluster',
  'OtherManager',
  'RemedyNotAllowed',
  'RemovalDisabled',
  'ServicesWouldStay',
  'WeightedGroup',
];

const NEED_A_PERSON = new Set<string>([...ALARMING_REASONS, ...LASTING]);

/** A forecast knows nothing of AWS, so only the reaper's own word counts. It writes none to a node that it cannot read. */
const needsPerson = ({ reason, recorded }: NodeStatus): boolean =>
  reason === 'UnreadableRecord' || (recorded && NEED_A_PERSON.has(reason));

function ofSweeps({ lastSweep, nodes }: StatusReport, now: number): Need[] {
  const since = lastSweep.at ?? nodes.flatMap((node) => node.since ?? []).sort()[0];
  if (since && now - Date.parse(since) > STALE_SWEEP && !lastSweep.running)
    return [
      { reason: 'NoSweep', ...adviseMedic(`The reaper has not swept since ${since}.`, 'To find out why', 'doctor') },
    ];
  const isIdle = lastSweep.dryRun && nodes.length > 0;
  return isIdle ? [{ reason: 'DryRun', message: 'The deployment is a dry run, so no node is removed.' }] : [];
}

const ofUnwatched = ({ node, group }: UnwatchedNode): Need => ({
  reason: 'Unwatched',
  node,
  group,
  ...adviseMedic(
    `Node ${node} is not Ready, and no rule acts on that.`,
    'To replace it',
    'mark',
    node,
    '--mode',
    'drain',
  ),
});

/** What only a person can move on. */
export function personNeededFor(report: StatusReport, now: number): Need[] {
  const { problems, pauses, groups, nodes } = report;
  return [
    ...problems.map(({ message, fix, suggestions }) => ({
      reason: 'StoredState',
      message: `${message} ${fix}`,
      suggestions,
    })),
    ...ofSweeps(report, now),
    ...pauses
      .filter(({ until }) => until === undefined)
      .map(({ group }) => ({
        reason: 'Paused',
        group,
        ...withResume(`The pause of ${describeScope(group)} has no end.`, group),
      })),
    ...groups
      .filter(({ retryAt }) => retryAt !== undefined)
      .map(({ name, failedReplacements, failureCauses }) => {
        const text = `Group ${name} is paused after ${count(failedReplacements, 'failed replacement')}: ${failureCauses.join('; ')}.`;
        return {
          reason: 'ReplacementsFailing',
          group: name,
          ...adviseMedic(text, 'Once you have fixed the group', 'resume', name),
        };
      }),
    ...report.unwatched.filter(({ reason }) => reason === 'NotReady').map(ofUnwatched),
    ...report.missingNodes
      .filter(({ heldBy }) => heldBy && heldBy !== WAITS_FOR_SLOT)
      .map(({ group, message, suggestions }) => ({ reason: 'NodeMissing', group, message, suggestions })),
    ...nodes
      .filter(needsPerson)
      .map(({ name, group, reason, message, suggestions }) => ({ reason, node: name, group, message, suggestions })),
  ];
}
