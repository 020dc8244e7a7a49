import { lambdaRuntime, metricEmitter } from '../../shared/run/lambda.js';
import { intakeHandler } from './handler.js';

const runtime = lambdaRuntime();

export const handler = intakeHandler({ ...runtime, emit: metricEmitter(runtime.config.cluster) });
