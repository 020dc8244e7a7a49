import { type Decision, decide } from '../plan/reasons.js';
import { remedyNotAllowed } from '../remedies/remedies.js';
import type { FactsByStop, Guard, Stop } from './guard.js';
import { markedFalse, nodeProtected, notInService, paused, removalDisabled } from './hands-off.js';
import {
  groupBusy,
  groupUnread,
  maxInFlight,
  maxInFlightTotal,
  maxPerHour,
  replacementsFailing,
  retryingOneNode,
} from './limits.js';
import { outage, tooManyMarks } from './outage.js';
import {
  autoscalerDeleting,
  duplicateInstance,
  managedElsewhere,
  noInstanceId,
  notInCluster,
  policyUnknown,
} from './ownership.js';
import { weightedGroup, zonalShift, zoneBalance } from './sizing.js';
import { outsideWindow } from './windows.js';

/** Every guard, in the order in which they are asked. The first that holds a node gives the reason, so lasting causes come first. */
const GUARDS: readonly { [Stops in Stop]: Guard<Stops> }[Stop][] = [
  { reason: 'OtherManager', stops: 'ownership', urgentPasses: false, check: managedElsewhere },
  { reason: 'NoInstanceId', stops: 'ownership', urgentPasses: false, check: noInstanceId },
  { reason: 'DuplicateInstance', stops: 'ownership', urgentPasses: false, check: duplicateInstance },
  { reason: 'AutoscalerDeleting', stops: 'ownership', urgentPasses: false, check: autoscalerDeleting },
  { reason: 'NotInCluster', stops: 'ownership', urgentPasses: false, check: notInCluster },
  { reason: 'ReadFailed', stops: 'ownership', urgentPasses: false, check: policyUnknown, keeps: 'record' },

  { reason: 'RemovalDisabled', stops: 'everything', urgentPasses: false, check: removalDisabled },
  { reason: 'MarkedFalse', stops: 'everything', urgentPasses: true, check: markedFalse },
  { reason: 'NodeProtected', stops: 'everything', urgentPasses: true, check: nodeProtected },
  { reason: 'Paused', stops: 'everything', urgentPasses: false, check: paused, keeps: 'slot' },
  { reason: 'NotInService', stops: 'everything', urgentPasses: false, check: notInService },

  { reason: 'Outage', stops: 'reports', urgentPasses: true, check: outage, keeps: 'slot' },
  { reason: 'TooManyMarks', stops: 'marking', urgentPasses: true, check: tooManyMarks },

  { reason: 'RemedyNotAllowed', stops: 'emptying', urgentPasses: true, check: remedyNotAllowed },

  { reason: 'WeightedGroup', stops: 'progress', urgentPasses: true, check: weightedGroup },
  { reason: 'ZoneBalance', stops: 'progress', urgentPasses: true, check: zoneBalance },
  { reason: 'ReplacementsFailing', stops: 'progress', urgentPasses: true, check: replacementsFailing },

  { reason: 'ZonalShift', stops: 'starting', urgentPasses: true, check: zonalShift },
  { reason: 'OutsideWindow', stops: 'starting', urgentPasses: true, check: outsideWindow },
  { reason: 'ReadFailed', stops: 'starting', urgentPasses: true, check: groupUnread },
  { reason: 'GroupBusy', stops: 'starting', urgentPasses: true, check: groupBusy },
  { reason: 'ReplacementsFailing', stops: 'starting', urgentPasses: true, check: retryingOneNode },
  { reason: 'MaxInFlight', stops: 'starting', urgentPasses: true, check: maxInFlight },
  { reason: 'MaxInFlightTotal', stops: 'starting', urgentPasses: true, check: maxInFlightTotal },
  { reason: 'MaxPerHour', stops: 'starting', urgentPasses: true, check: maxPerHour },
];

export interface Hold {
  decision: Decision;
  keeps: Guard<Stop>['keeps'];
}

/** The first guard of one kind that holds the node. */
export function firstHold<Stops extends Stop>(stops: Stops, facts: FactsByStop[Stops]): Hold | undefined {
  const guards = GUARDS.filter((guard) => guard.stops === stops) as Guard<Stops>[];
  for (const { reason, urgentPasses, keeps, check } of guards) {
    const sentence = urgentPasses && facts.subject.urgent ? undefined : check(facts);
    if (sentence) return { decision: decide(reason, sentence), keeps };
  }
  return undefined;
}
