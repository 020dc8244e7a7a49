import type { Node } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../basics/errors.js';
import { SECOND } from '../basics/time.js';
import { NODES } from '../kube/api.js';
import { type NodeView, viewNode } from '../kube/node.js';
import type { Lock, Lockable } from '../state/lock.js';
import type { Runtime } from './runtime.js';

/** When a run wants to look again. */
export interface NextPass {
  at: number;
  /** Look sooner if a node changes in a way that matters. */
  watch?: { resourceVersion: string; matters(node: NodeView): boolean };
}

export interface Job {
  /** Observes, plans and applies once. Gives undefined when nothing more is seconds away. */
  pass(): Promise<NextPass | undefined>;
  /** What went wrong without stopping the run. */
  errors: unknown[];
}

/** `busy`: another run holds the lock and was woken. `unfinished`: time ran out with work at hand. */
export type RunEnd = 'done' | 'busy' | 'unfinished';

/** No pass starts this close to the function's timeout. */
const LAST_PASS_MARGIN = 25 * SECOND;
const WAKE_POLL = SECOND;

type Services = Pick<Runtime, 'kube' | 'clock' | 'log' | 'config'>;

async function watchNodes(
  { kube, log }: Services,
  watch: NonNullable<NextPass['watch']>,
  done: AbortController,
): Promise<void> {
  try {
    for await (const { type, object } of kube.watch<Node>(NODES, watch.resourceVersion, done.signal)) {
      if (type === 'ERROR') return;
      if (watch.matters(viewNode(object))) return done.abort();
    }
  } catch (error) {
    // A watch only shortens the wait for the next pass.
    if (!done.signal.aborted) log.warn('The node watch broke', { error: messageOf(error) });
  }
}

async function waitFor<Ledger extends Lockable>(
  services: Services,
  lock: Lock<Ledger>,
  { at, watch }: NextPass,
): Promise<void> {
  const { clock } = services;
  if (at <= clock.now()) return;
  const done = new AbortController();
  const watching = watch && watchNodes(services, watch, done);
  try {
    do {
      await clock.sleep(Math.min(at - clock.now(), WAKE_POLL), done.signal);
    } while (!done.signal.aborted && clock.now() < at && !(await lock.read()).wake);
  } finally {
    if (watching) done.abort();
    await watching;
  }
}

function summarize(errors: readonly unknown[]): Error | undefined {
  if (errors.length === 0) return undefined;
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more errors)` : '';
  return new AggregateError(errors, `${messageOf(errors[0])}${more}`);
}

/** Runs a job's passes under its lock, for as long as it or a wake asks. Throws at the end if any part failed. */
export async function runLocked<Ledger extends Lockable>(
  services: Services,
  lock: Lock<Ledger>,
  job: Job,
): Promise<RunEnd> {
  if (!(await lock.acquire())) return 'busy';
  const lastPassAt = lock.deadline - LAST_PASS_MARGIN;
  const outcome = () => ({ dryRun: services.config.dryRun, error: summarize(job.errors) });
  let end: RunEnd = 'done';
  try {
    for (;;) {
      const next = await job.pass();
      if (services.clock.now() >= lastPassAt) {
        if ((await lock.release(outcome(), false)) || next) end = 'unfinished';
        break;
      }
      if (next) await waitFor(services, lock, { ...next, at: Math.min(next.at, lastPassAt) });
      else if (!(await lock.release(outcome(), true))) break;
      // The wake is cleared before the pass reads, so one that comes later is seen later.
      await lock.update((ledger) => ({ ...ledger, wake: undefined }));
    }
  } catch (error) {
    job.errors.push(error);
    await lock.release(outcome(), false).catch((releaseError: unknown) => job.errors.push(releaseError));
  }
  const { error } = outcome();
  if (error) throw error;
  return end;
}
