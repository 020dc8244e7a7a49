import type { Command } from 'commander';
import { plain } from '../../shared/basics/text.js';
import { ledgerStore } from '../../shared/state/ledger.js';
import { type CommonOptions, configOf, defineCommand, live } from '../command.js';
import { connectKube, ensureNamespace } from '../connect.js';
import { checkGroupName } from '../group-names.js';
import { print } from '../output.js';

async function pause(group: string | undefined, options: CommonOptions & { reason?: string }): Promise<void> {
  const kube = await connectKube(options, await configOf(options));
  const store = ledgerStore(kube);
  if (group !== undefined) await checkGroupName(kube, await store.read(), group);
  await ensureNamespace(kube);
  const entry = { group, at: Date.now(), reason: options.reason && plain(options.reason, 200) };
  const { pauses } = await store.update((ledger) => ({
    ...ledger,
    pauses: [...ledger.pauses.filter((each) => each.group !== group), entry],
  }));
  const [scope, undo] = group === undefined ? ['every group', ''] : [`group ${plain(group)}`, ` ${plain(group)}`];
  print(options, { pauses }, () => [
    `Paused ${scope}: no further eviction or termination starts.`,
    `To go on: node-medic resume${undo}`,
  ]);
}

export function addPause(program: Command): void {
  live(
    defineCommand(
      program,
      'pause [group]',
      'the emergency stop, for one group or everything',
      'node-medic pause --reason "incident 42"',
    ),
  )
    .option('--reason <text>', 'a note that status shows')
    .action((group: string | undefined, _, command: Command) => pause(group, command.optsWithGlobals()));
}
