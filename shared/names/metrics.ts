import { HOUR, MINUTE } from '../basics/time.js';

/** The names that the functions emit and the alarms read. */
export const METRIC_NAMESPACE = 'NodeMedic';
export const METRIC_DIMENSION = 'Cluster';

export type MetricName =
  | 'SweepSucceeded'
  | 'PoolSweepSucceeded'
  | 'WaitingPods'
  | 'PoolNodes'
  | 'CannotLaunchPools'
  | 'MarkedNodes'
  | 'TerminatedNodes'
  | 'OverdueNodes'
  | 'PausedGroups'
  | 'UnattendedPauses'
  | 'FaultyRecords'
  | 'OutageHeldNodes';

export type MetricValues = Partial<Record<MetricName, number>>;

/** With no successful sweep for this long the alarm fires, and `status` and `doctor` say so. */
export const STALE_SWEEP = 10 * MINUTE;

/** A pause that was given no end raises the alarm after this long. */
export const FORGOTTEN_PAUSE = 4 * HOUR;
