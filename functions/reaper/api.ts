// All that the command line may use of the reaper.
export { offlineSnapshot, UNLABELLED_GROUP } from './offline.js';
export { remedyOfReport } from './plan/asked.js';
export { blockingPods } from './plan/assess.js';
export { attentionTest, restsOnReports } from './plan/case.js';
export { PROBATION } from './plan/failures.js';
export type { NodePlan } from './plan/node-plan.js';
export { hearingOf, weighReports } from './plan/signals.js';
export { decisionsOf, type Plan, planRemovals } from './plan.js';
export { ReaperRun } from './run.js';
export { previewRemovals } from './sweep.js';
