import { readFileSync } from 'node:fs';
import type { ClusterConfig } from './runtime.js';

/** The variables through which the stack talks to its functions. */
export const ENV = {
  cluster: 'NODE_MEDIC_CLUSTER',
  /** The configuration as JSON or, when that outgrows the environment, the path of a file in a layer. */
  config: 'NODE_MEDIC_CONFIG',
  /** The reaper has it when `notices` is on. */
  noticeTopic: 'NODE_MEDIC_NOTICE_TOPIC_ARN',
  webhookUrl: 'NODE_MEDIC_WEBHOOK_URL',
  webhookSecret: 'NODE_MEDIC_WEBHOOK_SECRET',
} as const;

export function requireVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`the environment variable ${name} is not set`);
  return value;
}

/** The construct has validated the configuration and filled in its defaults, which keeps the schema out of cold starts. */
export function configFromEnvironment(): ClusterConfig {
  const source = requireVariable(ENV.config);
  const json = source.startsWith('{') ? source : readFileSync(source, 'utf8');
  return { ...JSON.parse(json), cluster: requireVariable(ENV.cluster) };
}
