import { InvalidArgumentError } from 'commander';
import { DAY } from '../../shared/basics/time.js';
import { duration } from '../../shared/config/fields.js';

const LONGEST = 366 * DAY;

/** Reads a flag such as `--for 2h` as milliseconds. */
export function parseTimeFlag(text: string): number {
  const { data: ms = 0 } = duration.safeParse(text.replaceAll(' ', '').toLowerCase());
  if (ms > 0 && ms <= LONGEST) return ms;
  throw new InvalidArgumentError('It must be a time with a unit, such as 30m, 2h or 7d, and at most 366d.');
}
