import { createHash } from 'node:crypto';
import { isIP } from 'node:net';
import * as z from 'zod/mini';
import { isObject, lookUp } from '../basics/collections.js';
import { InputError } from '../basics/errors.js';
import { fitsPattern, nameSome, plain } from '../basics/text.js';
import type { Config } from '../config/schema.js';
import { type Locate, parseOrRefuse, refusal, tryParse } from '../input/problems.js';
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

const messageSchema = z.object({ alerts: z.array(z.unknown()) });

type Alert = z.infer<typeof alertSchema>;

export const ALERTMANAGER_CURE =
  'Alertmanager sends prose by default, and cuts a message at 256 KB. Give its receiver the message template, and its route the group_by, from docs/examples/alertmanager.yml.';

/** One rule can fire several times for a node, say for each disk, and each of those alerts ends by itself. */
function sourceOf(name: string, { labels, fingerprint }: Alert): string {
  const identity = JSON.stringify([fingerprint, Object.entries(labels).sort()]);
  return `prometheus/${plain(name, 200)}/${createHash('sha256').update(identity).digest('hex').slice(0, 8)}`;
}

/** A firing alert is dated by its start. So a repeat changes nothing, and a late copy loses to the alert's end. */
function timeOfAlert({ status, startsAt, endsAt }: Alert, now: number): number {
  const start = eventTime(startsAt, now);
  return status === 'firing' ? start : Math.max(start, eventTime(endsAt, now));
}

/** The label `instance` looks like `10.0.1.7:9100` or `[2600:1f18::7]:9100`. */
const withoutPort = (target: string): string =>
  isIP(target) ? target : target.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');

/** The report, or why there is none. */
function readAlert(alert: Alert, { health }: Config, now: number): AddressedReport | string {
  const name = alert.labels.alertname ?? '';
  const rules = health.alerts.filter((rule) => name && fitsPattern(rule.name, name));
  const rule = rules.find(({ nodeLabel }) => lookUp(alert.labels, nodeLabel));
  if (rules.length === 0) return `no rule in health.alerts names the alert "${name}"`;
  if (!rule) return `the alert ${name} has no label ${rules[0]?.nodeLabel} to name its node`;

  const value = withoutPort(lookUp(alert.labels, rule.nodeLabel) ?? '');
  const instanceId = instanceIdIn(value);
  if (!instanceId && !isNodeName(value) && !isIP(value))
    return `the label ${rule.nodeLabel} of the alert ${name} is neither a node's name nor an instance id, nor an address`;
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
  const parsed = alerts.map((alert, index) => tryParse(alertSchema, alert, ['alerts', index]));
  const problems = parsed.flatMap((each) => ('problems' in each ? each.problems : []));
  const results = parsed.flatMap((each) => ('data' in each ? readAlert(each.data, config, now) : []));
  const reasons = alerts.length > 0 ? results.filter((result) => typeof result === 'string') : ['it holds no alert'];
  return {
    reports: results.filter((result) => typeof result !== 'string'),
    ignored: nameSome([...new Set(reasons)]) || null,
    malformed: problems.length > 0 ? refusal(problems, locate) : undefined,
  };
}
