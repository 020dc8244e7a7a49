// What a run adds up, and how it is printed.
import { FEATURES } from './features/index.js';
import { EXCUSES } from './referee/excuses.js';

export const blankTally = () => ({
  histories: 0,
  calls: 0,
  terminations: 0,
  terminationsAmidFaults: 0,
  failures: [] as { seed: number; violation: string }[],
  /** By cause. */
  harm: {} as Record<string, { pods: number; unmarked: number }>,
  harmfulHistories: 0,
  /** Those in which a pod ended on an unmarked node. */
  harmfulSeeds: [] as number[],
  excuses: {} as Record<string, number>,
  /** In how many histories each feature really happened, and each change of phase was written. */
  features: {} as Record<string, number>,
  transitions: {} as Record<string, number>,
  unexplainedWrites: [] as { seed: number; write: string }[],
});

export function addTo(total, part) {
  for (const [key, value] of Object.entries(part)) {
    if (Array.isArray(value)) total[key].push(...value);
    else if (typeof value === 'number') total[key] = (total[key] ?? 0) + value;
    else total[key] = addTo(total[key] ?? {}, value);
  }
  return total;
}

const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

const row = (figure, words) => `${String(figure).padStart(8)}  ${words}`;

export function describeTally(tally: ReturnType<typeof blankTally>) {
  const { histories, calls, terminations, terminationsAmidFaults, failures, harm, excuses, features } = tally;
  const harmRows = Object.entries(harm).map(([cause, { pods, unmarked }]) =>
    row(pods, `${cause} (${unmarked} on unmarked nodes)`),
  );
  const unmarkedSeeds = tally.harmfulSeeds.toSorted((a, b) => a - b).join(' ');
  return [
    'Histories in which each feature really happened:',
    ...FEATURES.map(([name, { shows }]) => row(percent(features[name] ?? 0, histories), `${name}: ${shows[0]}`)),
    '',
    'Excuses used:',
    ...EXCUSES.map((name) => row(excuses[name] ?? 0, name)),
    '',
    `Running pods that ended against what was asked, in ${tally.harmfulHistories} histories, by cause:`,
    ...(harmRows.length > 0 ? harmRows.sort() : [row(0, 'none')]),
    ...(unmarkedSeeds ? [`Seeds with harm on an unmarked node: ${unmarkedSeeds}`] : []),
    '',
    ...tally.unexplainedWrites.map(
      ({ seed, write }) => `In seed ${seed}, the table of phases does not explain ${write}.`,
    ),
    ...failures.toSorted((a, b) => a.seed - b.seed).map(({ seed, violation }) => `Seed ${seed}: ${violation}`),
    `${failures.length} of ${histories} histories broke a guarantee. They made ${calls} calls and ended ${terminations} machines, ${percent(terminationsAmidFaults, terminations)} of them while faults went on.`,
  ].join('\n');
}
