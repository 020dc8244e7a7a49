// One file, so that the real control plane starts once and the test of least privilege sees the functions' calls.
import { checkOffers } from './advice/offers.js';
import { loadScenarios } from './files.js';
import { isReal } from './scenario.js';

await loadScenarios('functions');
await import('./advice/reason-advice.js');
if (!isReal) {
  await import('./advice/alarm-advice.js');
  await import('./privileges.js');
}
checkOffers();
