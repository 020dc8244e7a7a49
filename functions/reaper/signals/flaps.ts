import { HOUR } from '../../../shared/basics/time.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { History } from '../../../shared/state/history.js';

/** A node that has been well for this long starts afresh. */
const FLAP_MEMORY = HOUR;

/**
 * Gives a way to ask when a node was marked, if its reports took that mark back only a short while ago. Without it,
 * a flapping checker would keep every deadline from passing.
 */
export function flapFinder({ entries }: History, now: number): (node: NodeView) => number | undefined {
  const latest = new Map(entries.map((entry) => [entry.instanceId, entry]));
  return ({ instanceId = '' }) => {
    const entry = latest.get(instanceId);
    return entry?.recovered && now - entry.endedAt < FLAP_MEMORY ? entry.markedAt : undefined;
  };
}
