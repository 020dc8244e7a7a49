import type { Command } from 'commander';
import { sameData } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { formatDuration } from '../../shared/basics/time.js';
import { isFailing, type Ledger, ledgerStore, resumed } from '../../shared/state/ledger.js';
import { describeScope, withResume } from '../cluster/group-names.js';
import { liftOutages } from '../cluster/outages.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { confirm } from '../terminal/confirm.js';
import { tell } from '../terminal/output.js';

interface ResumeOptions extends CommonOptions {
  keepGroups?: boolean;
  yes?: boolean;
}

const failingGroups = ({ groups }: Ledger): string[] =>
  Object.values(groups)
    .filter(isFailing)
    .map(({ name }) => name);

/** Other people may have paused for reasons of their own. */
async function confirmEndingAll({ where, clock }: Session, ledger: Ledger): Promise<void> {
  const lines = [
    ...ledger.pauses.map(
      ({ group, at, reason }) =>
        `  ${describeScope(group)}, paused ${formatDuration(clock.now() - at)} ago${reason ? `: ${reason}` : ''}`,
    ),
    ...failingGroups(ledger).map((name) => `  group ${name}, paused after failed replacements`),
  ];
  if (lines.length === 0) return;
  tell([`This ends every pause in ${where}:`, ...lines].join('\n'));
  await confirm('Resume all of them?');
}

async function resume(group: string | undefined, options: ResumeOptions): Promise<void> {
  if (group !== undefined && options.keepGroups) throw new InputError('give either a group or --keep-groups');
  const session = await Session.open(options);
  const store = ledgerStore(session.kube);
  const before = await store.read();
  const endsAll = group === undefined && !options.keepGroups;
  if (endsAll && process.stdin.isTTY && !options.yes) await confirmEndingAll(session, before);

  const change = (ledger: Ledger): Ledger =>
    options.keepGroups
      ? { ...ledger, pauses: ledger.pauses.filter((pause) => pause.group !== undefined) }
      : resumed(ledger, group);
  const { pauses } = await store.update(change);
  const endedPause = !sameData(before, change(before));
  const outages = options.keepGroups ? undefined : await liftOutages(session, group);
  const changed = endedPause || outages?.lifted === true;
  const woken = changed && (await session.wakeReaper());

  const scope = `${options.keepGroups ? 'every group that has no pause of its own' : describeScope(group)} in ${session.where}`;
  const alsoEnded = endsAll ? [...before.pauses.flatMap((pause) => pause.group ?? []), ...failingGroups(before)] : [];
  session.conclude({ resumed: changed, pauses, woken }, [
    endedPause ? `Resumed ${scope}.` : `There was no pause to end for ${scope}.`,
    ...(outages?.sentences ?? []),
    ...(alsoEnded.length > 0 ? [`That also ends the pause of ${alsoEnded.join(', ')}.`] : []),
    ...pauses.map((each) => withResume(`Still paused: ${describeScope(each.group)}.`, each.group)),
    ...(changed && !woken ? ['Nodes show their old reason until the next sweep, within a minute.'] : []),
  ]);
}

export function addResume(program: Command): void {
  live(defineCommand(program, 'resume [group]', "end a group's pause, or every pause", 'node-medic resume web'))
    .option('--keep-groups', 'end only the pause of everything, not those of single groups')
    .option('-y, --yes', 'do not ask before ending every pause')
    .action((group: string | undefined, _, command: Command) => resume(group, command.optsWithGlobals()));
}
