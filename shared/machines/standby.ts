import type { Group } from './group.js';
import type { Machine } from './machine.js';
import { wouldOverfill } from './zones.js';

/** Why a machine cannot come back from Standby, which would make its group one larger. */
export interface StandbyObstacle {
  kind: 'launchSuspended' | 'maximum' | 'zones';
  /** The end of a sentence about the group. */
  words: string;
}

export function standbyObstacle(group: Group, { zone }: Machine): StandbyObstacle | undefined {
  if (!group.canLaunch) return { kind: 'launchSuspended', words: 'has its Launch process suspended' };
  if (group.desired >= group.max) return { kind: 'maximum', words: `is at its maximum of ${group.max}` };
  if (!wouldOverfill(group, zone)) return undefined;
  return { kind: 'zones', words: 'would then have uneven zones, and its AZRebalance would end a node' };
}
