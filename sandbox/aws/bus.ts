import { CLUSTER } from '../loopback.js';
import { AwsError } from './error.js';

/** EventBridge. */
export class BusModel {
  published = [];
  /** Called with each event that is put on a bus. */
  onEvent = (_event) => {};

  PutEvents({ Entries }) {
    if (Entries.length > 10) throw new AwsError('ValidationException', 'At most 10 entries');
    const results = Entries.map(({ Source, DetailType, Detail, EventBusName }) => {
      if (Source.startsWith('aws.'))
        return { ErrorCode: 'NotAuthorizedForSourceException', ErrorMessage: 'Not authorized for the source.' };
      const event = { source: Source, 'detail-type': DetailType, detail: JSON.parse(Detail) };
      // An event for a bus that does not exist is dropped without a word.
      if (EventBusName === `node-medic-${CLUSTER}`) {
        this.published.push(event);
        this.onEvent(event);
      }
      return { EventId: '1' };
    });
    return { FailedEntryCount: results.filter(({ ErrorCode }) => ErrorCode).length, Entries: results };
  }
}
