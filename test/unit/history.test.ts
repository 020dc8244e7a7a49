import { describe, expect, it } from 'vitest';
import { chunks } from '../../shared/basics/collections.js';
import { bounded, shortened } from '../../shared/state/history.js';
import { encode } from '../../shared/state/stored.js';

const MIB = 1024 * 1024;

/** An entry whose every text is as long as its source allows, in characters that take the most room. */
function longest(index, symbol, unconfirmed?) {
  const text = symbol.repeat(300);
  const id = `i-${String(index).padStart(32, '0')}/quarantined/2027-01-01T00:00:00Z`;
  const [label, time] = ['l'.repeat(63), Date.UTC(2027, 0)];
  return shortened({
    ...{ id, thread: id, instanceId: id.slice(0, 34), unconfirmed, suspected: true, recovered: true },
    ...{ node: 'n'.repeat(253), group: 'g'.repeat(255), zone: label, instanceType: label, image: label },
    ...{ outcome: 'quarantined', mode: 'force', remedy: 'quarantine', markedAt: time, endedAt: time, podsEvicted: 737 },
    causes: Array(33).fill({ source: text, reason: text, message: text }),
    note: symbol.repeat(2000),
  });
}

describe('the size of the history', () => {
  it.each(['"', '語', '😀'])('keeps the latest 500 of 10,000 removals in one ConfigMap, with texts of %s', (symbol) => {
    const template = longest(0, symbol);
    let history = { entries: [] };
    for (let first = 0; first < 10_000; first += 250) {
      const added = Array.from({ length: 250 }, (_, index) => ({
        ...template,
        endedAt: template.endedAt + first + index,
      }));
      history = bounded([...history.entries, ...added]);
    }
    expect([history.entries.length, history.entries[0].endedAt - template.endedAt]).toEqual([500, 9500]);
    expect(Buffer.byteLength(encode(history))).toBeLessThan(MIB);
    expect(template.note).toContain(symbol);
  });

  it('fits even with 1,000 removals under way', () => {
    const history = bounded(Array.from({ length: 1000 }, (_, index) => longest(index, '"', true)));
    expect(Buffer.byteLength(encode(history))).toBeLessThan(MIB);
  });

  it('lets removals outlast the cancellations of flapping nodes', () => {
    const removals = [0, 1, 2].map((index) => ({ ...longest(index, 'x'), outcome: 'terminated' }));
    let history = bounded(removals as any);
    const cancellations = Array.from({ length: 2000 }, (_, index) => ({
      ...removals[0],
      id: `c${index}`,
      outcome: 'cancelled',
    }));
    for (const added of chunks(cancellations, 10)) history = bounded([...history.entries, ...added] as any);
    expect([history.entries.length, history.entries.slice(0, 3), history.entries.at(-1).id]).toEqual([
      500,
      removals,
      'c1999',
    ]);
  });
});
