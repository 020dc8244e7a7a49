// When a bad condition began, by our clock. A node dates its conditions by its own, which can be hours off.
import { lookUp } from '../../../shared/basics/collections.js';
import { MINUTE, timeOf } from '../../../shared/basics/time.js';
import type { Condition, NodeView } from '../../../shared/kube/node.js';
import type { Ledger } from '../../../shared/state/ledger.js';

type Onsets = NonNullable<Ledger['conditionOnsets']>;

/** Keeps the ledger small. With more bad conditions than this, the nodes' own dates are believed. */
const MOST_ONSETS = 1000;
/** A sweep ends up to this long after its last look at the nodes. */
const SWEEP_TAIL = MINUTE;

const keyOf = ({ uid }: NodeView, { type, changedAt }: Condition): string => `${uid.slice(-12)}/${type}/${changedAt}`;

export const onsetOf = (node: NodeView, condition: Condition, onsets: Onsets | undefined, now: number): number =>
  lookUp(onsets, keyOf(node, condition)) ?? timeOf(condition.changedAt) ?? now;

/** The onsets to store. A date is not believed if it is in the future, or if the last sweep would have seen the condition. */
export function updatedOnsets(
  bad: readonly [NodeView, Condition][],
  { conditionOnsets: known, lastSweep }: Ledger,
  now: number,
): Onsets | undefined {
  if (bad.length > MOST_ONSETS) return undefined;
  const earliest = known && lastSweep && !lastSweep.error && !lastSweep.dryRun ? lastSweep.at - SWEEP_TAIL : 0;
  const firstOnset = ({ changedAt }: Condition): number => {
    const claimed = timeOf(changedAt) ?? now;
    return claimed >= earliest && claimed <= now ? claimed : now;
  };
  return Object.fromEntries(
    bad.map(([node, condition]) => [
      keyOf(node, condition),
      lookUp(known, keyOf(node, condition)) ?? firstOnset(condition),
    ]),
  );
}
