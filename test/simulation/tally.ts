// What a run adds up, and how it is printed.
import { nameSome } from '../../shared/basics/text.js';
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
  /** Nodes, in the histories that have `stuckPods`. A broken node is missed only if it had stuck pods for long enough. */
  finding: { broken: 0, found: 0, missed: 0, blamed: 0 },
  missingSeeds: [] as number[],
  blamingSeeds: [] as number[],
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

function describeFinding({ finding: { broken, found, missed, blamed }, missingSeeds, blamingSeeds }) {
  const some = (seeds) =>
    seeds.length > 0
      ? `; seeds ${nameSome(
          seeds.toSorted((a, b) => a - b),
          10,
        )}`
      : '';
  return [
    `Of ${broken} nodes that were broken so that new pods hang:`,
    row(
      found,
      `were found: ${percent(found, found + missed)} of those found or missed, and ${percent(found, broken)} of all`,
    ),
    row(missed, `were missed, though they were Ready with three stuck pods for 10 minutes${some(missingSeeds)}`),
    row(broken - found - missed, 'had fewer stuck pods, or were emptied or lost before then'),
    `Healthy nodes that were blamed for stuck pods: ${blamed}${some(blamingSeeds)}`,
  ];
}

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
    ...describeFinding(tally),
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
