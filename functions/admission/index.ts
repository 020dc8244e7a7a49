import { configFromEnvironment, ENV, requireVariable } from '../../shared/run/environment.js';
import { admissionHandler } from './handler.js';

// A pod's creation waits for this function's cold start, so it loads no library, not even the logger.
export const handler = admissionHandler({
  config: configFromEnvironment(),
  secret: requireVariable(ENV.webhookSecret),
  log: (message, detail) => process.stdout.write(`${JSON.stringify({ level: 'INFO', message, detail })}\n`),
});
