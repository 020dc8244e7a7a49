// A gate holds a removal at one point until its owner opens it.
import { byText } from '../../../shared/basics/text.js';
import { formatDuration } from '../../../shared/basics/time.js';
import type { Gate } from '../../../shared/config/gates.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { selects } from '../../../shared/kube/selectors.js';
import { isClosed, withGates, withoutClosedGates, withSelectedGates } from '../../../shared/lifecycle/gates.js';
import type { AskedGate, RemovalRecord } from '../../../shared/lifecycle/record.js';
import { suggest } from '../../../shared/names/commands.js';
import type { GateAnswer, GatePoint } from '../../../shared/names/gates.js';
import { gateLabel, parseGateAnswer } from '../../../shared/names/gates.js';
import type { NodeFacts } from '../model/context.js';
import type { NodePlan } from '../model/node-plan.js';
import type { NodeState, OwnNode } from '../model/node-state.js';
import type { Decision, NodeReason } from '../model/reasons.js';
import { decide, traitsOf } from '../model/reasons.js';
import { askedMode, isForcedByPerson } from '../signals/asked.js';

const WHAT_WAITS: Record<GatePoint, string> = {
  beforeEmptying: 'before the node is emptied',
  beforeRemedy: 'before the remedy',
  afterReboot: 'before the rebooted node takes pods again',
};

/** The record after a look at the gates of one point, and the plan if one of them holds the node. */
export interface GateCheck {
  record: RemovalRecord;
  hold?: NodePlan;
}

const labelOf = ({ node }: NodeState, { name }: { name: string }): string | undefined => node.labels[gateLabel(name)];

/** The label answers only a question that the node already carries. Before that, it may be left from anything. */
function answerTo(state: NodeState, gate: AskedGate): GateAnswer | undefined {
  const wasAsked = state.stored.gates?.some(({ name, askedAt }) => name === gate.name && askedAt === gate.askedAt);
  return wasAsked ? parseGateAnswer(labelOf(state, gate)) : undefined;
}

export const failedGateAt = (state: NodeState, point: GatePoint): AskedGate | undefined =>
  state.stored.gates?.find((gate) => gate.at === point && isClosed(gate) && answerTo(state, gate) === 'failed');

export const describeFailedGate = ({ name, answer }: AskedGate): string =>
  `gate ${name} has failed${answer?.message ? ` (${answer.message})` : ''}`;

/** A gate after the emptying cannot see the pods that it selects, so they are noted while they are there. */
export function notingSelectedGates(
  { policy }: OwnNode,
  record: RemovalRecord,
  pods: readonly PodView[],
): RemovalRecord {
  const running = pods.filter(({ finished }) => !finished);
  const selected = policy.gates.filter(
    ({ podSelector }) => podSelector && running.some(({ labels }) => selects(podSelector, labels)),
  );
  // At `beforeEmptying` only the pods of this moment count.
  const earlier = record.selectedGates?.filter((name) =>
    policy.gates.some((gate) => gate.name === name && gate.at !== 'beforeEmptying'),
  );
  return withSelectedGates(record, [...(earlier ?? []), ...selected.map(({ name }) => name)]);
}

function decisionAt({ state, now }: NodeFacts, gate: Gate, asked: AskedGate): Decision {
  const { name, at, timeout } = gate;
  const open = suggest(
    'To open it',
    'kubectl',
    'label',
    'node',
    state.node.name,
    `${gateLabel(name)}=open`,
    '--overwrite',
  );
  const say = (reason: NodeReason, message: string): Decision => ({ ...decide(reason, message, open), gate: name });
  if (answerTo(state, asked) === 'failed')
    return say('GateFailed', `The removal is held: ${describeFailedGate(asked)}.`);

  const label = asked.announced ? (labelOf(state, gate) ?? 'waiting') : 'waiting';
  const misspelt = label === 'waiting' ? '' : ` Its label says "${label}", but the only answers are open and failed.`;
  return now - asked.askedAt >= timeout
    ? say('GateTimeout', `Gate ${name} has had no answer within its timeout (${formatDuration(timeout)}).${misspelt}`)
    : say('AwaitingGate', `Waiting for gate ${name} ${WHAT_WAITS[at]}.${misspelt}`);
}

/** Asks all the gates of one point together. Once a gate is passed, it stays passed. */
export function checkGates(facts: NodeFacts, known: RemovalRecord, point: GatePoint): GateCheck {
  const { state, config, now } = facts;
  // During a reboot the record keeps the mode that emptied the node, so the marks are read afresh.
  const skipsGates = state.urgent || known.idle || isForcedByPerson(state, askedMode(state, config.health, now));
  const closed: { gate: Gate; asked: AskedGate }[] = [];
  let record = withoutClosedGates(known, point);
  for (const gate of skipsGates ? [] : state.policy.gates.filter(({ at }) => at === point)) {
    const earlier = known.gates?.find(({ name, at }) => name === gate.name && at === point);
    const applies = earlier ? isClosed(earlier) : !gate.podSelector || known.selectedGates?.includes(gate.name);
    if (!applies) continue;
    const asked = earlier ?? { name: gate.name, at: point, askedAt: now };
    const answer = answerTo(state, asked);
    const isPassed =
      answer === 'open' || (!answer && gate.onTimeout === 'continue' && now - asked.askedAt >= gate.timeout);
    const others = record.gates?.filter(({ name }) => name !== gate.name) ?? [];
    const gates = [...others, isPassed ? { ...asked, passedAt: now } : asked];
    record = withGates(
      record,
      gates.sort((a, b) => byText(a.name, b.name)),
    );
    if (!isPassed) closed.push({ gate, asked });
  }

  const decisions = closed.map(({ gate, asked }) => decisionAt(facts, gate, asked));
  const decision = decisions.find((each) => traitsOf(each).concern === 'overdue') ?? decisions[0];
  if (!decision) return { record };
  const questions = decisions.filter((_, index) => !closed[index]?.asked.announced);
  const dueAt = Math.min(...closed.map(({ gate, asked }) => asked.askedAt + gate.timeout).filter((at) => at > now));
  const step = questions.length > 0 ? ({ kind: 'askGates', questions } as const) : undefined;
  return { record, hold: { state, next: record, decision, step, dueAt } };
}
