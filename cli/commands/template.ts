import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { stackNameOf } from '../../infra/stack-name.js';
import { isZipOf, MODULE_FILE, moduleHeading, TEMPLATE_FILE } from '../../infra/template/files.js';
import { InputError } from '../../shared/basics/errors.js';
import { count, nameSome } from '../../shared/basics/text.js';
import { loadConfig } from '../../shared/config/load.js';
import { type CommonOptions, defineCommand } from '../terminal/command.js';
import { print, tell } from '../terminal/output.js';

/** The files of an earlier run for this stack. Anything else in the folder is someone's work, so it is refused. */
function earlierFiles(folder: string, stackName: string): string[] {
  const found = statSync(folder, { throwIfNoEntry: false });
  if (!found) return [];
  if (!found.isDirectory()) throw new InputError(`--out: ${folder} is not a folder`);
  const entries = readdirSync(folder, { withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ name }) => name);
  const hasOurModule =
    files.includes(MODULE_FILE) && readFileSync(join(folder, MODULE_FILE), 'utf8').includes(moduleHeading(stackName));
  const ours = hasOurModule
    ? files.filter((name) => name === MODULE_FILE || name === TEMPLATE_FILE || isZipOf(stackName, name))
    : [];
  const others = entries.map(({ name }) => name).filter((name) => !ours.includes(name));
  if (others.length > 0)
    throw new InputError(
      `--out: ${folder} holds files that this command did not write for the stack ${stackName} (${nameSome(others)}). Name a new or empty folder.`,
    );
  return ours;
}

async function writeTemplate(options: CommonOptions & { out: string }): Promise<void> {
  const { out } = options;
  if (!out) throw new InputError('--out: must name a folder');
  const loaded = await loadConfig(options.config, options.cluster);
  const { cluster } = loaded.config;
  if (!cluster) throw new InputError('no cluster: pass --cluster, or set cluster in node-medic.yaml');
  const stackName = stackNameOf(cluster);
  const earlier = earlierFiles(out, stackName);
  // Late, because it loads the CDK.
  const { synthesizePlainStack } = await import('../../infra/template/synthesize.js');
  const { files, warnings } = synthesizePlainStack(loaded);

  mkdirSync(out, { recursive: true });
  for (const [name, content] of files) writeFileSync(join(out, name), content);
  for (const name of earlier) if (!files.has(name)) rmSync(join(out, name));

  for (const warning of warnings) tell(`warning: ${warning}`);
  print(options, { stackName, files: [...files.keys()] }, () => [
    `Wrote ${count(files.size, 'file')} for the stack ${stackName} to ${out}.`,
    `Use the folder as a Terraform module, or upload its zips and deploy ${TEMPLATE_FILE}.`,
  ]);
}

export function addTemplate(program: Command): void {
  defineCommand(
    program,
    'template',
    'write the stack for Terraform or plain CloudFormation',
    'node-medic template --cluster prod --out modules/node-medic-prod',
  )
    .requiredOption('--out <folder>', 'a new or empty folder, or one from an earlier run')
    .option('--cluster <name>', 'the EKS cluster')
    .action((_, command: Command) => writeTemplate(command.optsWithGlobals()));
}
