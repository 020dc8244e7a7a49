import type { FailureName } from './pod-failures.js';
import type { Draft } from './types.js';

/** The annotation in which a pod tells the stand-in kubelet how to behave. */
export const SCRIPT = 'sandbox/script';

/** Times are milliseconds. */
export interface Script {
  /** How long its image takes to pull. */
  startsAfter?: number;
  /** What keeps it from starting or from turning Ready: for ever, or until `startsAfter`. */
  failsWith?: FailureName;
  /** From its start until it is Ready. */
  readyAfter?: number;
  runsFor?: number;
  exitTakes?: number;
  /** How long its volumes stay mounted after it has gone. */
  unmountTakes?: number;
}

export const scriptOf = ({ metadata }: Draft): Script =>
  // JSON writes Infinity as null.
  JSON.parse(metadata.annotations?.[SCRIPT] ?? '{}', (_key, value) => value ?? Number.POSITIVE_INFINITY);
