import type { Runtime } from '../../shared/run/runtime.js';
import { type SweepHandler, sweepHandler } from '../../shared/run/sweep-handler.js';
import { Sweep } from './sweep.js';

export const reaperHandler = (runtime: Runtime): SweepHandler =>
  sweepHandler(runtime, 'reaper', (deadline) => new Sweep(runtime, deadline));
