import { describe, expect, it } from 'vitest';
import { closureAt } from '../../functions/reaper/guards/calendar.js';
import { parseConfig } from '../../shared/config/parse.js';
import { cli } from '../support/cli.js';

const policyOf = (removal) => parseConfig({ removal }, () => 'file').removal;

/** `open`, or when removals may start again. */
const stateAt = (removal, time) =>
  closureAt(policyOf(removal), Date.parse(time))?.opensAt.toUTC().toFormat("yyyy-MM-dd'T'HH:mm'Z'") ?? 'open';

const berlin = (window) => ({ windows: [{ timeZone: 'Europe/Berlin', ...window }] });

describe('windows', () => {
  const mondayNight = berlin({ days: ['Mon'], from: '22:00', to: '04:00' });

  // 2027-01-04 is a Monday. Berlin's clocks go forward on 2027-03-28, and back on 2027-10-31.
  it.each([
    ['closed until it opens', mondayNight, '2027-01-04T20:59:59Z', '2027-01-04T21:00Z'],
    ['open from its first moment', mondayNight, '2027-01-04T21:00:00Z', 'open'],
    ['open past midnight', mondayNight, '2027-01-05T02:59:59Z', 'open'],
    ['closed from its end', mondayNight, '2027-01-05T03:00:00Z', '2027-01-11T21:00Z'],
    ['closed in the early hours of its own day', mondayNight, '2027-01-04T01:00:00Z', '2027-01-04T21:00Z'],
    ['an hour earlier in summer', mondayNight, '2027-03-27T12:00:00Z', '2027-03-29T20:00Z'],
    [
      'shorter when the clocks go forward',
      berlin({ from: '22:00', to: '4:00' }),
      '2027-03-28T02:00:00Z',
      '2027-03-28T20:00Z',
    ],
    ['longer when they go back', berlin({ from: '22:00', to: '4:00' }), '2027-10-31T02:59:00Z', 'open'],
    [
      'skipped if its hour does not exist',
      berlin({ days: 'Sun', from: '2:00', to: '3:00' }),
      '2027-03-22T00:00:00Z',
      '2027-04-04T00:00Z',
    ],
    [
      'on the day of its own zone',
      { windows: [{ days: 'Mon', timeZone: 'Pacific/Auckland' }] },
      '2027-01-03T11:00:00Z',
      'open',
    ],
    [
      'in UTC if it names no zone',
      { windows: [{ from: '9:00', to: '17:00' }] },
      '2027-01-04T17:00:00Z',
      '2027-01-05T09:00Z',
    ],
    [
      'one of several',
      { windows: [{ days: 'Fri' }, { days: 'Wed', from: '1pm' }] },
      '2027-01-04T00:00:00Z',
      '2027-01-06T13:00Z',
    ],
  ])('a window is %s', (_, removal, time, state) => {
    expect(stateAt(removal, time)).toBe(state);
  });

  it('a freeze covers its first and last day in its own zone', () => {
    const removal = { freezes: [{ from: '2027-12-20', to: '2028-01-03', timeZone: 'America/New_York' }] };
    const times = ['2027-12-20T04:59:59Z', '2027-12-20T05:00:00Z', '2028-01-04T04:59:59Z', '2028-01-04T05:00:00Z'];
    expect(times.map((time) => stateAt(removal, time))).toEqual([
      'open',
      '2028-01-04T05:00Z',
      '2028-01-04T05:00Z',
      'open',
    ]);
  });

  it('the next opening lies in a window and in no freeze', () => {
    const freezes = [{ from: '2027-01-11' }, { from: '2027-01-01', to: '2027-01-05' }];
    expect(stateAt({ freezes, windows: [{ days: 'Mon', from: '9:00' }] }, '2027-01-02T00:00:00Z')).toBe(
      '2027-01-18T09:00Z',
    );
  });

  it.each([
    [
      ['mon', 'Tuesday', 'THURS'],
      [1, 2, 4],
    ],
    ['Mon-Fri', [1, 2, 3, 4, 5]],
    [['fri – mon'], [5, 6, 7, 1]],
    ['Mon, Wed to Thu', [1, 3, 4]],
    ['weekends', [6, 7]],
  ])('reads the days %j', (days, numbers) => {
    expect(policyOf({ windows: [{ days }] }).windows[0].days).toEqual(numbers);
  });

  it('reads a date in any form that cannot mean two days', () => {
    const freezes = ['2028-1-3', '2028/01/03', '3 Jan 2028', 'January 3, 2028'].map((from) => ({ from }));
    expect(policyOf({ freezes }).freezes.map(({ from }) => from)).toEqual(Array(4).fill('2028-01-03'));
    expect(() => policyOf({ freezes: [{ from: '03/01/2028' }] })).toThrow(/written like 2027-12-20/);
  });

  it('reads times as people type them', () => {
    const windows = ['9:00', '09:05', '5pm', '5:30 PM', '12am', '22:00:00'].map((from) => ({ from }));
    expect(policyOf({ windows }).windows.map(({ from }) => from)).toEqual([
      '09:00',
      '09:05',
      '17:00',
      '17:30',
      '00:00',
      '22:00',
    ]);
  });

  it.each([
    ['windows: [{ timeZone: Europe/Berlim }]', /2:\d+: removal.windows\[0\].timeZone: must be a time zone.*Berlim/],
    ['windows: [{ timeZone: BST }]', /timeZone: must be a time zone/],
    ['windows: [{ from: 9:00, to: 09:00 }]', /windows\[0\].to: .*the window is empty/],
    ['windows: [{ days: [] }]', /days: is empty/],
    ['windows: [{ days: [Mon, Fry] }]', /days\[1\]: must name days.*Fry/],
    ['windows: [{ days: T }]', /days: must name days/],
    ['windows: [{ from: 25:00 }]', /from: must be a time of day/],
    ['windows: [{ from: 9 }]', /from: must be a time of day/],
    ['freezes: [{ from: 2027-02-30 }]', /from: must be a day that exists/],
    ['freezes: [{ from: 2027-02-03, to: 2027-02-01 }]', /to: is before from/],
  ])('refuses %s, with the place and the cause', async (line, error) => {
    const { code, stderr } = await cli('manifests', { files: { 'node-medic.yaml': `removal:\n  ${line}\n` } });
    expect([code, stderr]).toEqual([2, expect.stringMatching(error)]);
  });
});
