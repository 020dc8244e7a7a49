import { plain } from '../../../shared/basics/text.js';
import type { Decision, PoolAction } from '../../../shared/names/events.js';

interface Traits {
  action: PoolAction;
  /** It is about the group's taints, labels and tags, so the group is not `InSync`. */
  reshapes?: true;
  /** The reaper has work because of it. */
  wakesReaper?: true;
  /** A waiting pod may get the node in the next pass. */
  freesNode?: true;
  /** What a pod is told holds for its whole pool. */
  holdsPool?: true;
}

/** Every reason code, with all that code may know about it. docs/reasons.md explains each one. */
export const POOL_REASONS = {
  InSync: { action: 'none' },
  NoGroup: { action: 'none' },
  Updated: { action: 'update', reshapes: true },
  PodsUpdated: { action: 'update' },
  ScaledUp: { action: 'scale' },
  Claimed: { action: 'claim' },
  Unclaimed: { action: 'release', freesNode: true },
  NodeIdle: { action: 'idle', wakesReaper: true },
  NodeNeeded: { action: 'release', wakesReaper: true },
  Drift: { action: 'hold' },
  GroupUnreadable: { action: 'hold' },
  GroupUpdating: { action: 'hold' },
  LastUntaintedGroup: { action: 'hold' },
  NodeOccupied: { action: 'hold' },
  SeveralGroups: { action: 'hold' },
  CannotLaunch: { action: 'hold', holdsPool: true },
  AtMaximum: { action: 'hold', holdsPool: true },
  NeverFits: { action: 'hold' },
  NamespaceNotAllowed: { action: 'hold' },
  NoWorkloadLabel: { action: 'hold' },
} as const satisfies Record<string, Traits>;

export type PoolReason = keyof typeof POOL_REASONS;

export interface PoolDecision extends Decision<PoolAction> {
  reason: PoolReason;
  group?: string;
}

/** A reason with its sentence. */
export interface Finding {
  reason: PoolReason;
  message: string;
}

export const traitsOf = ({ reason }: Finding): Traits => POOL_REASONS[reason];

export const decide = (name: string, group: string | undefined, reason: PoolReason, message: string): PoolDecision => ({
  name,
  group,
  action: POOL_REASONS[reason].action,
  reason,
  message: plain(message),
});

/** A state that lasts, as opposed to something done. */
export const isStanding = ({ action }: PoolDecision): boolean => action === 'none' || action === 'hold';
