import type { Command } from 'commander';
import { SECOND, systemClock } from '../../shared/basics/time.js';
import type { Advice } from '../../shared/names/commands.js';
import { bestEffort } from '../../shared/run/runtime.js';
import { checkGroups } from '../cluster/group-members.js';
import { Session } from '../session/session.js';
import { type Need, personNeededFor } from '../status/person-needed.js';
import { readStatus } from '../status/report.js';
import { narrowedTo } from '../status/scope.js';
import type { StatusReport } from '../status/shape.js';
import { type CommonOptions, defineCommand, groupsOption, live } from '../terminal/command.js';
import { stderrLog } from '../terminal/output.js';
import { adviseMedic, withPrefix } from '../terminal/suggestions.js';
import { parseTimeFlag } from '../terminal/time-flags.js';
import { progressOf, progressPrinter } from '../wait/progress.js';

const SHORTEST_REST = 2 * SECOND;
/** A report on a large roll takes many calls, so the rest is this many times as long as the reading was. */
const REST_PER_READING = 4;
const MOST_NEEDS_SHOWN = 5;

interface WaitOptions extends CommonOptions {
  group?: string[];
  timeout?: number;
}

interface Reading {
  report: StatusReport;
  at: number;
  took: number;
}

interface Ending {
  result: 'done' | 'personNeeded' | 'timedOut';
  needs: Need[];
  sentences: (string | Advice)[];
}

function endingOf(isDone: boolean, needs: Need[], isLate: boolean): Ending | undefined {
  if (isDone) return { result: 'done', needs: [], sentences: ['Done: no removal is left to wait for.'] };
  const shown = needs.slice(0, MOST_NEEDS_SHOWN).map((need) => withPrefix(need.node ? `${need.node}: ` : '', need));
  if (needs.length > 0) return { result: 'personNeeded', needs, sentences: ['A person is needed.', ...shown] };
  const timedOut = adviseMedic('Timed out. The removals go on.', 'To see them', 'status');
  return isLate ? { result: 'timedOut', needs, sentences: [timedOut] } : undefined;
}

async function wait(options: WaitOptions): Promise<void> {
  const { group: groups = [], timeout = Number.POSITIVE_INFINITY, output = 'text' } = options;
  const deadline = systemClock.now() + timeout;
  const session = await Session.open(options);
  await checkGroups(session, groups);
  const show = progressPrinter(output === 'text' ? process.stdout : process.stderr);
  const read = async (): Promise<Reading> => {
    const startedAt = systemClock.now();
    const report = narrowedTo(await readStatus(session), groups);
    return { report, at: session.clock.now(), took: systemClock.now() - startedAt };
  };
  let reading = await read();
  for (;;) {
    const { report, at, took } = reading;
    const { remaining, lines } = progressOf(report);
    show(lines, at);
    const ending = endingOf(lines.length === 0, personNeededFor(report, at), systemClock.now() >= deadline);
    if (ending) {
      if (ending.result !== 'done') process.exitCode = 1;
      return session.conclude(
        { result: ending.result, remaining, needs: ending.needs.map(session.aim) },
        ending.sentences,
      );
    }
    await systemClock.sleep(Math.min(Math.max(SHORTEST_REST, REST_PER_READING * took), deadline - systemClock.now()));
    // A wait of hours must outlast an API server that is away for a moment.
    reading = (await bestEffort(stderrLog, 'read the status', read())) ?? reading;
  }
}

export function addWait(program: Command): void {
  const summary = 'wait until rolls and other removals are over, or a person is needed';
  live(defineCommand(program, 'wait', summary, 'node-medic wait --group web --timeout 4h'))
    .addOption(groupsOption())
    .option('--timeout <time>', 'give up after this long, such as 4h (default: never)', parseTimeFlag)
    .action((_, command: Command) => wait(command.optsWithGlobals()));
}
