import type { MetricValues } from '../../../shared/names/metrics.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import type { RunEnd } from '../../../shared/run/run-loop.js';
import { summarize } from '../../../shared/run/run-loop.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { Wake } from '../../../shared/run/sweep-handler.js';
import { Evictor } from '../apply/evictor.js';
import type { NodeDecision } from '../plan/plan.js';
import { SpotPath } from '../spot/spot-path.js';
import { Sweep } from './sweep.js';

/** One run of the reaper: the Spot path for Spot warnings, which needs no lock, and beside it the sweep. */
export class ReaperRun {
  private readonly errors: unknown[] = [];
  private readonly spot: SpotPath;
  private readonly sweep: Sweep;
  private hasListedNodes = false;

  constructor(
    runtime: Runtime,
    deadline: number,
    /** Undefined if the schedule or a person started the run. */
    private readonly wake?: Wake,
  ) {
    const { errors } = this;
    const readBacks: ReadBacks = new Map();
    const evictor = new Evictor(runtime, errors);
    this.spot = new SpotPath(runtime, evictor, readBacks, deadline, errors);
    this.sweep = new Sweep(runtime, deadline, evictor, readBacks, errors, (nodes) => {
      this.hasListedNodes = true;
      this.spot.serveAmong(nodes);
    });
  }

  async run(): Promise<RunEnd> {
    const { spot, sweep, wake } = this;
    await spot.serve(wake?.nodes ?? []);
    const end = await sweep.run().finally(async () => {
      // A wake can be lost, and whoever holds the lock may be dead.
      if (!wake && !this.hasListedNodes) await spot.search();
      await spot.finish();
    });
    const error = summarize(this.errors);
    if (error) throw error;
    return end;
  }

  decisions(): NodeDecision[] {
    return this.sweep.decisions();
  }

  metrics(succeeded: boolean): MetricValues {
    return this.sweep.metrics(succeeded);
  }
}
