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

/** Stands for "never". A duration such as `999999999d` ends later than a Date can say. */
export const END_OF_TIME = Date.UTC(9999, 11, 31);

/** Kubernetes keeps whole seconds, so only this form reads back as it was written. */
export const timestamp = (time: number): string =>
  new Date(wholeSecond(Math.min(time, END_OF_TIME))).toISOString().replace('.000', '');

export const DURATION_UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND } as const;

export const DURATION_PATTERN = '^(0|([0-9]{1,9}([.][0-9]+)?(ms|[dhms]))+)$';
export const DURATION_HINT = 'must be a duration with a unit, such as 10s, 15m or 1h30m';

/** The milliseconds in a text that fits DURATION_PATTERN, such as `1h30m`. */
export function parseDuration(text: string): number {
  const units: Record<string, number> = { ...DURATION_UNITS, ms: 1 };
  const parts = [...text.matchAll(/([\d.]+)(ms|[dhms])/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Math.round(Number(amount) * (units[unit] ?? 0)), 0);
}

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
