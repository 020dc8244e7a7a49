// The changes of phase in the product's writes to nodes. This is apart from the referee, which reads no record.
import { after, phaseOf } from '../../shared/lifecycle/lifecycle.js';

/** The order in which a removal goes forward. */
const FORWARD = [
  'unmarked',
  'marked',
  'emptying',
  'awaitingReplacement',
  'emptied',
  'rebooting',
  'quarantined',
  'outcomeUnknown',
  'leaving',
];

/** The table's transitions, each as its two phases. */
export const EDGES = Object.values(after).flatMap(({ from, to }) => from.map((phase) => [phase, to]));

export function phaseOn({ metadata }, now) {
  const record = JSON.parse(metadata.annotations?.['node-medic/removal'] ?? '{}');
  const state = record.hookCompletedAt ? 'awaitingDrain' : 'serving';
  return phaseOf(record, { id: '', state, stateName: '' }, true, now);
}

/** Whether these transitions explain a write. One write may take any transition, and then go forward by several more. */
function explains(edges, write) {
  const [from, to] = write.split(' --> ');
  // Any plan looks at the pods afresh, and may find that there are some.
  const goesForward = (start, end) => FORWARD.indexOf(end) > FORWARD.indexOf(start) || end === 'emptying';
  // A node whose remedy has changed asks for a slot again, and may find none.
  const losesSlot = (end) => ['rebooting', 'quarantined'].includes(from) && end === 'marked';
  const reached = new Set(edges.filter(([start]) => start === from).map(([, end]) => end));
  // A release ends the write.
  for (const phase of reached)
    for (const [start, end] of edges)
      if (start === phase && !['unmarked', 'releasing'].includes(phase) && (goesForward(start, end) || losesSlot(end)))
        reached.add(end);
  return reached.has(to);
}

/** No transition: `lifeOf` mends a record that has lost its Standby from the ledger, and the next write stores that. */
const MENDED = 'unmarked --> releasing';

/** Those of the writes, each as `from --> to`, that the transitions do not explain. */
export const unexplained = (writes: string[], edges = EDGES) =>
  writes.filter((write) => write !== MENDED && !explains(edges, write));
