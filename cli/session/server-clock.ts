import { type Clock, SECOND, systemClock } from '../../shared/basics/time.js';
import type { Transport } from '../../shared/kube/transport.js';

/**
 * A clock that follows the dates on a transport's replies. The functions compare the times that we store with their
 * own, and a laptop's clock can be wrong by hours.
 */
export function followServerTime(inner: Transport): { transport: Transport; clock: Clock } {
  let offset = 0;
  const transport: Transport = {
    ...inner,
    async send(request) {
      const sentAt = Date.now();
      const reply = await inner.send(request);
      // The Date header has whole seconds, and was written during the call. Move the clock only if it disagrees.
      if (reply.date) offset = Math.min(Math.max(offset, reply.date - Date.now()), reply.date + SECOND - sentAt);
      return reply;
    },
  };
  return { transport, clock: { ...systemClock, now: () => Date.now() + offset } };
}
