import { messageOf } from '../basics/errors.js';
import { MINUTE, SECOND } from '../basics/time.js';
import { isUnavailable } from '../kube/errors.js';
import { type Lock, type Lockable, OutOfTimeError } from '../state/lock.js';
import { patiently } from './patience.js';
import type { Runtime } from './runtime.js';
import { type NextPass, waitFor } from './wait.js';

export interface Job {
  /** Observes, plans and applies once. Gives undefined when nothing more is seconds away. */
  pass(wasWoken: boolean): Promise<NextPass | undefined>;
  /** Waits for work that outlasted its pass, so that none goes on without the lock. */
  finish?(): Promise<void>;
  /** What went wrong without stopping the run. */
  errors: unknown[];
}

/** `busy`: another run holds the lock and was woken. `unfinished`: time ran out with work at hand. */
export type RunEnd = 'done' | 'busy' | 'unfinished';

/** A pass starts only if one as long as the last would end this far from the function's timeout. */
const LAST_PASS_MARGIN = 25 * SECOND;
/** No call is repeated this close to it. */
const LAST_CALL_MARGIN = 5 * SECOND;
/** How long a run waits for the API server to come back. By then the schedule has started another. */
const PATIENCE = MINUTE;
/** A call that fails this many passes in a row, while others are answered, has a fault of its own. */
const MOST_SPOILT_PASSES = 3;

type Services = Pick<Runtime, 'kube' | 'clock' | 'log' | 'config'>;

export function summarize(errors: readonly unknown[]): Error | undefined {
  if (errors.length === 0) return undefined;
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more errors)` : '';
  return new AggregateError(errors, `${messageOf(errors[0])}${more}`);
}

class Run<Ledger extends Lockable> {
  private spoiltPasses = 0;

  constructor(
    private readonly services: Services,
    private readonly lock: Lock<Ledger>,
    private readonly job: Job,
  ) {}

  async toItsEnd(): Promise<RunEnd> {
    const { lock, job } = this;
    if (!(await this.patiently(() => lock.acquire()))) return 'busy';
    const end = await this.passes().catch((error: unknown) => this.giveUp(error));
    const error = summarize(job.errors);
    if (error) throw error;
    return end;
  }

  private async passes(): Promise<RunEnd> {
    const { services, lock } = this;
    const { clock } = services;
    for (let wasWoken = true; ; wasWoken = await this.takeWake()) {
      const startedAt = clock.now();
      const next = await this.pass(wasWoken);
      const lastPassAt = lock.deadline - LAST_PASS_MARGIN - (clock.now() - startedAt);
      if (clock.now() >= lastPassAt) return (await this.release(false)) || next ? 'unfinished' : 'done';
      if (next) await waitFor(services, { ...next, at: Math.min(next.at, lastPassAt) }, () => this.isWoken());
      else if (!(await this.release(true))) return 'done';
    }
  }

  /** A pass that the API server's absence spoilt is made again once it is back, from fresh facts. */
  private async pass(wasWoken: boolean): Promise<NextPass | undefined> {
    const { services, lock, job } = this;
    const mayRepeat = this.spoiltPasses + 1 < MOST_SPOILT_PASSES;
    const earlier = job.errors.length;
    const next = await job.pass(wasWoken).catch((error: unknown) => {
      if (!mayRepeat || !isUnavailable(error)) throw error;
      job.errors.push(error);
      return undefined;
    });
    const spoiler = job.errors.slice(earlier).find(isUnavailable);
    this.spoiltPasses = spoiler ? this.spoiltPasses + 1 : 0;
    if (!spoiler || !mayRepeat) return next;

    services.log.warn('The API server did not answer, so the pass is made again', { error: messageOf(spoiler) });
    await this.patiently(() => lock.read());
    job.errors.push(...job.errors.splice(earlier).filter((error) => !isUnavailable(error)));
    return { at: services.clock.now() };
  }

  private async isWoken(): Promise<boolean> {
    return (await this.patiently(() => this.lock.read())).wake === true;
  }

  /** The wake is cleared before the pass reads, so one that comes later is seen later. */
  private async takeWake(): Promise<boolean> {
    let wasWoken = false;
    const clear = (ledger: Ledger): Ledger => {
      wasWoken ||= ledger.wake === true;
      return { ...ledger, wake: undefined };
    };
    await this.patiently(() => this.lock.update(clear));
    return wasWoken;
  }

  private async giveUp(error: unknown): Promise<RunEnd> {
    const { errors } = this.job;
    if (!(error instanceof OutOfTimeError)) errors.push(error);
    await this.release(false).catch((releaseError: unknown) => errors.push(releaseError));
    return 'unfinished';
  }

  private async release(unlessWoken: boolean): Promise<boolean> {
    const { services, lock, job } = this;
    await job.finish?.();
    const outcome = { dryRun: services.config.dryRun, error: summarize(job.errors) };
    return this.patiently(() => lock.release(outcome, unlessWoken));
  }

  private patiently<Result>(call: () => Promise<Result>): Promise<Result> {
    const { clock } = this.services;
    return patiently(clock, Math.min(clock.now() + PATIENCE, this.lock.deadline - LAST_CALL_MARGIN), call);
  }
}

/** Runs a job's passes under its lock, for as long as it or a wake asks. Throws at the end if any part failed. */
export const runLocked = <Ledger extends Lockable>(services: Services, lock: Lock<Ledger>, job: Job): Promise<RunEnd> =>
  new Run(services, lock, job).toItsEnd();
