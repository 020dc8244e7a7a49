import type { GroupMemory } from '../../../shared/state/pools.js';
import type { GroupView } from '../snapshot.js';
import type { Difference } from './diff.js';
import type { PoolDecision } from './reasons.js';
import type { NodeTarget } from './shape.js';

/** What to do with one group. */
export interface GroupPlan {
  readonly group: GroupView;
  /** Saved before any of the changes is made. */
  readonly memory: GroupMemory;
  /** Undefined while the group is held. */
  readonly change?: Difference;
  readonly targets: readonly NodeTarget[];
  readonly desired?: number;
  readonly decisions: readonly PoolDecision[];
  /** The plan changes by itself at this time. */
  readonly dueAt?: number;
}
