import type { Check } from './check.js';
import { DEPLOYMENT_CHECKS } from './deployment.js';
import { GROUP_CHECKS } from './groups.js';
import { INSTALLATION_CHECKS } from './installation.js';
import { NEIGHBOUR_CHECKS } from './neighbours.js';
import { OVERRIDE_CHECKS } from './overrides.js';
import { POOL_CHECKS } from './pools.js';
import { REMEDY_CHECKS } from './remedies.js';
import { UNWATCHED_CHECKS } from './unwatched.js';

/** In the order in which they are reported. */
export const CHECKS: Check[] = [
  ...INSTALLATION_CHECKS,
  ...DEPLOYMENT_CHECKS,
  ...GROUP_CHECKS,
  ...UNWATCHED_CHECKS,
  ...REMEDY_CHECKS,
  ...POOL_CHECKS,
  ...NEIGHBOUR_CHECKS,
  ...OVERRIDE_CHECKS,
];
