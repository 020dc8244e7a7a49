#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import packageJson from '../package.json' with { type: 'json' };
import { InputError, messageOf } from '../shared/basics/errors.js';
import { addAdmit } from './commands/admit.js';
import { addDoctor } from './commands/doctor.js';
import { addExplain } from './commands/explain.js';
import { addHistory } from './commands/history.js';
import { addInit } from './commands/init.js';
import { addManifests } from './commands/manifests.js';
import { addMark } from './commands/mark.js';
import { addMute, addUnmute } from './commands/mute.js';
import { addPause } from './commands/pause.js';
import { addPlan } from './commands/plan.js';
import { addRepair } from './commands/repair.js';
import { addResume } from './commands/resume.js';
import { addRoll } from './commands/roll.js';
import { addStatus } from './commands/status.js';
import { addSweep } from './commands/sweep.js';
import { addTemplate } from './commands/template.js';
import { addUninstall } from './commands/uninstall.js';
import { addUnmark } from './commands/unmark.js';
import { addWait } from './commands/wait.js';
import { withCommandFirst } from './terminal/command.js';
import { hintsFor } from './terminal/hints.js';
import { tell } from './terminal/output.js';
import { aimed } from './terminal/suggestions.js';

const EXIT = { done: 0, failed: 1, badInput: 2 } as const;

// The SDK is bundled at a version that supports Node 20, so its notice about later ones does not apply.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

// A reader such as head may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? EXIT.done : EXIT.failed),
);

const program = new Command('node-medic')
  .description('Finds bad EKS nodes and rolls old ones, while jobs finish and services stay up.')
  .version(packageJson.version)
  .option('--config <file>', 'the configuration (default: node-medic.yaml, or else the deployed one)')
  .addOption(new Option('-o, --output <format>', 'how to print the result').choices(['text', 'yaml', 'json']))
  .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
  .configureOutput({ outputError: (text) => tell(text.trimEnd()) })
  .addHelpText(
    'after',
    '\nExample:\n  node-medic status --cluster prod\n\nExit codes: 0 done, 1 failed, 2 bad input or usage.',
  )
  .exitOverride();

const COMMANDS = {
  'Commands:': [
    addStatus,
    addHistory,
    addMark,
    addUnmark,
    addRoll,
    addWait,
    addPause,
    addResume,
    addMute,
    addUnmute,
    addDoctor,
    addRepair,
    addSweep,
  ],
  'To try things out, with no cluster:': [addPlan, addExplain, addAdmit],
  'To install and to leave:': [addInit, addTemplate, addManifests, addUninstall],
};
for (const [heading, commands] of Object.entries(COMMANDS)) {
  program.commandsGroup(heading);
  for (const add of commands) add(program);
}

let chosen = program;
program.hook('preAction', (_, command) => {
  chosen = command;
});

try {
  await program.parseAsync(withCommandFirst(process.argv.slice(2)), { from: 'user' });
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  } else {
    const hints = hintsFor(error, chosen.name()).map((hint) => aimed(hint, chosen.opts()).message);
    tell([`error: ${messageOf(error)}`, ...hints].join('\n'));
    process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failed;
  }
}
