// The condition rules that `init` writes are those of the manual's examples, which the package ships.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { loadConfig } from '../../shared/config/load.js';
import type { ConfigInput } from '../../shared/config/schema.js';

export type ConditionRule = NonNullable<NonNullable<ConfigInput['health']>['conditions']>[number];

export type ReadyRules = Record<'problemDetector' | 'monitoringAgent' | 'gpus', ConditionRule[]>;

async function rulesIn(example: string): Promise<ConditionRule[]> {
  const root = dirname(createRequire(import.meta.url).resolve('eks-node-medic/package.json'));
  const { input } = await loadConfig(join(root, 'docs/examples', `${example}.yaml`));
  return input.health?.conditions ?? [];
}

export const readReadyRules = async (): Promise<ReadyRules> => ({
  problemDetector: await rulesIn('node-problem-detector'),
  monitoringAgent: await rulesIn('node-monitoring-agent'),
  gpus: await rulesIn('gpu-faults'),
});
