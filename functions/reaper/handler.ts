import type { Runtime } from '../../shared/run/runtime.js';
import { type SweepHandler, sweepHandler } from '../../shared/run/sweep-handler.js';
import { ReaperRun } from './run/run.js';

export const reaperHandler = (runtime: Runtime): SweepHandler =>
  sweepHandler(runtime, 'reaper', (deadline, wake) => new ReaperRun(runtime, deadline, wake));
