/** All that the command line may use of the pools function. */
export type { PoolDecision } from './model/reasons.js';
export { PoolSweep, previewPools } from './run/sweep.js';
