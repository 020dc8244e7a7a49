import type { Runtime } from '../../shared/run/runtime.js';
import { type SweepHandler, sweepHandler } from '../../shared/run/sweep-handler.js';
import { PodMessenger } from './announce.js';
import { PoolSweep } from './sweep.js';

export function poolsHandler(runtime: Runtime): SweepHandler {
  const messenger = new PodMessenger(runtime);
  return sweepHandler(runtime, 'pools', (deadline) => new PoolSweep(runtime, deadline, true, messenger));
}
