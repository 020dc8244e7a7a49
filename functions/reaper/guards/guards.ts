import type { Decision } from '../model/reasons.js';
import { decide } from '../model/reasons.js';
import { remedyNotAllowed } from '../remedies/remedies.js';
import type { FactsByStop, Guard, Stop } from './guard.js';
import {
  groupBusy,
  groupUnread,
  maxInFlight,
  maxInFlightTotal,
  maxPerHour,
  replacementsFailing,
  retryingOneNode,
  tooManyUnreplaced,
} from './limits.js';
import { outage, tooManyMarks } from './outage.js';
import {
  autoscalerDeleting,
  duplicateInstance,
  karpenterRebooting,
  managedElsewhere,
  noInstanceId,
  notInCluster,
  policyUnknown,
} from './ownership.js';
import { rollInOutage, servicesWouldStay, soaking } from './planned.js';
import { groupAtMinimum, groupUnsettled, weightedGroup, zonalShift, zoneBalance } from './sizing.js';
import { markedFalse, nodeProtected, notInService, paused, removalDisabled } from './switches.js';
import { outsideWindow, standbyOutsideWindow } from './windows.js';

/** Every guard, in the order in which they are asked. The first that holds a node gives the reason, so lasting causes come first. */
const GUARDS: readonly { [Stops in Stop]: Guard<Stops> }[Stop][] = [
  { reason: 'OtherManager', stops: 'ownership', exemptsUrgent: false, check: managedElsewhere },
  { reason: 'OtherManager', stops: 'ownership', exemptsUrgent: false, check: karpenterRebooting },
  { reason: 'NoInstanceId', stops: 'ownership', exemptsUrgent: false, check: noInstanceId },
  { reason: 'DuplicateInstance', stops: 'ownership', exemptsUrgent: false, check: duplicateInstance },
  { reason: 'AutoscalerDeleting', stops: 'ownership', exemptsUrgent: false, check: autoscalerDeleting },
  { reason: 'NotInCluster', stops: 'ownership', exemptsUrgent: false, check: notInCluster },
  { reason: 'ReadFailed', stops: 'ownership', exemptsUrgent: false, check: policyUnknown, keeps: 'record' },

  { reason: 'RemovalDisabled', stops: 'everything', exemptsUrgent: false, check: removalDisabled },
  { reason: 'MarkedFalse', stops: 'everything', exemptsUrgent: true, check: markedFalse },
  { reason: 'NodeProtected', stops: 'everything', exemptsUrgent: true, check: nodeProtected },
  { reason: 'Paused', stops: 'everything', exemptsUrgent: false, check: paused, keeps: 'slot' },
  { reason: 'NotInService', stops: 'everything', exemptsUrgent: false, check: notInService },

  { reason: 'Outage', stops: 'reports', exemptsUrgent: true, check: outage, keeps: 'slot' },
  { reason: 'TooManyMarks', stops: 'marking', exemptsUrgent: true, check: tooManyMarks },

  { reason: 'RemedyNotAllowed', stops: 'emptying', exemptsUrgent: true, check: remedyNotAllowed },

  { reason: 'OutsideWindow', stops: 'progress', exemptsUrgent: true, check: standbyOutsideWindow },
  { reason: 'WeightedGroup', stops: 'progress', exemptsUrgent: true, check: weightedGroup },
  { reason: 'GroupAtMinimum', stops: 'progress', exemptsUrgent: true, check: groupAtMinimum },
  { reason: 'ZoneBalance', stops: 'progress', exemptsUrgent: true, check: zoneBalance },
  { reason: 'GroupUnsettled', stops: 'progress', exemptsUrgent: true, check: groupUnsettled },
  { reason: 'ReplacementsFailing', stops: 'progress', exemptsUrgent: true, check: replacementsFailing },

  { reason: 'Outage', stops: 'starting', exemptsUrgent: true, check: rollInOutage },
  { reason: 'ServicesWouldStay', stops: 'starting', exemptsUrgent: true, check: servicesWouldStay },
  { reason: 'ZonalShift', stops: 'starting', exemptsUrgent: true, check: zonalShift },
  { reason: 'OutsideWindow', stops: 'starting', exemptsUrgent: true, check: outsideWindow },
  { reason: 'ReadFailed', stops: 'starting', exemptsUrgent: true, check: groupUnread },
  { reason: 'GroupBusy', stops: 'starting', exemptsUrgent: true, check: groupBusy },
  { reason: 'ReplacementsFailing', stops: 'starting', exemptsUrgent: true, check: retryingOneNode },
  { reason: 'ReplacementsFailing', stops: 'starting', exemptsUrgent: true, check: tooManyUnreplaced },
  { reason: 'Soaking', stops: 'starting', exemptsUrgent: true, check: soaking },
  { reason: 'MaxInFlight', stops: 'starting', exemptsUrgent: true, check: maxInFlight },
  { reason: 'MaxInFlightTotal', stops: 'starting', exemptsUrgent: true, check: maxInFlightTotal },
  { reason: 'MaxPerHour', stops: 'starting', exemptsUrgent: true, check: maxPerHour },
];

export interface Hold {
  decision: Decision;
  keeps: Guard<Stop>['keeps'];
}

/** The first guard of one kind that holds the node. */
export function firstHold<Stops extends Stop>(stops: Stops, facts: FactsByStop[Stops]): Hold | undefined {
  const guards = GUARDS.filter((guard) => guard.stops === stops) as Guard<Stops>[];
  for (const { reason, exemptsUrgent, keeps, check } of guards) {
    const sentence = exemptsUrgent && facts.state.urgent ? undefined : check(facts);
    if (sentence) return { decision: decide(reason, sentence), keeps };
  }
  return undefined;
}
