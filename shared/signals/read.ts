import * as z from 'zod/mini';
import { messageOf } from '../basics/errors.js';
import { plain } from '../basics/text.js';
import { MINUTE, wholeSecond } from '../basics/time.js';
import type { Config } from '../config/schema.js';
import { type Locate, parseOrRefuse, refuse } from '../input/problems.js';
import { NODE_HEALTHY, NODE_UNHEALTHY } from '../names/events.js';
import { AWS_SIGNALS } from './aws-signals.js';
import { readCheckerEvent } from './checker.js';
import { type AddressedReport, ignore, type Reader, type Reading } from './reading.js';

/** An event dated further ahead counts from its arrival, or no later one could withdraw it. */
const CLOCK_SKEW = MINUTE;

const envelopeSchema = z.object({
  source: z.string().check(z.minLength(1, 'is empty'), z.maxLength(256, 'is longer than 256 characters')),
  'detail-type': z.string(),
  time: z.nullish(z.iso.datetime({ offset: true, error: 'must be a time such as 2026-01-31T12:00:00Z' })),
  region: z.nullish(z.string()),
  resources: z.nullish(z.array(z.string())),
  detail: z.optional(z.unknown()),
});

/** Anyone can choose a detail type, but EventBridge keeps `aws.` sources for AWS. */
function readerOf(source: string, detailType: string): Reader | undefined {
  if (source.startsWith('aws.'))
    return AWS_SIGNALS.find((signal) => signal.source === source && signal.detailType === detailType)?.read;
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

/** What an EventBridge event means. Throws an InputError if it is malformed. */
export function readEvent(event: unknown, config: Config, now: number, locate: Locate): Reading {
  const {
    source,
    'detail-type': detailType,
    time,
    region,
    resources,
    detail,
  } = parseOrRefuse(envelopeSchema, event, locate);
  const read = readerOf(source, detailType) ?? (() => ignore(`"${detailType}" from ${source} is not a health signal`));
  const { reports, ignored } = read(
    {
      source,
      detailType,
      time: time && Date.parse(time) < now + CLOCK_SKEW ? Date.parse(time) : wholeSecond(now),
      region: region ?? undefined,
      resources: resources ?? [],
      detail: (schema) => parseOrRefuse(schema, decodeDetail(detail, locate), locate, ['detail']),
      refuse: (key, message) => refuse([{ path: ['detail', key], message }], locate),
    },
    config,
  );
  return { reports: reports.map(tidy), ignored: ignored && plain(ignored) };
}
