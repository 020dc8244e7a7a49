import type { PutEventsRequest, PutEventsResponse, PutEventsResultEntry } from '@aws-sdk/client-eventbridge';
import { CLUSTER } from '../loopback.js';
import { AwsError } from './error.js';

export interface BusEvent {
  source: string;
  'detail-type': string;
  detail: Record<string, unknown>;
}

/** EventBridge. */
export class BusModel {
  published: BusEvent[] = [];
  /** Called with each event that is put on a bus. */
  onEvent = (_event: BusEvent): unknown => undefined;
  /** The stack's rules, which get every event too. */
  rules: ((event: BusEvent) => void)[] = [];

  PutEvents({ Entries = [] }: PutEventsRequest): PutEventsResponse {
    if (Entries.length > 10) throw new AwsError('ValidationException', 'At most 10 entries');
    const results = Entries.map(({ Source = '', DetailType = '', Detail = '', EventBusName }): PutEventsResultEntry => {
      if (Source.startsWith('aws.'))
        return { ErrorCode: 'NotAuthorizedForSourceException', ErrorMessage: 'Not authorized for the source.' };
      const event = { source: Source, 'detail-type': DetailType, detail: JSON.parse(Detail) };
      // An event for a bus that does not exist is dropped without a word.
      if (EventBusName === `node-medic-${CLUSTER}`) {
        this.published.push(event);
        for (const listener of [this.onEvent, ...this.rules]) listener(event);
      }
      return { EventId: '1' };
    });
    return { FailedEntryCount: results.filter(({ ErrorCode }) => ErrorCode).length, Entries: results };
  }
}
