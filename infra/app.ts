import { App } from 'aws-cdk-lib';
import { InputError } from '../shared/basics/errors.js';
import { loadConfig } from '../shared/config/load.js';
import { configSchema } from '../shared/config/schema.js';
import { addStack } from './stack.js';

try {
  const app = new App();
  // Ignoring -c dryRun=true would deploy a live stack.
  const misplaced = Object.keys(configSchema.shape).find(
    (key) => key !== 'cluster' && app.node.tryGetContext(key) !== undefined,
  );
  if (misplaced) throw new InputError(`-c ${misplaced}: set this in node-medic.yaml; -c takes only cluster and config`);
  addStack(app, await loadConfig(app.node.tryGetContext('config'), app.node.tryGetContext('cluster')));
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(`error: ${error.message}`);
  process.exit(2);
}
