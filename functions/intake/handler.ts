import middy from '@middy/core';
import sqsPartialBatchFailure from '@middy/sqs-partial-batch-failure';
import type { Context, SQSEvent, SQSRecord } from 'aws-lambda';
import pMap from 'p-map';
import { groupBy } from '../../shared/basics/collections.js';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { SECOND } from '../../shared/basics/time.js';
import { formatBytes, MAX_BYTES } from '../../shared/input/limits.js';
import { patiently } from '../../shared/run/patience.js';
import { bestEffort } from '../../shared/run/runtime.js';
import { parseMessage, readEvent } from '../../shared/signals/read.js';
import type { Addressed, Reading } from '../../shared/signals/reading.js';
import { isUrgent } from '../../shared/state/reports.js';
import { type IntakeRuntime, recordEvent, type WakeRequest } from './apply.js';
import { type FindNode, NodeFinder } from './node-finder.js';

const MACHINES_AT_ONCE = 10;
/** Retries end this long before the function's timeout. The queue then delivers the message again. */
const LAST_TRY_MARGIN = 3 * SECOND;

interface Received {
  record: SQSRecord;
  report: Addressed;
}

const goesFirst = ({ report }: Received): boolean => report.signal !== 'gate' && isUrgent(report);

function readRecord({ config, clock }: IntakeRuntime, { body, messageId, attributes }: SQSRecord): Reading {
  if (Buffer.byteLength(body) > MAX_BYTES.event)
    throw new InputError(`the event is larger than ${formatBytes(MAX_BYTES.event)}`);
  const locate = (): string => `message ${messageId}`;
  // A retry must not make an event with no time of its own newer than its withdrawal.
  const arrivedAt = Number(attributes?.SentTimestamp ?? clock.now());
  return readEvent(parseMessage(body, locate), config, arrivedAt, locate);
}

/** One delivery from the queue. A report that fails holds up no other, and fails only its own message. */
class Batch {
  private readonly failures = new Map<SQSRecord, unknown>();

  constructor(
    private readonly runtime: IntakeRuntime,
    private readonly findNode: FindNode,
    private readonly retriesEnd: number,
  ) {}

  async handle(records: SQSRecord[]): Promise<PromiseSettledResult<void>[]> {
    const received = records.flatMap((record) => this.read(record));
    await this.recordAndWake(received.filter(goesFirst));
    await this.recordAndWake(received.filter((each) => !goesFirst(each)));
    return records.map((record) =>
      this.failures.has(record)
        ? { status: 'rejected', reason: this.failures.get(record) }
        : { status: 'fulfilled', value: undefined },
    );
  }

  private read(record: SQSRecord): Received[] {
    try {
      const { reports, answer, ignored, malformed } = readRecord(this.runtime, record);
      if (malformed) this.failures.set(record, malformed);
      if (ignored) this.runtime.log.info('Event ignored', { messageId: record.messageId, ignored });
      return (answer ? [answer] : reports).map((report) => ({ record, report }));
    } catch (error) {
      this.failures.set(record, error);
      return [];
    }
  }

  private async recordAndWake(received: Received[]): Promise<void> {
    const { log, bus } = this.runtime;
    const byMachine = groupBy(received, ({ report }) => report.instanceId ?? report.node);
    // Reports about one machine go in turn, so that they do not race each other.
    const inTurn = (reports: Received[]) => pMap(reports, (each) => this.record(each), { concurrency: 1 });
    const results = await pMap(byMachine.values(), inTurn, { concurrency: MACHINES_AT_ONCE });
    const requests = results.flat().filter((each) => each !== undefined);
    const spotNodes = new Set(requests.flatMap(({ spotNode }) => spotNode ?? []));
    if (requests.length > 0) await bestEffort(log, 'wake the reaper', bus.wake('reaper', [...spotNodes]));
  }

  private async record({ record, report }: Received): Promise<WakeRequest | undefined> {
    const { runtime, findNode, retriesEnd } = this;
    try {
      return await patiently(runtime.clock, retriesEnd, () => recordEvent(runtime, findNode, report));
    } catch (error) {
      this.failures.set(record, error);
      return undefined;
    }
  }
}

export function intakeHandler(runtime: IntakeRuntime): (event: SQSEvent, context: Context) => Promise<unknown> {
  const { log, kube, clock } = runtime;
  const finder = new NodeFinder(kube, clock);
  const handleBatch = ({ Records }: SQSEvent, context: Context): Promise<PromiseSettledResult<void>[]> => {
    const retriesEnd = clock.now() + context.getRemainingTimeInMillis() - LAST_TRY_MARGIN;
    return new Batch(runtime, finder.forOneBatch(), retriesEnd).handle(Records);
  };
  const logger = (error: unknown, record: SQSRecord): void =>
    log.error('Message failed', { messageId: record.messageId, error: messageOf(error) });
  return middy<SQSEvent>({ timeoutEarlyInMillis: 0 }).use(sqsPartialBatchFailure({ logger })).handler(handleBatch);
}
