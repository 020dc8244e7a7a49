import type { Command } from 'commander';
import { plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { controlsStore, withPauseEnd } from '../../shared/state/controls.js';
import { ledgerStore, withPause } from '../../shared/state/ledger.js';
import { checkGroupName, describeScope, withResume } from '../cluster/group-names.js';
import { inspectLedger } from '../cluster/ledgers.js';
import { replaceDamagedLedger } from '../repair/ledgers.js';
import { ensureNamespace } from '../session/connect.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { withPrefix } from '../terminal/suggestions.js';
import { parseTimeFlag } from '../terminal/time-flags.js';

interface PauseOptions extends CommonOptions {
  reason?: string;
  for?: number;
}

async function pause(group: string | undefined, options: PauseOptions): Promise<void> {
  const session = await Session.open(options);
  const { kube, clock } = session;
  const { value: ledger, fault } = await inspectLedger(kube, clock.now());
  if (group !== undefined) await checkGroupName(session, ledger, group);
  await ensureNamespace(kube);
  const repairs = fault?.kind === 'damaged' ? [await replaceDamagedLedger(kube, clock.now())] : [];
  const entry = { group, at: clock.now(), reason: options.reason && plain(options.reason, 200) };
  const until = options.for && entry.at + options.for;
  if (until) await controlsStore(kube).update((current) => withPauseEnd(current, entry, until));
  const { pauses } = await ledgerStore(kube).update((current) => withPause(current, entry));
  session.conclude({ pauses: pauses.map((each) => (each === entry ? { ...each, until } : each)) }, [
    `Paused ${describeScope(group)} in ${session.where}${until ? ` until ${timestamp(until)}` : ''}. No further eviction or termination starts.`,
    ...repairs,
    ...(fault?.kind === 'stuckLock' ? [withPrefix(`${fault.message} `, fault.fix)] : []),
    withResume('', group),
  ]);
}

export function addPause(program: Command): void {
  live(
    defineCommand(
      program,
      'pause [group]',
      'stop all evictions and terminations, or those of one group',
      'node-medic pause --for 2h --reason "incident 42"',
    ),
  )
    .option('--for <time>', 'end the pause after this long, such as 2h', parseTimeFlag)
    .option('--reason <text>', 'a note that status shows')
    .action((group: string | undefined, _, command: Command) => pause(group, command.optsWithGlobals()));
}
