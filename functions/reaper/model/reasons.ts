import { plain } from '../../../shared/basics/text.js';
import type { Advice, Suggestion } from '../../../shared/names/commands.js';
import { advise, asAdvice, proseOf } from '../../../shared/names/commands.js';
import type { NodeAction } from '../../../shared/names/events.js';

/** All that code may know about a reason. Nothing steers on the code itself, which is only output. */
interface Traits {
  action: NodeAction;
  /** All but `routine` make a Warning Event. `overdue` and `outage` raise those alarms. */
  concern: 'routine' | 'warning' | 'overdue' | 'outage';
  /** What the node waits for, where that decides when to look again, who may overtake it or who completes its hook. */
  awaits: 'capacity' | 'exits' | 'budget' | 'person' | 'gate' | 'workload' | 'shutdown' | 'anotherOwner' | 'other';
}

/** Every reason code. docs/reasons.md explains each one. */
export const NODE_REASONS = {
  OtherManager: { action: 'skip', concern: 'routine', awaits: 'anotherOwner' },
  NoInstanceId: { action: 'skip', concern: 'routine', awaits: 'anotherOwner' },
  DuplicateInstance: { action: 'skip', concern: 'routine', awaits: 'anotherOwner' },
  NotInCluster: { action: 'skip', concern: 'routine', awaits: 'anotherOwner' },
  AutoscalerDeleting: { action: 'skip', concern: 'routine', awaits: 'anotherOwner' },
  Terminating: { action: 'skip', concern: 'routine', awaits: 'shutdown' },
  Reported: { action: 'mark', concern: 'routine', awaits: 'other' },
  UnreadableRecord: { action: 'hold', concern: 'warning', awaits: 'other' },
  ReadFailed: { action: 'hold', concern: 'warning', awaits: 'other' },
  CallFailed: { action: 'hold', concern: 'warning', awaits: 'other' },
  OutcomeUnknown: { action: 'hold', concern: 'warning', awaits: 'other' },
  RemovalDisabled: { action: 'hold', concern: 'warning', awaits: 'anotherOwner' },
  Paused: { action: 'hold', concern: 'warning', awaits: 'other' },
  NodeProtected: { action: 'hold', concern: 'warning', awaits: 'other' },
  NotInService: { action: 'hold', concern: 'warning', awaits: 'other' },
  Outage: { action: 'hold', concern: 'outage', awaits: 'other' },
  TooManyMarks: { action: 'hold', concern: 'warning', awaits: 'other' },
  ReplacementsFailing: { action: 'hold', concern: 'warning', awaits: 'other' },
  OutsideWindow: { action: 'hold', concern: 'routine', awaits: 'other' },
  GroupBusy: { action: 'hold', concern: 'warning', awaits: 'other' },
  MaxInFlight: { action: 'hold', concern: 'routine', awaits: 'capacity' },
  MaxInFlightTotal: { action: 'hold', concern: 'routine', awaits: 'capacity' },
  MaxPerHour: { action: 'hold', concern: 'routine', awaits: 'other' },
  MarkedFalse: { action: 'hold', concern: 'warning', awaits: 'other' },
  RemedyNotAllowed: { action: 'hold', concern: 'warning', awaits: 'other' },
  WeightedGroup: { action: 'hold', concern: 'warning', awaits: 'other' },
  ZoneBalance: { action: 'hold', concern: 'routine', awaits: 'other' },
  GroupUnsettled: { action: 'hold', concern: 'routine', awaits: 'capacity' },
  GroupAtMinimum: { action: 'hold', concern: 'warning', awaits: 'other' },
  ServicesWouldStay: { action: 'hold', concern: 'warning', awaits: 'other' },
  Soaking: { action: 'hold', concern: 'routine', awaits: 'other' },
  ZonalShift: { action: 'hold', concern: 'warning', awaits: 'other' },
  GroupAtMaximum: { action: 'hold', concern: 'warning', awaits: 'other' },
  AwaitingGate: { action: 'hold', concern: 'routine', awaits: 'gate' },
  GateFailed: { action: 'hold', concern: 'overdue', awaits: 'person' },
  GateTimeout: { action: 'hold', concern: 'overdue', awaits: 'person' },
  RebootTimeout: { action: 'hold', concern: 'overdue', awaits: 'person' },
  PodsRunning: { action: 'wait', concern: 'routine', awaits: 'other' },
  PodProtected: { action: 'wait', concern: 'routine', awaits: 'person' },
  WaitTimeout: { action: 'wait', concern: 'overdue', awaits: 'person' },
  MaintenanceDue: { action: 'wait', concern: 'overdue', awaits: 'person' },
  WorkloadNotReady: { action: 'wait', concern: 'routine', awaits: 'workload' },
  AwaitingVolumes: { action: 'wait', concern: 'routine', awaits: 'other' },
  AwaitingReplacement: { action: 'surge', concern: 'routine', awaits: 'capacity' },
  Draining: { action: 'drain', concern: 'routine', awaits: 'exits' },
  EvictionRefused: { action: 'drain', concern: 'warning', awaits: 'budget' },
  DrainTimeout: { action: 'drain', concern: 'overdue', awaits: 'person' },
  Empty: { action: 'terminate', concern: 'routine', awaits: 'other' },
  Terminated: { action: 'terminate', concern: 'routine', awaits: 'other' },
  HookCompleted: { action: 'terminate', concern: 'routine', awaits: 'other' },
  EmptyForReboot: { action: 'reboot', concern: 'routine', awaits: 'other' },
  Rebooting: { action: 'reboot', concern: 'routine', awaits: 'other' },
  EmptyForQuarantine: { action: 'quarantine', concern: 'routine', awaits: 'other' },
  Quarantined: { action: 'quarantine', concern: 'routine', awaits: 'other' },
  Rebooted: { action: 'release', concern: 'routine', awaits: 'other' },
  Unmarked: { action: 'release', concern: 'routine', awaits: 'other' },
  Recovered: { action: 'release', concern: 'routine', awaits: 'other' },
  IdleReleased: { action: 'release', concern: 'routine', awaits: 'other' },
} as const satisfies Record<string, Traits>;

export type NodeReason = keyof typeof NODE_REASONS;

/** The codes that raise an alarm. */
export const ALARMING_REASONS: readonly string[] = Object.entries(NODE_REASONS)
  .filter(([, { concern }]) => concern === 'overdue' || concern === 'outage')
  .map(([reason]) => reason);

/** The sentence must not change while the situation stays the same, because a change is published. */
export interface Decision extends Advice {
  action: NodeAction;
  reason: NodeReason;
  /** The first gate that holds the node. */
  gate?: string;
}

export function decide(reason: NodeReason, why: string | Advice, ...more: Suggestion[]): Decision {
  const advice = asAdvice(why);
  const suggestions = [...(advice.suggestions ?? []), ...more].map(({ purpose, argv }) => ({
    purpose,
    argv: argv.map((word) => plain(word)),
  }));
  return { action: NODE_REASONS[reason].action, reason, ...advise(plain(proseOf(advice)), ...suggestions) };
}

/** The decision with one more sentence, before its suggestions. */
export const withSentence = (decision: Decision, sentence: string): Decision =>
  decide(decision.reason, `${proseOf(decision)} ${sentence}`, ...(decision.suggestions ?? []));

export const traitsOf = ({ reason }: Decision): Traits => NODE_REASONS[reason];
