import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { messageOf } from '../basics/errors.js';
import { plain } from '../basics/text.js';
import { type Clock, MINUTE, SECOND } from '../basics/time.js';
import type { Store } from './store.js';

/** The part of a ledger that makes it a lock. */
export const lockFields = {
  lock: z.optional(z.object({ holder: z.string(), until: z.number() })),
  /** Someone found the lock held; its holder owes them another look. */
  wake: z.optional(z.boolean()),
  lastSweep: z.optional(z.object({ at: z.number(), dryRun: z.boolean(), error: z.optional(z.string()) })),
};

export type Lockable = z.infer<z.ZodMiniObject<typeof lockFields>>;

/** A dead run's lock is gone before the next scheduled run but one. */
const LEASE = 55 * SECOND;
const RENEW_EVERY = 15 * SECOND;
const RENEW_RETRY = 2 * SECOND;
/** The longest that a write can be under way: three attempts of 10 s, and the pauses between them. */
export const LONGEST_WRITE = 35 * SECOND;
/** A write must have time for its reply, and for the record of that reply. */
const WRITE_MARGIN = 12 * SECOND;
/** No release takes the lock for as long as this. */
const LONGEST_LOCK = 5 * MINUTE;

/** The run must not act any more. */
export class RunOverError extends Error {
  override readonly name: string = 'RunOverError';
}

/** No fault: the next run goes on from here. */
export class OutOfTimeError extends RunOverError {
  override readonly name = 'OutOfTimeError';
}

export const isLocked = ({ lock }: Lockable, now: number): boolean => lock !== undefined && now < lock.until;

/** A wrong clock or a hand wrote it. The next run cuts it down to one lease. */
export const isOverdated = (ledger: Lockable, now: number): boolean => isLocked(ledger, now + LONGEST_LOCK);

/** A lease on a ledger. It is renewed in the background from `acquire` until `release`. */
export class Lock<Ledger extends Lockable> {
  private readonly holder = randomUUID();
  private until = 0;
  private renewals?: { stop: AbortController; over: Promise<void> };

  constructor(
    private readonly store: Store<Ledger>,
    private readonly clock: Clock,
    /** When the function will be killed. */
    readonly deadline: number,
  ) {}

  /** Takes the lock, or leaves a wake for its holder. */
  async acquire(): Promise<boolean> {
    const ledger = await this.store.update((current) => {
      const { lock } = current;
      const now = this.clock.now();
      if (!lock || !isLocked(current, now) || this.isMine(current)) return { ...this.leased(current), wake: undefined };
      // Its holder may be alive, so even a lock with an absurd date gets one lease.
      return { ...current, wake: true, lock: isOverdated(current, now) ? { ...lock, until: now + LEASE } : lock };
    });
    if (!this.isMine(ledger)) return false;
    this.until = ledger.lock?.until ?? 0;
    this.startRenewing();
    return true;
  }

  /** A fresh read, which also proves that the lock is still ours. */
  async read(): Promise<Ledger> {
    const ledger = this.mine(await this.store.read());
    return this.coversAWrite() ? ledger : this.renew();
  }

  update(change: (current: Ledger) => Ledger): Promise<Ledger> {
    return this.store.update((current) => change(this.mine(current)));
  }

  /** No lock can fence AWS, so a write starts only if it will be over before the lease and the run are. */
  assertTimeLeft(): void {
    if (this.clock.now() > this.deadline - WRITE_MARGIN) throw new OutOfTimeError('the run is out of time');
    if (!this.coversAWrite()) throw new OutOfTimeError('the lock could not be renewed in time');
  }

  /** Gives whether a wake is waiting. With `unlessWoken` the lock is then kept, so that the run can serve it. */
  async release(outcome: { dryRun: boolean; error?: unknown }, unlessWoken: boolean): Promise<boolean> {
    await this.stopRenewing();
    const error = outcome.error === undefined ? undefined : plain(messageOf(outcome.error), 500);
    const lastSweep = { at: this.clock.now(), dryRun: outcome.dryRun, error };
    const ledger = await this.store.update((current) =>
      !this.isMine(current) || (unlessWoken && current.wake) ? current : { ...current, lock: undefined, lastSweep },
    );
    if (this.isMine(ledger)) this.startRenewing();
    else this.until = 0;
    return ledger.wake === true && (this.isMine(ledger) || !unlessWoken);
  }

  private coversAWrite(): boolean {
    return this.until - this.clock.now() > LONGEST_WRITE;
  }

  private leased(ledger: Ledger): Ledger {
    return { ...ledger, lock: { holder: this.holder, until: this.clock.now() + LEASE } };
  }

  /** Also a lease that has run out: while the ledger still names us, nobody else has acted. */
  private async renew(): Promise<Ledger> {
    const ledger = await this.update((current) => this.leased(current));
    this.until = ledger.lock?.until ?? 0;
    return ledger;
  }

  private startRenewing(): void {
    const stop = new AbortController();
    const keepRenewing = async (): Promise<void> => {
      for (;;) {
        const dueIn = this.until - LEASE + RENEW_EVERY - this.clock.now();
        await this.clock.sleep(Math.max(dueIn, RENEW_RETRY), stop.signal);
        if (stop.signal.aborted) return;
        // The run learns of a failure at its next read or write.
        await this.renew().catch(() => undefined);
      }
    };
    // The command line's clock throws on Ctrl-C.
    this.renewals = { stop, over: keepRenewing().catch(() => undefined) };
  }

  private async stopRenewing(): Promise<void> {
    this.renewals?.stop.abort();
    await this.renewals?.over;
  }

  private isMine(ledger: Ledger): boolean {
    return ledger.lock?.holder === this.holder;
  }

  private mine(ledger: Ledger): Ledger {
    if (!this.isMine(ledger)) throw new RunOverError('the run lost its lock: the ledger was deleted or taken over');
    return ledger;
  }
}
