import type { Context } from 'aws-lambda';
import type { MetricValues } from '../names/metrics.js';
import type { RunEnd } from './run-loop.js';
import { bestEffort, type Runtime } from './runtime.js';

export type SweepHandler = (event: unknown, context: Context) => Promise<void>;

export interface OneSweep {
  run(): Promise<RunEnd>;
  metrics(succeeded: boolean): MetricValues;
}

/** The schedule, a wake and a launch all lead to the same sweep, so the event is not read. */
export function sweepHandler(
  { clock, log, bus, emit }: Runtime,
  name: 'reaper' | 'pools',
  sweepUntil: (deadline: number) => OneSweep,
): SweepHandler {
  return async (_event, context) => {
    const sweep = sweepUntil(clock.now() + context.getRemainingTimeInMillis());
    const end = await sweep.run().catch((error: unknown) => {
      emit(sweep.metrics(false));
      throw error;
    });
    if (end !== 'busy') emit(sweep.metrics(true));
    if (end === 'unfinished') await bestEffort(log, 'wake the next run', bus.wake(name));
  };
}
