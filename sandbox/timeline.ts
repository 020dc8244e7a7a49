import type { Clock } from '../shared/basics/time.js';

/** How long the stand-ins take to notice a change. */
const REACTION_TIME = 50;

interface Timer {
  at: number;
  fire(): void;
  /** Someone waits for it, so the clock moves on to it. */
  isAwaited: boolean;
}

/** A tick that is queued from a promise's callback runs only when no such callback is left. */
async function promisesSettled(): Promise<void> {
  await Promise.resolve();
  await new Promise((resolve) => process.nextTick(resolve));
}

/**
 * Virtual time. It stands still while any code runs or real I/O is under way. When everyone waits, it jumps to the next
 * timer, stopping wherever a stand-in has something to do. So sleeps overlap as real ones do, and an hour costs nothing.
 */
export class Timeline implements Clock {
  private skipped = 0;
  private nextChange = Number.POSITIVE_INFINITY;
  /** The earliest first. */
  private timers: Timer[] = [];
  private callsInFlight = 0;
  private onIdle = (): void => {};
  private isMoving = false;

  /** With `isEager`, things change that no stand-in announces, so the world also ticks before each timer. */
  constructor(
    private readonly origin: () => number,
    private readonly tick: () => Promise<void>,
    private readonly isEager: boolean,
  ) {}

  now = (): number => this.origin() + this.skipped;

  sleep = (ms: number, interrupt?: AbortSignal): Promise<void> =>
    new Promise((resolve) => {
      if (interrupt?.aborted) return resolve();
      const wake = (): void => {
        cancel();
        interrupt?.removeEventListener('abort', wake);
        resolve();
      };
      const cancel = this.setTimer(ms, wake);
      interrupt?.addEventListener('abort', wake);
    });

  /** Gives a function that cancels the timer. */
  setTimer(ms: number, fire: () => void, isAwaited = true): () => void {
    const timer = { at: this.now() + Math.max(0, ms), fire, isAwaited };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    if (isAwaited && !this.isMoving) void this.move();
    return () => {
      const index = this.timers.indexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  /** How a stand-in asks for the time: if `at` is still ahead, the clock will stop there and tick. */
  hasCome(at: number): boolean {
    if (at <= this.now()) return true;
    this.nextChange = Math.min(this.nextChange, at);
    return false;
  }

  /** Something was written, and the stand-ins should have a look. */
  touch(): void {
    this.hasCome(this.now() + REACTION_TIME);
  }

  /** Every tick asks for its times anew. */
  forgetChanges(): void {
    this.nextChange = Number.POSITIVE_INFINITY;
  }

  skip(ms: number): void {
    this.skipped += Math.max(0, ms);
  }

  /** Time stands still until `work`, which does real I/O, is over. */
  standStill = <Result>(work: Promise<Result>): Promise<Result> => this.counting(1, work);

  /** The server's side of a call that time stands still for: while the server holds it, time may pass. */
  letPass = <Result>(work: Promise<Result>): Promise<Result> => this.counting(-1, work);

  stop(): void {
    this.timers = [];
  }

  private counting<Result>(change: number, work: Promise<Result>): Promise<Result> {
    const add = (count: number): void => {
      this.callsInFlight += count;
      if (this.callsInFlight <= 0) this.onIdle();
    };
    add(change);
    return work.finally(() => add(-change));
  }

  private async everyoneWaits(): Promise<void> {
    await promisesSettled();
    while (this.callsInFlight > 0) {
      await new Promise<void>((resolve) => {
        this.onIdle = resolve;
      });
      await promisesSettled();
    }
  }

  private async move(): Promise<void> {
    this.isMoving = true;
    for (;;) {
      await this.everyoneWaits();
      const [timer] = this.timers;
      if (!timer || !this.timers.some(({ isAwaited }) => isAwaited)) break;
      if (this.isEager) this.hasCome(timer.at);
      this.skip(Math.min(this.nextChange, timer.at) - this.now());
      if (this.nextChange <= timer.at) {
        this.forgetChanges();
        // A failed tick stays failed, and is thrown at whoever ticks next.
        await this.tick().catch(() => {});
      } else {
        this.timers.shift();
        timer.fire();
      }
    }
    this.isMoving = false;
  }
}
