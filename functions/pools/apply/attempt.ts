import pMap from 'p-map';
import { refusalOf } from '../../../shared/aws/refusal.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { type Clock, SECOND } from '../../../shared/basics/time.js';
import { RunOverError } from '../../../shared/state/lock.js';
import type { Rejection } from '../model/plan-parts.js';

/** What became of one write. `busy`: AWS asks us to come back. `raced`: someone else changed the object first. */
export type Result =
  | { kind: 'done' | 'busy' | 'raced' | 'postponed' }
  | { kind: 'failed'; cause: string; wasRefused: boolean }
  | ({ kind: 'rejected' } & Rejection);

export const DONE: Result = { kind: 'done' };

/** A failure is added to `errors`, which fails the sweep once all else has been done. */
export async function attempt(
  write: () => Promise<'busy' | 'raced' | Rejection | undefined>,
  errors: unknown[],
): Promise<Result> {
  try {
    const answer = (await write()) ?? 'done';
    return typeof answer === 'string' ? { kind: answer } : { kind: 'rejected', ...answer };
  } catch (error) {
    if (error instanceof RunOverError) throw error;
    errors.push(error);
    return { kind: 'failed', cause: messageOf(error), wasRefused: refusalOf(error) !== undefined };
  }
}

/** Throws only when all the work has ended, so that no write to AWS is under way when the lock is given back. */
export const mapToTheEnd = <Item, Mapped>(
  items: readonly Item[],
  work: (item: Item) => Promise<Mapped>,
): Promise<Mapped[]> =>
  pMap(items, work, { concurrency: 4, stopOnError: false }).catch(({ errors }: AggregateError) =>
    Promise.reject(errors[0]),
  );

/** Enough for the calls that are under way, and for saving how far the run got. */
const CLOSING_TIME = 15 * SECOND;

/** Whether a piece of work may go on. */
export type Budget = () => boolean;

export function budgetOf(clock: Clock, deadline: number, duration: number): Budget {
  const end = Math.min(clock.now() + duration, deadline - CLOSING_TIME);
  return () => clock.now() < end;
}
