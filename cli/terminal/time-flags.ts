import { InvalidArgumentError } from 'commander';
import { DateTime } from 'luxon';
import { DAY } from '../../shared/basics/time.js';
import { duration } from '../../shared/config/fields.js';

const LONGEST = 366 * DAY;

/** Reads a flag such as `--for 2h` as milliseconds. */
export function parseTimeFlag(text: string): number {
  const { data: ms = 0 } = duration.safeParse(text.replaceAll(' ', '').toLowerCase());
  if (ms > 0 && ms <= LONGEST) return ms;
  throw new InvalidArgumentError('It must be a time with a unit, such as 30m, 2h or 7d, and at most 366d.');
}

/** A time that may depend on the present one. */
export type Moment = (now: number) => number;

/** Reads `24h` as that long ago, and a date or a time as UTC unless it says otherwise. A date is the day's `edge`. */
export const momentParser =
  (edge: 'startOf' | 'endOf') =>
  (text: string): Moment => {
    const typed = text.trim();
    if (!/^\d{4}-\d\d-\d\d/.test(typed)) {
      if (/^\d+[-/.]\d+[-/.]/.test(typed))
        throw new InvalidArgumentError('A date must begin with its year, as in 2027-01-31.');
      const ago = parseTimeFlag(typed);
      return (now) => now - ago;
    }
    const time = DateTime.fromISO(typed.replace(' ', 'T'), { zone: 'UTC' });
    if (!time.isValid)
      throw new InvalidArgumentError('It must be a date such as 2027-01-31, or a time such as 2027-01-31T09:00Z.');
    return () => (typed.length === 'yyyy-mm-dd'.length ? time[edge]('day') : time).toMillis();
  };
