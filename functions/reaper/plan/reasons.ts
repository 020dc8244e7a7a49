import { plain } from '../../../shared/basics/text.js';
import type { NodeAction } from '../../../shared/names/events.js';

/** Every reason code and its action. docs/reasons.md explains each one. */
export const NODE_REASONS = {
  OtherManager: 'skip',
  NoInstanceId: 'skip',
  DuplicateInstance: 'skip',
  NotInCluster: 'skip',
  AutoscalerDeleting: 'skip',
  Terminating: 'skip',
  Reported: 'mark',
  UnreadableRecord: 'hold',
  ReadFailed: 'hold',
  CallFailed: 'hold',
  OutcomeUnknown: 'hold',
  RemovalDisabled: 'hold',
  Paused: 'hold',
  NodeProtected: 'hold',
  NotInService: 'hold',
  Outage: 'hold',
  TooManyMarks: 'hold',
  ReplacementsFailing: 'hold',
  GroupBusy: 'hold',
  MaxInFlight: 'hold',
  MaxInFlightTotal: 'hold',
  MaxPerHour: 'hold',
  PodsRunning: 'wait',
  PodProtected: 'wait',
  WaitTimeout: 'wait',
  AwaitingReplacement: 'surge',
  Draining: 'drain',
  EvictionRefused: 'drain',
  DrainTimeout: 'drain',
  Empty: 'terminate',
  Terminated: 'terminate',
  HookCompleted: 'terminate',
  Unmarked: 'release',
  Recovered: 'release',
  IdleReleased: 'release',
} as const satisfies Record<string, NodeAction>;

export type NodeReason = keyof typeof NODE_REASONS;

/** The sentence must not change while the situation stays the same, because a change is published. */
export interface Verdict {
  action: NodeAction;
  reason: NodeReason;
  message: string;
}

export const verdict = (reason: NodeReason, message: string): Verdict => ({
  action: NODE_REASONS[reason],
  reason,
  message: plain(message),
});

export const isOverdue = (reason: string): boolean => reason === 'WaitTimeout' || reason === 'DrainTimeout';
