import * as z from 'zod/mini';
import { isObject } from '../basics/collections.js';
import { InputError, messageOf } from '../basics/errors.js';
import { plain } from '../basics/text.js';
import type { Config } from '../config/schema.js';
import { type Locate, parseOrRefuse, refuse } from '../input/problems.js';
import { NODE_GATE, NODE_HEALTHY, NODE_UNHEALTHY } from '../names/events.js';
import { ALERTMANAGER_CURE, readAlerts } from './alerts.js';
import { AWS_SIGNALS } from './aws-signals.js';
import { readCheckerEvent } from './checker.js';
import { readGateAnswer } from './gate-answer.js';
import { type AddressedReport, eventTime, ignore, isoTime, type Reader, type Reading } from './reading.js';

const envelopeSchema = z.object({
  source: z.string().check(z.minLength(1, 'is empty'), z.maxLength(256, 'is longer than 256 characters')),
  'detail-type': z.string(),
  time: z.nullish(isoTime),
  region: z.nullish(z.string()),
  resources: z.nullish(z.array(z.string())),
  detail: z.optional(z.unknown()),
});

/** Anyone can choose a detail type, but EventBridge keeps `aws.` sources for AWS. */
function readerOf(source: string, detailType: string): Reader | undefined {
  if (source.startsWith('aws.'))
    return AWS_SIGNALS.find((signal) => signal.source === source && signal.detailType === detailType)?.read;
  if (detailType === NODE_GATE) return readGateAnswer;
  return detailType === NODE_UNHEALTHY || detailType === NODE_HEALTHY ? readCheckerEvent : undefined;
}

/** Some senders encode `detail` twice. */
function decodeDetail(detail: unknown, locate: Locate): unknown {
  try {
    return typeof detail === 'string' ? JSON.parse(detail) : detail;
  } catch (error) {
    return refuse([{ path: ['detail'], message: `is text that is not JSON: ${messageOf(error)}` }], locate);
  }
}

const tidy = (report: AddressedReport): AddressedReport => ({
  ...report,
  source: plain(report.source, 300),
  reason: plain(report.reason, 100),
  message: report.message && plain(report.message, 300),
});

function readBusEvent(event: unknown, config: Config, now: number, locate: Locate): Reading {
  const {
    source,
    'detail-type': detailType,
    time,
    region,
    resources,
    detail,
  } = parseOrRefuse(envelopeSchema, event, locate);
  const read = readerOf(source, detailType) ?? (() => ignore(`"${detailType}" from ${source} is not a health signal`));
  return read(
    {
      source,
      detailType,
      time: eventTime(time, now),
      region: region ?? undefined,
      resources: resources ?? [],
      detail: (schema) => parseOrRefuse(schema, decodeDetail(detail, locate), locate, ['detail']),
      refuse: (key, message) => refuse([{ path: ['detail', key], message }], locate),
    },
    config,
  );
}

/** EventBridge sends only JSON, so other text is most likely Alertmanager's. */
export function parseMessage(text: string, locate: Locate): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InputError(`${locate([])}: the message is not JSON. ${ALERTMANAGER_CURE}`);
  }
}

function readByShape(event: unknown, config: Config, now: number, locate: Locate): Reading {
  const fields = isObject(event) ? event : {};
  // What came through the topic can only be alerts, whatever it looks like.
  if (fields.Type === 'Notification') {
    const inMessage = (): string => locate(['Message']);
    return readAlerts(parseMessage(String(fields.Message), inMessage), config, now, inMessage);
  }
  const mayBeProse = config.health.alerts.length > 0 && !('source' in fields || 'detail-type' in fields);
  return 'alerts' in fields || mayBeProse
    ? readAlerts(event, config, now, locate)
    : readBusEvent(event, config, now, locate);
}

/** What an EventBridge event or Alertmanager's JSON, bare or from SNS, means. Throws an InputError if it is malformed. */
export function readEvent(event: unknown, config: Config, now: number, locate: Locate): Reading {
  const { reports, answer, ignored, malformed } = readByShape(event, config, now, locate);
  return { reports: reports.map(tidy), answer, ignored: ignored && plain(ignored), malformed };
}
