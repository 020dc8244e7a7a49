import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import { isObject, lookUp } from '../basics/collections.js';
import { InputError } from '../basics/errors.js';
import { fitsPattern, nameSome, plain } from '../basics/text.js';
import type { Config } from '../config/schema.js';
import { type Locate, parseOrRefuse } from '../input/problems.js';
import { type AddressedReport, eventTime, instanceIdIn, isNodeName, isoTime, type Reading } from './reading.js';

const texts = z.record(z.string(), z.string());

const alertSchema = z.object({
  status: z.enum(['firing', 'resolved'], 'must be firing or resolved'),
  labels: texts,
  annotations: z.nullish(texts),
  startsAt: z.nullish(isoTime),
  endsAt: z.nullish(isoTime),
  fingerprint: z.nullish(z.string()),
});

const messageSchema = z.object({ alerts: z.array(alertSchema) });

type Alert = z.infer<typeof alertSchema>;

export const ALERTMANAGER_CURE =
  'Alertmanager sends prose by default, and cuts a message at 256 KB. Give its receiver the message template, and its route the group_by, from docs/examples/alertmanager.yml.';

/** One rule can fire several times for a node, say for each disk, and each of those alerts ends by itself. */
function sourceOf(name: string, { labels, fingerprint }: Alert): string {
  const identity = JSON.stringify([fingerprint, Object.entries(labels).sort()]);
  return `prometheus/${plain(name, 200)}/${createHash('sha256').update(identity).digest('hex').slice(0, 8)}`;
}

/** Dating an alert by its start makes a repeat no news, and a copy that arrives after the alert's end too old. */
function timeOfAlert({ status, startsAt, endsAt }: Alert, now: number): number {
  const start = eventTime(startsAt, now);
  return status === 'firing' ? start : Math.max(start, eventTime(endsAt, now));
}

/** The report, or why there is none. */
function readAlert(alert: Alert, { health }: Config, now: number): AddressedReport | string {
  const name = alert.labels.alertname ?? '';
  const rules = health.alerts.filter((rule) => name && fitsPattern(rule.name, name));
  const rule = rules.find(({ nodeLabel }) => lookUp(alert.labels, nodeLabel));
  if (rules.length === 0) return `no rule in health.alerts names the alert "${name}"`;
  if (!rule) return `the alert ${name} has no label ${rules[0]?.nodeLabel} to name its node`;

  // The label `instance` ends with a port.
  const value = lookUp(alert.labels, rule.nodeLabel)?.replace(/:\d+$/, '') ?? '';
  const instanceId = instanceIdIn(value);
  if (!instanceId && !isNodeName(value))
    return `the label ${rule.nodeLabel} of the alert ${name} is neither a node's name nor an instance id`;
  return {
    ...(instanceId ? { instanceId } : { node: value }),
    source: sourceOf(name, alert),
    signal: 'alert',
    time: timeOfAlert(alert, now),
    healthy: alert.status === 'resolved',
    reason: name,
    message: alert.annotations?.summary || alert.annotations?.description,
    mode: rule.mode,
    remedy: rule.remedy,
  };
}

/** What a message from Alertmanager means. Its own status says only that some alert fires, so it is not read. */
export function readAlerts(message: unknown, config: Config, now: number, locate: Locate): Reading {
  if (!isObject(message) || !message.alerts)
    throw new InputError(`${locate([])}: the message has no list of alerts. ${ALERTMANAGER_CURE}`);
  const { alerts } = parseOrRefuse(messageSchema, message, locate);
  const results = alerts.map((alert) => readAlert(alert, config, now));
  const reasons = alerts.length > 0 ? results.filter((result) => typeof result === 'string') : ['it holds no alert'];
  return {
    reports: results.filter((result) => typeof result !== 'string'),
    ignored: nameSome([...new Set(reasons)]) || null,
  };
}
