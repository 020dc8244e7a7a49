import { createHash } from 'node:crypto';
import { timestamp } from '../basics/time.js';
import { PRODUCT } from '../names/keys.js';
import type { KubeClient } from './client.js';
import { unlessStatus } from './errors.js';

export interface EventText {
  about: { kind: 'Node' | 'Pod'; name: string; uid: string; namespace?: string };
  reason: string;
  message: string;
  warning: boolean;
  /** Tells apart two occasions with the same words. Without it they are one Event while the cluster keeps it. */
  occasion?: string;
}

/** Gives false if the same Event is already there. */
export async function postEvent(kube: KubeClient, text: EventText, now: number): Promise<boolean> {
  const { about, reason, message } = text;
  const digest = createHash('sha256').update([about.uid, reason, message, text.occasion].join('\n')).digest('hex');
  // Events about nodes live in "default", where kubectl describe looks for them.
  const namespace = about.namespace ?? 'default';
  const event = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `${PRODUCT}.${digest.slice(0, 24)}`, namespace },
    involvedObject: { apiVersion: 'v1', ...about },
    type: text.warning ? 'Warning' : 'Normal',
    reason,
    message,
    source: { component: PRODUCT },
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
    count: 1,
  };
  return (await unlessStatus(kube.create(`/api/v1/namespaces/${namespace}/events`, event), 409)) !== undefined;
}
