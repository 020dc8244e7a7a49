import { type Command, Option } from 'commander';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { SECOND, systemClock } from '../../shared/basics/time.js';
import { checkGroups } from '../cluster/group-members.js';
import { selectNodes } from '../cluster/select-nodes.js';
import { Session } from '../session/session.js';
import { personNeededFor } from '../status/person-needed.js';
import { statusLines } from '../status/render.js';
import { readStatus } from '../status/report.js';
import { narrowedTo, narrowedToNodes } from '../status/scope.js';
import type { StatusReport } from '../status/shape.js';
import { type CommonOptions, defineCommand, groupsOption, live } from '../terminal/command.js';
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

interface StatusOptions extends CommonOptions {
  watch?: boolean;
  check?: boolean;
  group?: string[];
}

function check(report: StatusReport, session: Session): void {
  const needs = personNeededFor(report, session.clock.now());
  if (needs.length === 0) return;
  tell(
    `A person is needed: ${nameSome(needs.map(({ reason, node, group }) => [reason, node ?? group].filter(Boolean).join(' on ')))}.`,
  );
  process.exitCode = 1;
}

async function status(names: string[], options: StatusOptions): Promise<void> {
  if (options.watch && options.output === 'yaml') throw new InputError('--watch prints text or json');
  const { group: groups = [] } = options;
  const session = await Session.open(options);
  const [chosen] = await Promise.all([selectNodes(session.kube, names, undefined), checkGroups(session, groups)]);
  const read = async (): Promise<StatusReport> =>
    narrowedToNodes(narrowedTo(await readStatus(session), groups), chosen);
  const report = await read();
  if (!options.watch) {
    print(options, report, () => statusLines(report, session));
    return options.check ? check(report, session) : undefined;
  }
  const show = follower(options, session);
  show(report);
  for (;;) {
    await systemClock.sleep(REFRESH);
    await read().then(show, (error: unknown) => tell(`warning: ${messageOf(error)}`));
  }
}

export function addStatus(program: Command): void {
  live(
    defineCommand(
      program,
      'status [nodes...]',
      'show each marked or reported node, and what it waits for',
      'node-medic status --watch',
      'node-medic status --group gpu --check',
    ),
  )
    .option('-w, --watch', 'keep it up to date until Ctrl-C')
    .addOption(groupsOption())
    .addOption(new Option('--check', 'exit 1 if a person is needed').conflicts('watch'))
    .action((names: string[], _, command: Command) => status(names, command.optsWithGlobals()));
}
