import type { NodeView } from '../../shared/kube/node.js';
import type { Controls } from '../../shared/state/controls.js';
import { describeUnwatched, readUnwatched, type UnwatchedNode } from '../cluster/unwatched.js';
import type { Session } from '../session/session.js';
import { painted, wrap } from '../terminal/output.js';

export async function unwatchedStatus(
  nodes: readonly NodeView[],
  controls: Controls,
  session: Session,
): Promise<UnwatchedNode[]> {
  const { kube, config, clock, isDeployedUnknown, hasSettings } = session;
  const areRulesUnknown = isDeployedUnknown && !hasSettings;
  return areRulesUnknown ? [] : readUnwatched({ kube, config, now: clock.now() }, nodes, controls);
}

export const unwatchedLines = (unwatched: readonly UnwatchedNode[]): string[] =>
  describeUnwatched(unwatched).flatMap(({ message, fix, setting }) => [
    '',
    ...painted('yellow', wrap(`${message} ${fix}`)),
    `  ${setting}`,
  ]);
