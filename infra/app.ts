import { App, Stack } from 'aws-cdk-lib';
import { InputError } from '../shared/basics/errors.js';
import { loadConfig } from '../shared/config/load.js';
import { configSchema } from '../shared/config/schema.js';
import { refuse } from '../shared/input/problems.js';
import { NodeMedic } from './node-medic.js';
import { deploymentProblems } from './props.js';

try {
  const app = new App();
  // Passing over -c dryRun=true would deploy a live stack.
  const misplaced = Object.keys(configSchema.shape).find(
    (key) => key !== 'cluster' && app.node.tryGetContext(key) !== undefined,
  );
  if (misplaced) throw new InputError(`-c ${misplaced}: set this in node-medic.yaml; -c takes only cluster and config`);
  const { input, config, locate } = await loadConfig(
    app.node.tryGetContext('config'),
    app.node.tryGetContext('cluster'),
  );
  const { cluster } = config;
  if (!cluster) throw new InputError('no cluster: pass -c cluster=NAME, or set cluster in node-medic.yaml');
  const problems = deploymentProblems(config, false);
  if (problems.length > 0) refuse(problems, locate);
  // A stack's name takes no underscore, and "a_b" must not share a stack with "a-b".
  const stack = new Stack(app, `node-medic-${cluster.replaceAll('_', '--')}`, {
    description: `Keeps the nodes of EKS cluster ${cluster} healthy`,
  });
  new NodeMedic(stack, 'NodeMedic', { ...input, cluster });
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(`error: ${error.message}`);
  process.exit(2);
}
