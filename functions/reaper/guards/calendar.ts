// When windows and freezes let a removal start. Luxon does all that has to do with time zones.
import { DateTime } from 'luxon';
import type { GroupPolicy } from '../../../shared/config/schema.js';
import type { Freeze, Window } from '../../../shared/config/windows.js';

/** From yesterday, whose window may still be open, to two weeks on, since a change of the clocks can swallow one. */
const DAYS_AHEAD = Array.from({ length: 16 }, (_, index) => index - 1);

/** Why no removal may start now. */
export interface Closure {
  /** In the time zone of the window or freeze that decides it. */
  opensAt: DateTime;
  freeze?: Freeze;
}

/** `24:00` is the start of the next day. */
const onDay = (day: DateTime, time: string): DateTime =>
  DateTime.fromISO(`${day.toISODate()}T${time}`, { zone: day.zone });

/** The start of the window that is open at `time`, or else of the next one. */
function openingOf({ days, from, to, timeZone }: Window, time: DateTime): DateTime {
  const today = time.setZone(timeZone).set({ hour: 12 });
  for (const offset of DAYS_AHEAD) {
    const day = today.plus({ days: offset });
    if (!days.includes(day.weekday)) continue;
    const [opens, closes] = [onDay(day, from), onDay(from < to ? day : day.plus({ days: 1 }), to)];
    if (opens < closes && time < closes) return opens;
  }
  throw new Error(`the window from ${from} to ${to} never opens`);
}

const startOf = ({ from, timeZone }: Freeze): DateTime => DateTime.fromISO(from, { zone: timeZone });

const endOf = ({ from, to = from, timeZone }: Freeze): DateTime => DateTime.fromISO(`${to}T24:00`, { zone: timeZone });

/** Undefined while removals may start. */
export function closureAt({ windows, freezes }: GroupPolicy, now: number): Closure | undefined {
  let time: DateTime = DateTime.fromMillis(now);
  let firstFreeze: Freeze | undefined;
  // A freeze can end outside every window, and the next window can open in another freeze.
  for (;;) {
    const freeze = freezes.find((each) => startOf(each) <= time && time < endOf(each));
    const next = freeze ? endOf(freeze) : DateTime.min(...windows.map((each) => openingOf(each, time)));
    if (!next || next <= time) break;
    firstFreeze ??= freeze;
    time = next;
  }
  return time.toMillis() > now ? { opensAt: time, freeze: firstFreeze } : undefined;
}
