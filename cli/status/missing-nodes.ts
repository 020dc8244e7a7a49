import { count } from '../../shared/basics/text.js';
import type { NodeView } from '../../shared/kube/node.js';
import { advise, suggest } from '../../shared/names/commands.js';
import type { Ledger, MissingNode } from '../../shared/state/ledger.js';
import { painted, wrap } from '../terminal/output.js';
import { type MissingNodeStatus, shownTime } from './shape.js';

const MOST_SHOWN = 3;

function missingNodeStatus(group: string, { instanceId, since, heldBy }: MissingNode): MissingNodeStatus {
  const aws = (purpose: string, service: string, command: string, ...flags: string[]) =>
    suggest(purpose, 'aws', service, command, '--instance-id', instanceId, ...flags);
  const advice = advise(
    `Instance ${instanceId} of group ${group} has had no Node since ${shownTime(since)}. ${heldBy ? `It stays, because ${heldBy}.` : 'The reaper is ending it.'}`,
    aws('To see why it did not join', 'ec2', 'get-console-output', '--latest', '--output', 'text'),
    aws(
      'To end it yourself',
      'autoscaling',
      'terminate-instance-in-auto-scaling-group',
      '--no-should-decrement-desired-capacity',
    ),
  );
  return { instanceId, group, since: shownTime(since), heldBy, ...advice };
}

/** The ledger also notes instances that are still booting, and ones that have joined since the last sweep. */
export function missingNodeStatuses(nodes: readonly NodeView[], ledger: Ledger): MissingNodeStatus[] {
  const joined = new Set(nodes.map(({ instanceId }) => instanceId));
  return Object.values(ledger.groups).flatMap(({ name, missingNodes = [] }) =>
    missingNodes
      .filter(({ instanceId, heldBy, ending }) => (heldBy || ending) && !joined.has(instanceId))
      .map((note) => missingNodeStatus(name, note)),
  );
}

export function missingNodeLines(missing: readonly MissingNodeStatus[]): string[] {
  const lines = missing.slice(0, MOST_SHOWN).flatMap((each) => ['', ...painted('yellow', wrap(each))]);
  const more = missing.length - MOST_SHOWN;
  return more > 0 ? [...lines, `And ${count(more, 'more instance')} with no Node; -o json lists them all.`] : lines;
}
