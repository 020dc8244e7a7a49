import { expect, it } from 'vitest';
import { personNeededFor } from '../../cli/status/person-needed.js';
import { NODE_REASONS } from '../../functions/reaper/model/reasons.js';

const isNeededFor = (reason: string): boolean => {
  const report: any = {
    problems: [],
    unwatched: [],
    missingNodes: [],
    lastSweep: {},
    pauses: [],
    groups: [],
    nodes: [{ reason, recorded: true }],
  };
  return personNeededFor(report, 0).length > 0;
};

it('a person is needed for every reason that raises an alarm, and for no step of an ordinary removal', () => {
  for (const [reason, { action, concern }] of Object.entries(NODE_REASONS)) {
    if (concern === 'overdue' || concern === 'outage') expect(isNeededFor(reason), reason).toBe(true);
    if (concern === 'routine' && action !== 'skip') expect(isNeededFor(reason), reason).toBe(false);
  }
});
