import { plain } from '../../../shared/basics/text.js';
import type { Decision, PoolAction } from '../../../shared/names/events.js';

/** Every reason code and its action. docs/reasons.md explains each one. */
export const POOL_REASONS = {
  InSync: 'none',
  NoGroup: 'none',
  Updated: 'update',
  PodsUpdated: 'update',
  ScaledUp: 'scale',
  Claimed: 'claim',
  Unclaimed: 'release',
  NodeIdle: 'idle',
  NodeNeeded: 'release',
  Drift: 'hold',
  GroupUnreadable: 'hold',
  GroupUpdating: 'hold',
  LastUntaintedGroup: 'hold',
  NodeOccupied: 'hold',
  SeveralGroups: 'hold',
  AtMaximum: 'hold',
  CannotLaunch: 'hold',
  NeverFits: 'hold',
  NamespaceNotAllowed: 'hold',
  NoWorkloadLabel: 'hold',
} as const satisfies Record<string, PoolAction>;

export type PoolReason = keyof typeof POOL_REASONS;

export interface PoolDecision extends Decision<PoolAction> {
  reason: PoolReason;
  group?: string;
}

export const decide = (name: string, group: string | undefined, reason: PoolReason, message: string): PoolDecision => ({
  name,
  group,
  action: POOL_REASONS[reason],
  reason,
  message: plain(message),
});

/** A state that lasts, as opposed to something done. */
export const isStanding = ({ action }: PoolDecision): boolean => action === 'none' || action === 'hold';
