// How long pools wait before they believe something.
import { HOUR, MINUTE } from '../../../shared/basics/time.js';

/** Until this age a node may still lack its DaemonSets' pods, and the devices that those advertise. */
export const WARM_UP = 10 * MINUTE;

/** The scheduler tries a pod again within seconds of a change to a node. After this long, its answer is no. */
export const SCHEDULER_WAIT = MINUTE;

/** For this long after a failure, a group or a node is the last choice. */
export const FAILURE_MEMORY = 10 * MINUTE;

/** For this long a requester that waits for all its nodes at once keeps later requesters from them. */
export const LONGEST_RESERVATION = HOUR;

/** The pause before the next try, after `times` failures. */
export const pauseAfter = (times: number): number =>
  times === 0 ? 0 : Math.min(10 * MINUTE * 2 ** (times - 1), 6 * HOUR);
