// All that the command line may use of the reaper.
export { OUTAGE_CALM_TIME } from './guards/outage-state.js';
export type { NodePlan } from './model/node-plan.js';
export { foreignMarks, restsOnReports } from './model/node-state.js';
export { ALARMING_REASONS, type NodeReason } from './model/reasons.js';
export type { Snapshot } from './model/snapshot.js';
export { readLatePods } from './observe/stuck-pods.js';
export { WorkloadReader } from './observe/workloads.js';
export { guessGroups, offlineSnapshot, UNLABELLED_GROUP } from './plan/offline.js';
export { decisionsOf, type Plan, planRemovals } from './plan/plan.js';
export { sortPods } from './pods/eviction-order.js';
export { blockingPods, endlessPods, expectedRules } from './pods/rules.js';
export { ReaperRun } from './run/run.js';
export { previewRemovals } from './run/sweep.js';
export { remedyOfReport } from './signals/asked.js';
export { attentionTest } from './signals/attention.js';
export { reportFilterOf, reportStatusesOf } from './signals/report-status.js';
export {
  findStuckPods,
  hasRunContainer,
  suspectsAmong,
  withReportsNoted,
  withRunningSiblings,
} from './signals/stuck-pods.js';
export { PROBATION } from './slots/failures.js';
