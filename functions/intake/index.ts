import { lambdaRuntime } from '../../shared/run/lambda.js';
import { intakeHandler } from './handler.js';

export const handler = intakeHandler(lambdaRuntime());
