import { setTimeout as delay } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export interface Clock {
  /** Milliseconds since the epoch, like every time in this code. */
  now(): number;
  /** Ends early, without an error, when `interrupt` fires. */
  sleep(ms: number, interrupt?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: Date.now,
  sleep: (ms, signal) => delay(ms, undefined, { signal }).catch(() => undefined),
};

export const timeOf = (timestamp: string | null | undefined): number | undefined =>
  timestamp ? Date.parse(timestamp) : undefined;

export const wholeSecond = (time: number): number => time - (time % SECOND);

/** Kubernetes keeps whole seconds, so only this form reads back as it was written. */
export const timestamp = (time: number): string => new Date(wholeSecond(time)).toISOString().replace('.000', '');

export const DURATION_UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND } as const;

/** The two largest units, such as `1h30m`. */
export function formatDuration(ms: number): string {
  const parts: string[] = [];
  let rest = Math.max(0, ms);
  for (const [unit, size] of Object.entries(DURATION_UNITS)) {
    if (rest >= size) parts.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return parts.slice(0, 2).join('') || '0s';
}
