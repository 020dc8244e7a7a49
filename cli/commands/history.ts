import { type Command, Option } from 'commander';
import { InputError } from '../../shared/basics/errors.js';
import { fitsPattern } from '../../shared/basics/text.js';
import { type HistoryEntry, historyStore, MOST_ENTRIES, toHistoryRecord } from '../../shared/state/history.js';
import { entryLines, summaryLines } from '../history/render.js';
import { FACETS, type Facet, summarize } from '../history/summary.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { print, wrap } from '../terminal/output.js';
import type { Moment } from '../terminal/time-flags.js';
import { momentParser } from '../terminal/time-flags.js';

interface HistoryOptions extends CommonOptions {
  since?: Moment;
  until?: Moment;
  node?: string;
  group?: string;
  by?: Facet;
}

function isWanted(
  entry: HistoryEntry,
  { since, until, node = '*', group = '*' }: HistoryOptions,
  now: number,
): boolean {
  const isStillDraining = entry.unconfirmed && entry.outcome === 'interrupted';
  return (
    !isStillDraining &&
    (!since || entry.endedAt >= since(now)) &&
    (!until || entry.endedAt <= until(now)) &&
    (fitsPattern(node, entry.node) || fitsPattern(node, entry.instanceId)) &&
    fitsPattern(group, entry.group ?? '')
  );
}

async function history(options: HistoryOptions): Promise<void> {
  const { kube, clock, where } = await Session.open(options);
  const { since, until } = options;
  if (since && until && since(clock.now()) > until(clock.now())) throw new InputError('--since is later than --until');
  const all = (await historyStore(kube).read()).entries;
  const wanted = all.filter((entry) => isWanted(entry, options, clock.now()));
  const entries = wanted.toSorted((a, b) => a.endedAt - b.endedAt).map(toHistoryRecord);
  const summary = options.by && summarize(entries, options.by);
  print(options, { entries, summary }, () => {
    if (all.length === 0) return wrap(`The history of ${where} is empty.`);
    if (entries.length === 0) return wrap(`Nothing in the history of ${where} matches.`);
    const limit =
      all.length >= MOST_ENTRIES ? [`Only the latest ${MOST_ENTRIES} are kept; the log has older ones.`] : [];
    return [...(summary ? summaryLines(summary, options.by) : entryLines(entries)), ...limit];
  });
}

export function addHistory(program: Command): void {
  live(
    defineCommand(
      program,
      'history',
      'show which nodes went, when and why',
      'node-medic history --since 24h',
      'node-medic history --group gpu --by reason',
    ),
  )
    .option(
      '--since <time>',
      'only what ended since then: 24h, or a date in UTC such as 2027-01-31',
      momentParser('startOf'),
    )
    .option('--until <time>', 'only what ended until then; a date includes its whole day', momentParser('endOf'))
    .option('--node <name>', 'only this node or instance id, with * and ?')
    .option('--group <name>', 'only this group, with * and ?')
    .addOption(new Option('--by <what>', 'count the entries instead of listing them').choices(Object.keys(FACETS)))
    .action((_, command: Command) => history(command.optsWithGlobals()));
}
