import { lambdaRuntime, metricEmitter } from '../../shared/run/lambda.js';
import { connectGroups } from '../../shared/run/services.js';
import { poolsHandler } from './handler.js';

const runtime = lambdaRuntime();
const { cluster } = runtime.config;

export const handler = poolsHandler({ ...runtime, ...connectGroups(cluster), emit: metricEmitter(cluster) });
