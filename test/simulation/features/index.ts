import * as autoscalers from './autoscalers.js';
import * as conditions from './conditions.js';
import * as controls from './controls.js';
import * as faults from './faults.js';
import type { Feature } from './feature.js';
import * as finding from './finding.js';
import * as gates from './gates.js';
import * as groups from './groups.js';
import { comebacks, evictLast, failingStarts, jobs } from './jobs.js';
import { marks, otherKeys } from './marks.js';
import { moveServices } from './move-services.js';
import { claims, exclusiveBy } from './pools.js';
import * as remedies from './remedies.js';
import { reports } from './reports.js';
import * as rolls from './rolls.js';
import * as services from './services.js';
import * as spot from './spot.js';
import * as timeouts from './timeouts.js';
import { windows } from './windows.js';

const ALL = {
  ...{ marks, otherKeys, reports, jobs, comebacks, evictLast, failingStarts, claims, exclusiveBy, windows },
  moveServices,
  ...autoscalers,
  ...conditions,
  ...controls,
  ...faults,
  ...gates,
  ...finding,
  ...groups,
  ...remedies,
  ...rolls,
  ...services,
  ...spot,
  ...timeouts,
};

/** By name, in an order that does not depend on how the files are loaded. */
export const FEATURES: [string, Feature][] = Object.entries(ALL).sort(([a], [b]) => (a < b ? -1 : 1));
