import type { Group } from './group.js';
import type { Machine } from './machine.js';
import { wouldOverfill } from './zones.js';

/** Why a machine cannot come back from Standby, which would make its group one larger. */
export interface StandbyObstacle {
  kind: 'launchSuspended' | 'maximum' | 'zones';
  /** The end of a sentence about the group. */
  words: string;
  /** The start of a sentence. */
  cure: string;
}

export function standbyObstacle(group: Group, { zone }: Machine): StandbyObstacle | undefined {
  if (!group.canLaunch)
    return { kind: 'launchSuspended', words: 'has its Launch process suspended', cure: 'Resume it' };
  if (group.desired >= group.max)
    return { kind: 'maximum', words: `is at its maximum of ${group.max}`, cure: 'Raise that' };
  if (!wouldOverfill(group, zone)) return undefined;
  return {
    kind: 'zones',
    words: 'would then have uneven zones, and its AZRebalance would end a node',
    cure: 'Suspend AZRebalance',
  };
}
