import { setFlagsFromString } from 'node:v8';
import { lambdaRuntime, metricEmitter } from '../../shared/run/lambda.js';
import { connectGroups } from '../../shared/run/services.js';
import { poolsHandler } from './handler.js';

// Left alone, V8 lets garbage grow to three times the live heap, which for a long queue is most of the peak memory.
setFlagsFromString('--heap-growing-percent=100');

const runtime = lambdaRuntime();
const { cluster } = runtime.config;

export const handler = poolsHandler({ ...runtime, ...connectGroups(cluster), emit: metricEmitter(cluster) });
