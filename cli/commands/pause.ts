import type { Command } from 'commander';
import { plain } from '../../shared/basics/text.js';
import { ledgerStore } from '../../shared/state/ledger.js';
import { type CommonOptions, defineCommand, live } from '../command.js';
import { ensureNamespace } from '../connect.js';
import { checkGroupName, describeScope, resumeCommand } from '../group-names.js';
import { inspectLedger } from '../ledgers.js';
import { replaceDamagedLedger } from '../repair/ledgers.js';
import { Session } from '../session.js';

async function pause(group: string | undefined, options: CommonOptions & { reason?: string }): Promise<void> {
  const session = await Session.open(options);
  const { kube, clock } = session;
  const { value: ledger, fault } = await inspectLedger(kube, clock.now());
  if (group !== undefined) await checkGroupName(kube, ledger, group, clock.now());
  await ensureNamespace(kube);
  const repairs = fault?.kind === 'damaged' ? [await replaceDamagedLedger(kube, clock.now())] : [];
  const entry = { group, at: clock.now(), reason: options.reason && plain(options.reason, 200) };
  const { pauses } = await ledgerStore(kube).update((current) => ({
    ...current,
    pauses: [...current.pauses.filter((each) => each.group !== group), entry],
  }));
  session.conclude({ pauses }, [
    `Paused ${describeScope(group)} in ${session.where}. No further eviction or termination starts.`,
    ...repairs,
    ...(fault?.kind === 'stuckLock' ? [`${fault.message} ${fault.fix}`] : []),
    `To go on: ${resumeCommand(group, pauses)}`,
  ]);
}

export function addPause(program: Command): void {
  live(
    defineCommand(
      program,
      'pause [group]',
      'stop all evictions and terminations, or those of one group',
      'node-medic pause --reason "incident 42"',
    ),
  )
    .option('--reason <text>', 'a note that status shows')
    .action((group: string | undefined, _, command: Command) => pause(group, command.optsWithGlobals()));
}
