import type { Command } from 'commander';
import { sameData } from '../../shared/basics/collections.js';
import { plain } from '../../shared/basics/text.js';
import { isFailing, ledgerStore, resumed } from '../../shared/state/ledger.js';
import { type CommonOptions, configOf, defineCommand, live } from '../command.js';
import { connectKube, wakeReaper } from '../connect.js';
import { print } from '../output.js';

async function resume(group: string | undefined, options: CommonOptions): Promise<void> {
  const config = await configOf(options);
  const store = ledgerStore(await connectKube(options, config));
  const before = await store.read();
  const { pauses } = await store.update((ledger) => resumed(ledger, group));
  const changed = !sameData(before, resumed(before, group));
  const woken = changed && (await wakeReaper(config));
  const scope = group === undefined ? 'every group' : `group ${plain(group)}`;
  const ofGroups = [
    ...before.pauses.flatMap((pause) => pause.group ?? []),
    ...Object.values(before.groups)
      .filter(isFailing)
      .map(({ name }) => name),
  ];
  const including =
    group === undefined && ofGroups.length > 0 ? ` That also ends the pause of ${plain(ofGroups.join(', '))}.` : '';
  const left = pauses.map(
    (pause) => `Still paused: ${pause.group === undefined ? 'everything; run node-medic resume' : plain(pause.group)}`,
  );
  print(options, { resumed: changed, pauses, woken }, () => [
    changed ? `Resumed ${scope}.${including}` : `There was no pause to end for ${scope}.`,
    ...left,
  ]);
}

export function addResume(program: Command): void {
  live(
    defineCommand(
      program,
      'resume [group]',
      'end a pause, yours or one after failed replacements',
      'node-medic resume web',
    ),
  ).action((group: string | undefined, _, command: Command) => resume(group, command.optsWithGlobals()));
}
