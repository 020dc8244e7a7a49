import { ENV, requireVariable } from '../../shared/run/environment.js';
import { lambdaRuntime } from '../../shared/run/lambda.js';
import { connectGroups } from '../../shared/run/services.js';
import { installerHandler } from './handler.js';

const runtime = lambdaRuntime();

export const handler = installerHandler({
  ...runtime,
  ...connectGroups(runtime.config.cluster),
  webhook: () => ({ url: new URL(requireVariable(ENV.webhookSecret), requireVariable(ENV.webhookUrl)).href }),
});
