import { type EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { chunks } from '../basics/collections.js';
import { type NodeHistoryEvent, type OutcomeEvent, WAKE } from '../names/events.js';
import { busName, PRODUCT } from '../names/keys.js';

const ENTRIES_PER_CALL = 10;
const ATTEMPTS = 3;
const WORTH_RESENDING = ['InternalFailure', 'ThrottlingException'];

/** The stack's own event bus. */
export class Bus {
  constructor(
    private readonly eventBridge: Pick<EventBridgeClient, 'send'>,
    private readonly cluster: string,
  ) {}

  /** `nodes` have a Spot warning, and are served first. */
  wake(target: 'reaper' | 'pools' | 'installer', nodes: readonly string[] = []): Promise<void> {
    return this.put([{ 'detail-type': WAKE, detail: { target, ...(nodes.length > 0 && { nodes }) } }]);
  }

  async publish(events: readonly Omit<OutcomeEvent | NodeHistoryEvent, 'source'>[]): Promise<void> {
    await Promise.all(chunks(events, ENTRIES_PER_CALL).map((batch) => this.put(batch)));
  }

  private async put(events: readonly { 'detail-type': string; detail: object }[], attempt = 1): Promise<void> {
    const Entries = events.map((event) => ({
      EventBusName: busName(this.cluster),
      Source: PRODUCT,
      DetailType: event['detail-type'],
      Detail: JSON.stringify(event.detail),
    }));
    // Failed entries come with HTTP 200.
    const { Entries: results = [] } = await this.eventBridge.send(new PutEventsCommand({ Entries }));
    const hopeless = results.find(
      ({ ErrorCode }) => ErrorCode && (attempt === ATTEMPTS || !WORTH_RESENDING.includes(ErrorCode)),
    );
    if (hopeless) throw new Error(`EventBridge refused an event: ${hopeless.ErrorCode}: ${hopeless.ErrorMessage}`);
    const failed = events.filter((_, index) => results[index]?.ErrorCode);
    if (failed.length > 0) await this.put(failed, attempt + 1);
  }
}
