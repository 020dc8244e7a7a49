import middy from '@middy/core';
import sqsPartialBatchFailure from '@middy/sqs-partial-batch-failure';
import type { Context, SQSEvent, SQSRecord } from 'aws-lambda';
import pMap from 'p-map';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { formatBytes, MAX_BYTES } from '../../shared/input/limits.js';
import { bestEffort } from '../../shared/run/runtime.js';
import { parseMessage, readEvent } from '../../shared/signals/read.js';
import type { Reading } from '../../shared/signals/reading.js';
import { type IntakeRuntime, recordReport } from './apply.js';
import { NodeFinder } from './node-finder.js';

function readRecord({ config, clock }: IntakeRuntime, { body, messageId }: SQSRecord): Reading {
  if (Buffer.byteLength(body) > MAX_BYTES.event)
    throw new InputError(`the event is larger than ${formatBytes(MAX_BYTES.event)}`);
  const locate = (): string => `message ${messageId}`;
  return readEvent(parseMessage(body, locate), config, clock.now(), locate);
}

export function intakeHandler(runtime: IntakeRuntime): (event: SQSEvent, context: Context) => Promise<unknown> {
  const { log, bus, kube } = runtime;
  const finder = new NodeFinder(kube);

  async function handleBatch({ Records }: SQSEvent): Promise<PromiseSettledResult<void>[]> {
    const findNode = finder.forOneBatch();
    let wake = false;
    const handleRecord = async (record: SQSRecord): Promise<void> => {
      const { reports, ignored } = readRecord(runtime, record);
      if (ignored) log.info('Event ignored', { messageId: record.messageId, ignored });
      for (const report of reports) wake = (await recordReport(runtime, findNode, report)) || wake;
    };
    // One at a time, so that reports about one node do not race each other.
    const results = await pMap(Records, (record) => Promise.allSettled([handleRecord(record)]), { concurrency: 1 });
    if (wake) await bestEffort(log, 'wake the reaper', bus.wake('reaper'));
    return results.flat();
  }

  const logger = (error: unknown, record: SQSRecord): void =>
    log.error('Message failed', { messageId: record.messageId, error: messageOf(error) });
  return middy<SQSEvent>({ timeoutEarlyInMillis: 0 }).use(sqsPartialBatchFailure({ logger })).handler(handleBatch);
}
