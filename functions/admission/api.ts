// All that the command line may use of admission.
export { jsonPatch } from './plan.js';
