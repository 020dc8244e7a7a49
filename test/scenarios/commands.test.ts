import { checkOffers } from './advice/offers.js';
import { loadScenarios } from './files.js';

await loadScenarios('commands');
checkOffers();
