import * as z from 'zod/mini';
import { NODE_HEALTHY } from '../names/events.js';
import { MODES, parseMode } from '../names/modes.js';
import { parseRemedy, REMEDIES } from '../names/remedies.js';
import { type Address, type Envelope, instanceIdIn, isNodeName, type Reader, reported } from './reading.js';

const text = z.nullish(z.string());
export const words = z.nullish(z.union([z.string(), z.number()], 'must be text'));
export const addressFields = { node: text, instanceId: text };
const detailSchema = z.object({
  ...addressFields,
  reason: words,
  message: words,
  mode: text,
  remedy: text,
});

/** The machine that a user's own event is about. */
export function addressOf(event: Envelope, detail: { node?: string | null; instanceId?: string | null }): Address {
  const node = detail.node?.trim() || undefined;
  const instanceId = instanceIdIn(detail.instanceId);
  if (detail.instanceId && !instanceId)
    event.refuse('instanceId', 'must be an EC2 instance id, such as i-0123456789abcdef0');
  if (node && !isNodeName(node)) event.refuse('node', 'must be the name of a Kubernetes node');
  if (!node && !instanceId) event.refuse('instanceId', 'is missing; detail needs node or instanceId');
  return { instanceId, node };
}

/** `Node Unhealthy` and `Node Healthy`. */
export const readCheckerEvent: Reader = (event) => {
  const detail = event.detail(detailSchema);
  const address = addressOf(event, detail);
  const mode = parseMode(detail.mode?.trim());
  const remedy = parseRemedy(detail.remedy?.trim());
  if (detail.mode && !mode) event.refuse('mode', `must be one of ${MODES.join(', ')}`);
  if (detail.remedy && !remedy) event.refuse('remedy', `must be one of ${REMEDIES.join(', ')}`);
  const healthy = event.detailType === NODE_HEALTHY;
  return reported({
    ...address,
    source: event.source,
    signal: 'checker',
    time: event.time,
    healthy,
    reason: String(detail.reason ?? '') || (healthy ? 'Healthy' : 'Unhealthy'),
    message: detail.message?.toString(),
    mode,
    remedy,
  });
};
