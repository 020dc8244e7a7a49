import type { Runtime } from '../../shared/run/runtime.js';
import { type SweepHandler, sweepHandler } from '../../shared/run/sweep-handler.js';
import { PoolSweep } from './sweep.js';

export const poolsHandler = (runtime: Runtime): SweepHandler =>
  sweepHandler(runtime, 'pools', (deadline) => new PoolSweep(runtime, deadline, true));
