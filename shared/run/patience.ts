import { type Clock, SECOND } from '../basics/time.js';
import { isUnavailable } from '../kube/errors.js';

const RETRY_PAUSE = SECOND / 2;

/** Makes the call again for as long as the API server is away, but not after `until`. */
export async function patiently<Result>(clock: Clock, until: number, call: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isUnavailable(error) || clock.now() >= until) throw error;
      await clock.sleep(RETRY_PAUSE);
    }
  }
}
