import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { isObject } from '../../shared/basics/collections.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { type SweepHandler, sweepHandler } from '../../shared/run/sweep-handler.js';
import { PodMessenger } from './publish/announce.js';
import { answerSize } from './run/stack-size.js';
import { PoolSweep } from './run/sweep.js';

const isFromStack = (event: unknown): event is CloudFormationCustomResourceEvent =>
  isObject(event) && 'RequestType' in event;

export function poolsHandler(runtime: Runtime): SweepHandler {
  const messenger = new PodMessenger(runtime);
  const sweep = sweepHandler(runtime, 'pools', (deadline) => new PoolSweep(runtime, deadline, true, messenger));
  return (event, context) => (isFromStack(event) ? answerSize(runtime, event) : sweep(event, context));
}
