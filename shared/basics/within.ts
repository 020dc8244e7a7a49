import type { Clock } from './time.js';

/** The result of `work`, or undefined if it takes longer than `ms`. The work itself goes on. */
export async function within<Result>(clock: Clock, ms: number, work: Promise<Result>): Promise<Result | undefined> {
  const done = new AbortController();
  try {
    return await Promise.race([work, clock.sleep(ms, done.signal).then(() => undefined)]);
  } finally {
    done.abort();
  }
}
