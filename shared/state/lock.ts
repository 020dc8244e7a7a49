import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { messageOf } from '../basics/errors.js';
import { plain } from '../basics/text.js';
import { type Clock, SECOND } from '../basics/time.js';
import type { Store } from './store.js';

/** The part of a ledger that makes it a lock. */
export const lockFields = {
  lock: z.optional(z.object({ holder: z.string(), until: z.number() })),
  /** Someone found the lock held; its holder owes them another look. */
  wake: z.optional(z.boolean()),
  lastSweep: z.optional(z.object({ at: z.number(), dryRun: z.boolean(), error: z.optional(z.string()) })),
};

export type Lockable = z.infer<z.ZodMiniObject<typeof lockFields>>;

/** A request that left just before the function was killed may still land this much later. */
const LOCK_MARGIN = 15 * SECOND;
/** A write must have time for its reply, and for the record of that reply. */
const WRITE_MARGIN = 12 * SECOND;

/** The run must not act any more: it lost the lock, or it is out of time. */
export class RunOverError extends Error {
  override readonly name = 'RunOverError';
}

export const isLocked = ({ lock }: Lockable, now: number): boolean => lock !== undefined && now < lock.until;

export class Lock<Ledger extends Lockable> {
  private readonly holder = randomUUID();

  constructor(
    private readonly store: Store<Ledger>,
    private readonly clock: Clock,
    /** When the function will be killed. */
    readonly deadline: number,
  ) {}

  /** Takes the lock, or leaves a wake for its holder. */
  async acquire(): Promise<boolean> {
    const ledger = await this.store.update((current) => {
      const isTaken = isLocked(current, this.clock.now()) && !this.isMine(current);
      if (isTaken) return { ...current, wake: true };
      return { ...current, wake: undefined, lock: { holder: this.holder, until: this.deadline + LOCK_MARGIN } };
    });
    return this.isMine(ledger);
  }

  /** A fresh read, which also proves that the lock is still ours. */
  async read(): Promise<Ledger> {
    return this.mine(await this.store.read());
  }

  update(change: (current: Ledger) => Ledger): Promise<Ledger> {
    return this.store.update((current) => change(this.mine(current)));
  }

  /** No lock can fence AWS, so every AWS write checks the time first. */
  assertTimeLeft(): void {
    if (this.clock.now() > this.deadline - WRITE_MARGIN) throw new RunOverError('the run is out of time');
  }

  /** Gives whether a wake is waiting. With `unlessWoken` the lock is then kept, so that the run can serve it. */
  async release(outcome: { dryRun: boolean; error?: unknown }, unlessWoken: boolean): Promise<boolean> {
    const error = outcome.error === undefined ? undefined : plain(messageOf(outcome.error), 500);
    const lastSweep = { at: this.clock.now(), dryRun: outcome.dryRun, error };
    const ledger = await this.store.update((current) =>
      !this.isMine(current) || (unlessWoken && current.wake) ? current : { ...current, lock: undefined, lastSweep },
    );
    return ledger.wake === true && (this.isMine(ledger) || !unlessWoken);
  }

  private isMine(ledger: Ledger): boolean {
    return ledger.lock?.holder === this.holder;
  }

  private mine(ledger: Ledger): Ledger {
    if (!this.isMine(ledger)) throw new RunOverError('the run lost its lock: the ledger was deleted or taken over');
    return ledger;
  }
}
