import { type Clock, HOUR, MINUTE } from '../../shared/basics/time.js';
import type { Api } from './api.js';
import { pathOf } from './routes.js';

/** The API server drops an Event an hour after its last write. The real one counts real time, so this does it for both clusters. */
export class EventExpiry {
  /** Off, a test can read every Event afterwards. */
  isOn = false;
  private checkedAt = 0;
  /** By resourceVersion, when each Event's last write was first seen. */
  private writtenAt = new Map<string, number>();

  constructor(
    private readonly api: Api,
    private readonly clock: Clock,
  ) {}

  /** It never stops the clock: whoever reads next finds the Event gone. */
  async tick(): Promise<void> {
    const now = this.clock.now();
    if (!this.isOn || now < this.checkedAt + MINUTE) return;
    const [known, since] = [this.writtenAt, this.checkedAt || now];
    this.checkedAt = now;
    this.writtenAt = new Map();
    for (const { metadata } of await this.api.list('events')) {
      // Nothing is written without a tick, so a new write came within a minute of the last check.
      const writtenAt = known.get(metadata.resourceVersion) ?? Math.min(now, since + MINUTE);
      if (now < writtenAt + HOUR) this.writtenAt.set(metadata.resourceVersion, writtenAt);
      else await this.api.call('DELETE', pathOf('events', metadata.namespace, metadata.name));
    }
  }
}
