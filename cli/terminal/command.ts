import { type Command, Option } from 'commander';
import { loadConfig } from '../../shared/config/load.js';
import type { Config } from '../../shared/config/schema.js';

export interface CommonOptions {
  config?: string;
  output?: string;
  cluster?: string;
  kubeconfig?: string;
  context?: string;
}

/** Adds a command whose help ends with examples. */
export function defineCommand(program: Command, usage: string, summary: string, ...examples: string[]): Command {
  const shown = examples.map((example) => `  ${example}`).join('\n');
  return program.command(usage).description(summary).addHelpText('after', `\nExample:\n${shown}`);
}

/** For commands that talk to a cluster. */
export const live = (command: Command): Command =>
  command
    .option('--cluster <name>', 'the EKS cluster, reached with your AWS credentials')
    .option('--kubeconfig <file>', 'reach Kubernetes through this file, not through AWS')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    // People who alias kubectl pass it out of habit, and nodes have no namespace.
    .addOption(new Option('-n, --namespace <name>').hideHelp());

export const groupsOption = (): Option =>
  new Option('--group <name>', 'only this group; may be given several times').argParser(
    (name, names: string[] = []) => [...names, name],
  );

const FLAG_WITH_VALUE = /^(--(cluster|kubeconfig|context|namespace|config|output)|-n|-o)(=.*)?$/;

/** kubectl takes its flags before the command too, as in `kubectl node-medic --context prod status`. */
export function withCommandFirst(args: readonly string[]): string[] {
  let index = 0;
  while (FLAG_WITH_VALUE.test(args[index] ?? '')) index += args[index]?.includes('=') ? 1 : 2;
  return [...args.slice(index, index + 1), ...args.slice(0, index), ...args.slice(index + 1)];
}

/** For offline commands. Live ones open a Session. */
export const configOf = async ({ config, cluster }: CommonOptions): Promise<Config> =>
  (await loadConfig(config, cluster)).config;
