/** All that the command line may use of the pools function. */
export type { PoolDecision } from './plan/reasons.js';
export { PoolSweep, previewPools } from './sweep.js';
