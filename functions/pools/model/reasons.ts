import { plain } from '../../../shared/basics/text.js';
import type { Decision, PoolAction } from '../../../shared/names/events.js';

interface Traits {
  action: PoolAction;
  /** The decision gives the reaper work. */
  wakesReaper?: true;
  /** A node has changed hands, so the next pass has something to do or to say at once. */
  handsOver?: true;
  /** The wait ends when other requesters give up their nodes. */
  isFull?: true;
  /** The decision counts for the alarm about pools that cannot launch. */
  cannotLaunch?: true;
}

/** Every reason code, with all that code may know about it. docs/reasons.md explains each one. */
export const POOL_REASONS = {
  InSync: { action: 'none' },
  NoGroup: { action: 'none' },
  AwaitingNode: { action: 'none' },
  ClaimReady: { action: 'none' },
  ClaimIdle: { action: 'none' },
  Updated: { action: 'update' },
  PodsUpdated: { action: 'update' },
  ScaledUp: { action: 'scale' },
  LaunchWithdrawn: { action: 'scale' },
  Claimed: { action: 'claim', handsOver: true },
  Unclaimed: { action: 'release', handsOver: true },
  NodeIdle: { action: 'idle', wakesReaper: true },
  NodeNeeded: { action: 'release', wakesReaper: true },
  Drift: { action: 'hold' },
  CallFailed: { action: 'hold' },
  GroupUnreadable: { action: 'hold' },
  ClaimsUnreadable: { action: 'hold' },
  GroupUpdating: { action: 'hold' },
  SizeUnconfirmed: { action: 'hold' },
  LastUntaintedGroup: { action: 'hold' },
  NodeOccupied: { action: 'hold' },
  SeveralGroups: { action: 'hold' },
  WeightedGroup: { action: 'hold' },
  FallingBack: { action: 'hold' },
  CannotLaunch: { action: 'hold', cannotLaunch: true },
  AtMaximum: { action: 'hold', isFull: true },
  NoRoom: { action: 'hold', isFull: true },
  Queued: { action: 'hold' },
  AtClaimLimit: { action: 'hold' },
  NeverFits: { action: 'hold' },
  Unschedulable: { action: 'hold' },
  UnknownPool: { action: 'hold' },
  NamespaceNotAllowed: { action: 'hold' },
  NoWorkloadLabel: { action: 'hold' },
  NoClaim: { action: 'hold' },
  InvalidClaim: { action: 'hold' },
  ClaimRejected: { action: 'hold' },
  NodesUnavailable: { action: 'hold' },
  NameTooLong: { action: 'hold' },
  OverLimit: { action: 'hold' },
  LabelNotAllowed: { action: 'hold' },
  TagNotAllowed: { action: 'hold' },
  NoInstanceType: { action: 'hold' },
} as const satisfies Record<string, Traits>;

export type PoolReason = keyof typeof POOL_REASONS;

/** A reason with its sentence. */
export interface Finding {
  reason: PoolReason;
  message: string;
  /** The id of the group that it is about, if it is about one. */
  groupId?: string;
}

export interface PoolDecision extends Decision<PoolAction> {
  reason: PoolReason;
  group?: string;
}

/** The name under which a group or a pod is reported that belongs to no pool. */
export const NO_POOL = '(no pool)';

export const traitsOf = ({ reason }: Finding): Traits => POOL_REASONS[reason];

export const decide = (name: string, group: string | undefined, { reason, message }: Finding): PoolDecision => ({
  name,
  group,
  action: POOL_REASONS[reason].action,
  reason,
  message: plain(message),
});

/** A state that lasts, as opposed to something done. */
export const isStanding = (finding: Finding): boolean => ['none', 'hold'].includes(traitsOf(finding).action);
