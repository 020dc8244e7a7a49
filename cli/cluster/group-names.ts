import { InputError } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { foreignManager } from '../../shared/config/policy.js';
import { listNodes } from '../../shared/kube/api.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import { labelledGroup, type NodeView } from '../../shared/kube/node.js';
import { removalAnnotation } from '../../shared/lifecycle/record.js';
import type { Advice } from '../../shared/names/commands.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { peek } from '../../shared/state/stored.js';
import type { Session } from '../session/session.js';
import { tell } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { inspectPoolsLedger } from './ledgers.js';

/** A self-managed node names its group only once the reaper has written to it. */
export const groupNameOf = (node: NodeView): string | undefined =>
  peek(removalAnnotation, node)?.group ?? labelledGroup(node);

export const describeScope = (group: string | undefined): string =>
  group === undefined ? 'every group' : `group ${group}`;

/** `text`, and the command that ends this pause. A bare `resume` would also set failing groups going again. */
export const withResume = (text: string, group: string | undefined): Advice =>
  adviseMedic(text, 'To go on', 'resume', group ?? '--keep-groups');

/** A misspelt name must not pass for an emergency stop. */
export async function checkGroupName({ kube, config, clock }: Session, ledger: Ledger, group: string): Promise<void> {
  const ofNodes = (await listNodes(kube)).items.filter((node) => !foreignManager(config, node)).map(groupNameOf);
  const names = [...new Set([...ofNodes, ...Object.values(ledger.groups).map(({ name }) => name)])].filter(
    (name) => name !== undefined,
  );
  if (names.includes(group) || Object.hasOwn(ledger.groups, group)) return;
  // A pool's group may have no node just now.
  const pools = await unlessStatus(inspectPoolsLedger(kube, clock.now()), 403);
  if (pools?.value.standing.some((each) => each.group === group)) return;
  const known = `the known groups are: ${nameSome(names.sort(), 10) || 'none'}`;
  if (!ofNodes.includes(undefined)) throw new InputError(`no node is in a group named "${group}"; ${known}`);
  tell(`warning: cannot confirm that "${group}" is a group; ${known}. To be sure, pause everything.`);
}
