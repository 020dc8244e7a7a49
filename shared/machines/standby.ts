import type { Machine } from './machine.js';
import type { ProjectedGroup, SizeRefusal } from './projection.js';
import { sizeRefusal } from './projection.js';

/** Why a machine cannot come back from Standby, which would make its group one larger. */
export interface StandbyObstacle {
  kind: SizeRefusal;
  /** The end of a sentence about the group. */
  words: string;
  /** The start of a sentence. */
  cure: string;
}

export function standbyObstacle(projected: ProjectedGroup, machine: Machine): StandbyObstacle | undefined {
  const kind = sizeRefusal(projected, { kind: 'exitStandby', machine });
  if (kind === 'launchSuspended') return { kind, words: 'has its Launch process suspended', cure: 'Resume it' };
  if (kind === 'maximum') return { kind, words: `is at its maximum of ${projected.group.max}`, cure: 'Raise that' };
  if (kind === 'zones')
    return {
      kind,
      words: 'would then have uneven zones, and its AZRebalance would end a node',
      cure: 'Suspend AZRebalance',
    };
  return kind && { kind, words: 'is still changing its size', cure: 'Wait until it has its desired size' };
}
