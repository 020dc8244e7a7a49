import { messageOf } from '../basics/errors.js';
import { SECOND } from '../basics/time.js';
import type { Lock, Lockable } from '../state/lock.js';
import type { Runtime } from './runtime.js';
import { type NextPass, waitFor } from './wait.js';

export interface Job {
  /** Observes, plans and applies once. Gives undefined when nothing more is seconds away. */
  pass(): Promise<NextPass | undefined>;
  /** What went wrong without stopping the run. */
  errors: unknown[];
}

/** `busy`: another run holds the lock and was woken. `unfinished`: time ran out with work at hand. */
export type RunEnd = 'done' | 'busy' | 'unfinished';

/** No pass starts this close to the function's timeout. */
const LAST_PASS_MARGIN = 25 * SECOND;

type Services = Pick<Runtime, 'kube' | 'clock' | 'log' | 'config'>;

function summarize(errors: readonly unknown[]): Error | undefined {
  if (errors.length === 0) return undefined;
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more errors)` : '';
  return new AggregateError(errors, `${messageOf(errors[0])}${more}`);
}

/** Runs a job's passes under its lock, for as long as it or a wake asks. Throws at the end if any part failed. */
export async function runLocked<Ledger extends Lockable>(
  services: Services,
  lock: Lock<Ledger>,
  job: Job,
): Promise<RunEnd> {
  if (!(await lock.acquire())) return 'busy';
  const lastPassAt = lock.deadline - LAST_PASS_MARGIN;
  const outcome = () => ({ dryRun: services.config.dryRun, error: summarize(job.errors) });
  const isWoken = async (): Promise<boolean> => (await lock.read()).wake === true;
  let end: RunEnd = 'done';
  try {
    for (;;) {
      const next = await job.pass();
      if (services.clock.now() >= lastPassAt) {
        if ((await lock.release(outcome(), false)) || next) end = 'unfinished';
        break;
      }
      if (next) await waitFor(services, { ...next, at: Math.min(next.at, lastPassAt) }, isWoken);
      else if (!(await lock.release(outcome(), true))) break;
      // The wake is cleared before the pass reads, so one that comes later is seen later.
      await lock.update((ledger) => ({ ...ledger, wake: undefined }));
    }
  } catch (error) {
    job.errors.push(error);
    await lock.release(outcome(), false).catch((releaseError: unknown) => job.errors.push(releaseError));
  }
  const { error } = outcome();
  if (error) throw error;
  return end;
}
