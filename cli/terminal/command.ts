import type { Command } from 'commander';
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
    .option('--context <name>', "the kubeconfig's context (default: its current one)");

/** For offline commands. Live ones open a Session. */
export const configOf = async ({ config, cluster }: CommonOptions): Promise<Config> =>
  (await loadConfig(config, cluster)).config;
