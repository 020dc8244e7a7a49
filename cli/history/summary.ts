import { groupBy } from '../../shared/basics/collections.js';
import { byText } from '../../shared/basics/text.js';
import type { HistoryRecord } from '../../shared/names/events.js';

/** What `--by` can count. An entry with several reasons counts under each. */
export const FACETS = {
  reason: ({ causes }) => [...new Set(causes.map(({ reason }) => reason))],
  group: ({ group }) => [group],
  image: ({ image }) => [image],
  type: ({ instanceType }) => [instanceType],
  zone: ({ zone }) => [zone],
} satisfies Record<string, (entry: HistoryRecord) => (string | null)[]>;

export type Facet = keyof typeof FACETS;

export interface Tally {
  value: string;
  count: number;
  outcomes: Record<string, number>;
}

/** The most frequent first. */
export function summarize(entries: readonly HistoryRecord[], facet: Facet): Tally[] {
  const found = entries.flatMap((entry) => FACETS[facet](entry).map((value) => ({ value, outcome: entry.outcome })));
  const tallies = [...groupBy(found, ({ value }) => value ?? 'unknown')].map(([value, members]) => {
    const outcomes = [...groupBy(members, ({ outcome }) => outcome)].map(([outcome, { length }]) => [outcome, length]);
    return { value, count: members.length, outcomes: Object.fromEntries(outcomes) };
  });
  return tallies.sort((a, b) => b.count - a.count || byText(a.value, b.value));
}
