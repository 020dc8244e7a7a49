import { DateTime, IANAZone } from 'luxon';
import * as z from 'zod';

/** In ISO order, so Monday is day 1. */
const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const DAY_SETS = new Map([
  ['weekdays', 'mon-fri'],
  ['weekend', 'sat-sun'],
  ['weekends', 'sat-sun'],
  ['daily', 'mon-sun'],
]);

const DAYS_HINT = 'must name days, such as Mon, Monday or Mon-Fri';
const TIME_HINT = 'must be a time of day, such as 9:00, 22:30 or 5pm';
const DATE_HINT = 'must be a day that exists, written like 2027-12-20 or 20 Dec 2027';

/** Text that `read` turns into a value. It gives undefined for text that it cannot read. */
const typedAs = <Value>(read: (text: string) => Value | undefined, hint: string) =>
  z.string(hint).transform((text, context) => {
    const value = read(text.trim());
    if (value === undefined) context.addIssue({ code: 'custom', message: `${hint}, not "${text}"` });
    return value ?? z.NEVER;
  });

/** A range may pass the end of the week, as `Fri-Mon` does. */
function readDayRange(text: string): number[] | undefined {
  const ends = (DAY_SETS.get(text) ?? text).split(/ ?[-–] ?| to /);
  const indexes = ends.map((word) => DAY_NAMES.findIndex((name) => word.length >= 2 && name.startsWith(word)));
  const [first = -1, last = first] = indexes;
  if (indexes.length > 2 || indexes.includes(-1)) return undefined;
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, offset) => ((first + offset) % 7) + 1);
}

function readDays(text: string): number[] | undefined {
  const ranges = text.split(',').map((part) => readDayRange(part.trim().toLowerCase()));
  return ranges.every((range) => range !== undefined) ? ranges.flat() : undefined;
}

const parseAs = (text: string, formats: readonly string[]): DateTime | undefined =>
  formats
    .map((format) => DateTime.fromFormat(text, format, { zone: 'UTC', locale: 'en-US' }))
    .find(({ isValid }) => isValid);

/** Gives `HH:mm`. */
const readTime = (text: string): string | undefined =>
  text === '24:00' ? text : parseAs(text.replace(' ', ''), ['H:mm', "H:mm:'00'", 'h:mma', 'ha'])?.toFormat('HH:mm');

/** Only forms that mean the same day in every country. */
const DATE_FORMATS = ['yyyy-M-d', 'yyyy/M/d', 'd MMM yyyy', 'd MMMM yyyy', 'MMM d, yyyy', 'MMMM d, yyyy'];

const readDate = (text: string): string | undefined => parseAs(text, DATE_FORMATS)?.toISODate() ?? undefined;

/** Intl takes BST for Bangladesh, and EST for a place with no summer time. */
const ABBREVIATION = /^(?!GMT|CET|EET|WET)[A-Z]{2}T$/i;

const readZone = (text: string): string | undefined =>
  IANAZone.isValidZone(text) && !ABBREVIATION.test(text) ? text : undefined;

const someDays = typedAs(readDays, DAYS_HINT);
const timeOfDay = typedAs(readTime, TIME_HINT);
const date = typedAs(readDate, DATE_HINT);
const timeZone = typedAs(readZone, 'must be a time zone, such as Europe/Berlin or America/New_York').default('UTC');

const dayList = z
  .array(someDays)
  .min(1, 'is empty, so the window would never open')
  .transform((lists) => lists.flat());

const window = z
  .strictObject({
    days: z.union([dayList, someDays], DAYS_HINT).prefault('daily').describe('The days on which it opens.'),
    from: timeOfDay.refine((time) => time !== '24:00', 'is the end of the day; use 0:00').default('00:00'),
    to: timeOfDay.default('24:00').describe('Before `from`, it means the next day.'),
    timeZone,
  })
  .refine(({ from, to }) => from !== to, {
    path: ['to'],
    error: 'is the same as from, so the window is empty. For whole days, leave both out',
    when: ({ issues }) => issues.length === 0,
  });

const freeze = z
  .strictObject({
    from: date,
    to: date.optional().describe('The last day of the freeze. By default it lasts one day.'),
    timeZone,
    reason: z.string().max(200).optional(),
  })
  .refine(({ from, to = from }) => from <= to, {
    path: ['to'],
    error: 'is before from',
    when: ({ issues }) => issues.length === 0,
  });

export const windows = z.array(window).max(20).describe('When a removal may start. With none, at any time.');
export const freezes = z.array(freeze).max(100).describe('Whole days on which no removal starts.');

/** Its days are ISO numbers, and its times `HH:mm`. */
export type Window = z.output<typeof window>;
export type Freeze = z.output<typeof freeze>;
