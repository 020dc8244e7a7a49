import * as z from 'zod';
import { GATE_POINTS } from '../names/gates.js';
import { duration, labelSelector, labelValue, namedList } from './fields.js';

const gate = z.strictObject({
  name: labelValue.min(1, 'is empty').describe('The end of the label gates.node-medic/NAME.'),
  at: z.enum(GATE_POINTS).describe('Where in a removal the gate is asked.'),
  podSelector: labelSelector.optional().describe('Ask only for nodes that run such a pod.'),
  timeout: duration.prefault('1h').describe('How long the owner has to answer.'),
  onTimeout: z.enum(['hold', 'continue']).default('hold').describe('What happens with no answer.'),
});

export type Gate = z.output<typeof gate>;

export const gates = namedList(gate, 20)
  .unwrap()
  .describe('Points at which a removal waits until a team lets it go on.');
