import { timestamp, wholeSecond } from '../../shared/basics/time.js';
import type { NodeView } from '../../shared/kube/node.js';
import { removalEdit } from '../../shared/lifecycle/edit.js';
import { isClosed, withGates } from '../../shared/lifecycle/gates.js';
import { type AskedGate, removalAnnotation } from '../../shared/lifecycle/record.js';
import { gateLabel } from '../../shared/names/gates.js';
import type { AddressedAnswer } from '../../shared/signals/reading.js';
import { peek } from '../../shared/state/stored.js';
import type { EventPlan } from './event-plan.js';

function whyIgnored({ time, state }: AddressedAnswer, gate: AskedGate): string | undefined {
  const { name, askedAt, answer: last } = gate;
  if (!isClosed(gate)) return `the node has already passed gate ${name}`;
  // An event's time is cut to the second.
  if (time < wholeSecond(askedAt))
    return `the answer is older than the question, which was asked at ${timestamp(askedAt)}`;
  const isNewer = !last || time > last.time || (time === last.time && state === 'failed' && last.state === 'open');
  return isNewer ? undefined : 'the node already has this answer or a later one';
}

/** The label and the stored answer travel in one patch, so a repeated event cannot undo a person's later label. */
export function planAnswer(answer: AddressedAnswer, node: NodeView): EventPlan {
  const { gate: name, time, state, message } = answer;
  const record = peek(removalAnnotation, node);
  const asked = record?.gates?.find((gate) => gate.name === name);
  if (!record?.gates || !asked) return { ignored: `gate ${name} has not been asked about this node` };
  const ignored = whyIgnored(answer, asked);
  if (ignored) return { ignored };

  const gates = record.gates.map((gate) => (gate === asked ? { ...gate, answer: { time, state, message } } : gate));
  const edit = removalEdit(node, record, withGates(record, gates));
  return { edit: { ...edit, labels: { ...edit.labels, [gateLabel(name)]: state } }, wakesReaper: true };
}
