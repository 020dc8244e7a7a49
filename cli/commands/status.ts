import type { Command } from 'commander';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { SECOND, systemClock } from '../../shared/basics/time.js';
import { Session } from '../session/session.js';
import { statusLines } from '../status/render.js';
import { readStatus } from '../status/report.js';
import type { StatusReport } from '../status/shape.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { print, tell, toJson } from '../terminal/output.js';

const REFRESH = 2 * SECOND;
const CLEAR_SCREEN = '\u001b[H\u001b[2J';

/** A terminal is redrawn. A pipe gets a report whenever something changes, as one line if it is JSON. */
function follower(options: CommonOptions, session: Session): (report: StatusReport) => void {
  let last = '';
  return (report) => {
    const lines = statusLines(report, session);
    if (process.stdout.isTTY && options.output !== 'json') {
      const room = process.stdout.rows - 2;
      const shown =
        room > 0 && lines.length > room ? [...lines.slice(0, room), `… ${lines.length - room} more lines`] : lines;
      process.stdout.write(`${CLEAR_SCREEN}${shown.join('\n')}\n`);
      return;
    }
    const json = toJson(report);
    if (json !== last) process.stdout.write(options.output === 'json' ? `${json}\n` : `${lines.join('\n')}\n\n`);
    last = json;
  };
}

async function status(options: CommonOptions & { watch?: boolean }): Promise<void> {
  if (options.watch && options.output === 'yaml') throw new InputError('--watch prints text or json');
  const session = await Session.open(options);
  const report = await readStatus(session);
  if (!options.watch) return print(options, report, () => statusLines(report, session));
  const show = follower(options, session);
  show(report);
  for (;;) {
    await systemClock.sleep(REFRESH);
    await readStatus(session).then(show, (error: unknown) => tell(`warning: ${messageOf(error)}`));
  }
}

export function addStatus(program: Command): void {
  live(
    defineCommand(
      program,
      'status',
      'show each marked or reported node, and what it waits for',
      'node-medic status --watch',
    ),
  )
    .option('-w, --watch', 'keep it up to date until Ctrl-C')
    .action((_, command: Command) => status(command.optsWithGlobals()));
}
