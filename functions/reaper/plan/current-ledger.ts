import type { Config } from '../../../shared/config/schema.js';
import type { Condition, NodeView } from '../../../shared/kube/node.js';
import { removalAnnotation } from '../../../shared/lifecycle/record.js';
import { isRecent } from '../../../shared/machines/group.js';
import { withoutEndedPauses } from '../../../shared/state/controls.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { peek } from '../../../shared/state/stored.js';
import type { Snapshot } from '../model/snapshot.js';
import { updatedOnsets } from '../signals/condition-onsets.js';
import { badConditions } from '../signals/conditions.js';

/** A first installation has no ledger either, but then no node has a record. */
export const wasLost = ({ rebuild }: Ledger, nodes: readonly NodeView[]): boolean =>
  rebuild === true && nodes.some((node) => peek(removalAnnotation, node)?.markedAt !== undefined);

/** The stored ledger, without what has expired and with what this look at the cluster adds. */
export function currentLedger({ ledger, nodes, controls, history, now }: Snapshot, { health }: Config): Ledger {
  // Only a run takes the lock. A forecast starts from a blank ledger every time, and has lost nothing.
  const isFoundLost = ledger.lock && (wasLost(ledger, nodes) || (ledger.rebuild && history.entries.length > 0));
  const lostAt = ledger.lostAt ?? (isFoundLost ? now : undefined);
  const bad = nodes.flatMap((node) =>
    badConditions(node, health.conditions).map((each): [NodeView, Condition] => [node, each]),
  );
  return {
    ...withoutEndedPauses(ledger, controls, now),
    lostAt: isRecent(lostAt, now) ? lostAt : undefined,
    conditionOnsets: health.conditions.length > 0 ? updatedOnsets(bad, ledger, now) : undefined,
  };
}
