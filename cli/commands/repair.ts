import type { Command } from 'commander';
import type { Advice } from '../../shared/names/commands.js';
import { asAdvice } from '../../shared/names/commands.js';
import { repairLedgers } from '../repair/ledgers.js';
import { repairObjects } from '../repair/objects.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';

async function repair(options: CommonOptions): Promise<void> {
  const session = await Session.connect(options);
  await session.readDeployed();
  const done: (string | Advice)[] = [];
  try {
    done.push(...(await repairLedgers(session.kube, session.clock.now())));
    done.push(...(await repairObjects(session)));
  } finally {
    // What was done must be told even if the rest failed.
    const changes = done.map((each) => asAdvice(each).message);
    if (done.length > 0) session.conclude({ changes }, [`In ${session.where}:`, ...done]);
  }
  if (done.length === 0) session.conclude({ changes: [] }, [`Nothing in ${session.where} needs repair.`]);
}

export function addRepair(program: Command): void {
  const summary = 'restore our own ConfigMaps, roles and webhook';
  live(defineCommand(program, 'repair', summary, 'node-medic repair --cluster prod')).action((_, command: Command) =>
    repair(command.optsWithGlobals()),
  );
}
