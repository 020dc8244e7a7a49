#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import packageJson from '../package.json' with { type: 'json' };
import { InputError, messageOf } from '../shared/basics/errors.js';
import { addAdmit } from './commands/admit.js';
import { addDoctor } from './commands/doctor.js';
import { addExplain } from './commands/explain.js';
import { addManifests } from './commands/manifests.js';
import { addMark } from './commands/mark.js';
import { addPause } from './commands/pause.js';
import { addPlan } from './commands/plan.js';
import { addResume } from './commands/resume.js';
import { addStatus } from './commands/status.js';
import { addSweep } from './commands/sweep.js';
import { addTemplate } from './commands/template.js';
import { addUninstall } from './commands/uninstall.js';
import { addUnmark } from './commands/unmark.js';
import { tell } from './output.js';

const EXIT = { done: 0, failed: 1, badInput: 2 } as const;

const HINTS: [RegExp, string][] = [
  [/Region is missing/, 'Set AWS_REGION. With Kubernetes access alone, pass --kubeconfig.'],
  [/Could not load credentials/, 'Sign in to AWS. With Kubernetes access alone, pass --kubeconfig.'],
  [
    /Cannot find package '(aws-cdk-lib|constructs)'/,
    'Install it beside node-medic: npm install aws-cdk-lib constructs',
  ],
  [/answered 401/, 'The cluster does not know you: you need an access entry, or pass --kubeconfig.'],
];

// The SDK is bundled at a version that supports Node 20, so its notice about later ones does not apply.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

// A reader such as head may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? EXIT.done : EXIT.failed),
);

const program = new Command('node-medic')
  .description('Replaces bad EKS nodes without harming running jobs.')
  .version(packageJson.version)
  .option('--config <file>', 'the configuration (default: node-medic.yaml, if there is one)')
  .addOption(new Option('-o, --output <format>', 'json for programs').choices(['text', 'yaml', 'json']))
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (text) => tell(text.trimEnd()) })
  .addHelpText(
    'after',
    '\nExample:\n  node-medic status --cluster prod\n\nExit codes: 0 done, 1 failed, 2 bad input or usage.',
  )
  .exitOverride();

const commands = [
  addStatus,
  addMark,
  addUnmark,
  addPause,
  addResume,
  addDoctor,
  addSweep,
  addPlan,
  addExplain,
  addAdmit,
  addManifests,
  addTemplate,
  addUninstall,
];
for (const add of commands) add(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  } else {
    const message = messageOf(error);
    tell([`error: ${message}`, ...HINTS.filter(([cause]) => cause.test(message)).map(([, hint]) => hint)].join('\n'));
    process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failed;
  }
}
