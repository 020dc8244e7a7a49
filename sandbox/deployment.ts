import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { MINUTE, SECOND, timestamp } from '../shared/basics/time.js';
import { type ClusterFunction, deployedFunctions } from '../shared/install/access.js';
import { QUEUE } from '../shared/names/functions.js';
import type { BusEvent } from './aws/bus.js';
import type { Clockwork } from './clockwork.js';

// As infra/intake.ts sets up the queue.
const VISIBILITY_TIMEOUT = QUEUE.visibilitySeconds * SECOND;
const BATCH_SIZE = 10;
const MOST_POLLERS = 4;

export const sqsBatch = (bodies: (object | string)[]): SQSEvent => ({
  Records: bodies.map((body, index) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    return { messageId: `message-${index}`, body: text } as SQSRecord;
  }),
});

export const failedOf = (records: SQSRecord[], { batchItemFailures }: SQSBatchResponse): SQSRecord[] =>
  records.filter(({ messageId }) => batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId));

type Invoke = (name: ClusterFunction, event: object) => Promise<unknown>;

/** What the stack puts around the functions: the schedule, the bus's rules and intake's queue. Runs overlap freely. */
export class Deployment {
  deadLetters: string[] = [];
  /** Called for each run that throws or is killed. */
  onFailure = (_name: ClusterFunction, _error: unknown): unknown => undefined;
  private readonly queue: SQSRecord[] = [];
  private readonly receives = new Map<SQSRecord, number>();
  private sent = 0;
  private pollers = 0;
  private isScheduled = true;

  constructor(
    private readonly world: Clockwork,
    private readonly invoke: Invoke,
  ) {
    world.bus.rules.push((event) => this.route(event));
  }

  /** Sweeps now and then every minute, for as long as the clock moves. */
  startSchedule(): this {
    if (!this.isScheduled) return this;
    for (const name of ['pools', 'reaper'] as const) void this.run(name, { 'detail-type': 'Scheduled Event' });
    this.world.after(MINUTE, () => this.startSchedule());
    return this;
  }

  /** Puts events on intake's queue, as the rules for AWS's and checkers' events do. */
  send(...events: (object | string)[]): void {
    for (const record of sqsBatch(events).Records) this.queue.push({ ...record, messageId: `message-${++this.sent}` });
    this.startPollers();
  }

  stopSchedule(): void {
    this.isScheduled = false;
  }

  private route(event: BusEvent): void {
    const delivered = { ...event, time: timestamp(this.world.clock.now()) };
    if (event.source !== 'node-medic') this.send(delivered);
    else if (event['detail-type'] === 'Wake') void this.run(event.detail.target as ClusterFunction, delivered);
  }

  /** Gives undefined for a run that failed. */
  private async run(name: ClusterFunction, event: object): Promise<unknown> {
    if (!deployedFunctions(this.world.config).includes(name)) return undefined;
    return this.invoke(name, event).catch((error: unknown) => void this.onFailure(name, error));
  }

  private startPollers(): void {
    while (this.pollers < MOST_POLLERS && this.queue.length > 0) void this.poll();
  }

  private async poll(): Promise<void> {
    this.pollers++;
    const Records = this.queue.splice(0, BATCH_SIZE);
    const visibleAt = this.world.clock.now() + VISIBILITY_TIMEOUT;
    const response = (await this.run('intake', { Records })) as SQSBatchResponse | undefined;
    for (const record of response ? failedOf(Records, response) : Records)
      this.world.after(visibleAt - this.world.clock.now(), () => this.redeliver(record));
    this.pollers--;
    this.startPollers();
  }

  private redeliver(record: SQSRecord): void {
    const receives = (this.receives.get(record) ?? 0) + 1;
    this.receives.set(record, receives);
    if (receives === QUEUE.maxReceiveCount) this.deadLetters.push(record.body);
    else this.queue.push(record);
    this.startPollers();
  }
}
