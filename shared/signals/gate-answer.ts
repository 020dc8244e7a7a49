import * as z from 'zod/mini';
import { plain } from '../basics/text.js';
import { allGateNames } from '../config/policy.js';
import { VALID_LABEL_VALUE } from '../kube/names.js';
import { GATE_ANSWERS, parseGateAnswer } from '../names/gates.js';
import { addressFields, addressOf, words } from './checker.js';
import { ignore, type Reader } from './reading.js';

const detailSchema = z.object({ ...addressFields, gate: z.string(), state: z.string(), message: words });

/** `Node Gate`. */
export const readGateAnswer: Reader = (event, config) => {
  const detail = event.detail(detailSchema);
  const address = addressOf(event, detail);
  const gate = detail.gate.trim();
  if (!gate || !VALID_LABEL_VALUE.test(gate))
    event.refuse('gate', 'must be the name of a gate, such as kafka, without gates.node-medic/');
  const state = parseGateAnswer(detail.state.trim()) ?? event.refuse('state', `must be ${GATE_ANSWERS.join(' or ')}`);
  const configured = allGateNames(config);
  if (!configured.includes(gate))
    return ignore(`the configuration has no gate ${gate}; its gates are: ${configured.join(', ') || 'none'}`);
  const message = plain(String(detail.message ?? ''), 300) || undefined;
  const source = plain(event.source, 300);
  return {
    reports: [],
    ignored: null,
    answer: { ...address, signal: 'gate', source, time: event.time, gate, state, message },
  };
};
