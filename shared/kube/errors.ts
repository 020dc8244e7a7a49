// How a call to the API server can fail, and what each failure says about its effect.
import type { Status } from 'kubernetes-types/meta/v1.js';
import { isObject } from '../basics/collections.js';
import { plain } from '../basics/text.js';
import { SECOND } from '../basics/time.js';
import type { KubeReply, KubeRequest } from './transport.js';

export const describeRequest = ({ method, path }: KubeRequest): string => `Kubernetes ${method} ${path.split('?')[0]}`;

function isTransient({ method, path }: KubeRequest, { status, body }: KubeReply): boolean {
  // A disruption budget refuses an eviction with a JSON 429; priority and fairness answers in plain text.
  if (status === 429) return !(path.endsWith('/eviction') && isObject(body));
  return status > 501 || (status === 500 && method === 'GET');
}

/** The connection broke or timed out, so the call may or may not have had its effect. */
export class NoAnswerError extends Error {
  override readonly name = 'NoAnswerError';
}

/** The API server answered, and the answer was no. */
export class KubeError extends Error {
  override readonly name = 'KubeError';
  readonly status: number;
  readonly details: Status;
  readonly isTransient: boolean;
  readonly retryAfter: number;
  /** An earlier attempt at the same request may have had its effect. */
  followsDoubt = false;

  constructor(request: KubeRequest, reply: KubeReply) {
    const { status, body, retryAfterSeconds = 0 } = reply;
    const details: Status = isObject(body) ? body : { message: String(body) };
    super(plain(`${describeRequest(request)} answered ${status}: ${details.message ?? ''}`, 500));
    this.status = status;
    this.details = details;
    this.isTransient = isTransient(request, reply);
    this.retryAfter = retryAfterSeconds * SECOND;
  }
}

/** Whether the error, or its cause, says that the API server is away or overloaded, so that a later try may work. */
export function isUnavailable(error: unknown): boolean {
  if (error instanceof KubeError) return error.isTransient;
  return error instanceof NoAnswerError || (error instanceof Error && isUnavailable(error.cause));
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubeError =>
  error instanceof KubeError && statuses.includes(error.status);

/** The request failed authentication, authorization or a rate limit, so it certainly had no effect. */
export const wasTurnedAway = (error: unknown): boolean => hasStatus(error, 401, 403, 429) && !error.followsDoubt;

/** Gives undefined for a call that is answered with one of `statuses`. */
export const unlessStatus = <Result>(call: Promise<Result>, ...statuses: number[]): Promise<Result | undefined> =>
  call.catch((error: unknown) => {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  });
