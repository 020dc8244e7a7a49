import type { Context } from 'aws-lambda';
import * as z from 'zod/mini';
import { WAKE } from '../names/events.js';
import type { MetricValues } from '../names/metrics.js';
import { isNodeName } from '../signals/reading.js';
import type { RunEnd } from './run-loop.js';
import { bestEffort, type Runtime } from './runtime.js';

export type SweepHandler = (event: unknown, context: Context) => Promise<void>;

export interface OneSweep {
  run(): Promise<RunEnd>;
  metrics(succeeded: boolean): MetricValues;
}

const wakeEvent = z.object({
  'detail-type': z.literal(WAKE),
  detail: z.object({ nodes: z.optional(z.array(z.string().check(z.refine(isNodeName)))) }),
});

/** `nodes` are to be looked at first. Anyone may send a wake, so it is no reason to do anything to them. */
export type Wake = z.infer<typeof wakeEvent>['detail'];

/** The schedule, a wake and a launch all lead to the same sweep. */
export function sweepHandler(
  { clock, log, bus, emit }: Runtime,
  name: 'reaper' | 'pools',
  sweepUntil: (deadline: number, wake?: Wake) => OneSweep,
): SweepHandler {
  return async (event, context) => {
    const wake = z.safeParse(wakeEvent, event).data?.detail;
    const sweep = sweepUntil(clock.now() + context.getRemainingTimeInMillis(), wake);
    const end = await sweep.run().catch((error: unknown) => {
      emit(sweep.metrics(false));
      throw error;
    });
    if (end !== 'busy') emit(sweep.metrics(true));
    if (end === 'unfinished') await bestEffort(log, 'wake the next run', bus.wake(name));
  };
}
