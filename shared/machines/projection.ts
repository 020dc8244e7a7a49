// How large a group really is, and whether one more change to it is safe. A Describe can lag our own calls by minutes,
// and AWS ends a machine of its own choice, busy or not, when a group is too large or its zones are uneven.
import { groupBy } from '../basics/collections.js';
import { type Group, membersOf } from './group.js';
import { isMember, isStandby, type Machine } from './machine.js';

export type SizeChange =
  | { kind: 'terminate' | 'enterStandby'; machine: Machine; decrement: boolean }
  | { kind: 'exitStandby'; machine: Machine }
  /** `launchesFail`: the caller has seen that the group's launches fail. */
  | { kind: 'setDesired'; to: number; launchesFail?: boolean };

/** A call of ours that the Describe may not show. */
export type UnconfirmedCall = SizeChange & {
  /** The call had no answer, so it may have done nothing. */
  inDoubt?: boolean;
  /** The call may still be in flight, so a call that is sent now could reach AWS first. */
  isUnderWay?: boolean;
};

export interface ProjectedGroup {
  group: Group;
  /** The desired size, and the machines that count towards it, after the calls that are not in doubt. */
  desired: number;
  members: Machine[];
  /** The most that the desired size can be, whichever way the calls in doubt went. */
  largestDesired: number;
  /** Machines that AWS has yet to launch. Negative if it has yet to end some. */
  dueLaunches: number;
  inDoubt: boolean;
  /** A call that lowers the desired size may yet reach AWS. */
  isShrinking?: boolean;
}

/** `unsettled`: the group's members differ from its desired size, or a call of ours is in doubt. */
export type SizeRefusal = 'minimum' | 'maximum' | 'launchSuspended' | 'unsettled' | 'zones';

function isShown({ members, desired }: ProjectedGroup, call: SizeChange): boolean {
  if (call.kind === 'setDesired') return desired >= call.to;
  if (call.kind !== 'exitStandby') return !isMember(call.machine) || !members.includes(call.machine);
  return !isStandby(call.machine) || members.includes(call.machine);
}

function growthOf({ desired }: ProjectedGroup, call: SizeChange): number {
  if (call.kind === 'setDesired') return call.to - desired;
  return call.kind === 'exitStandby' ? 1 : -Number(call.decrement);
}

/** The group after one more call. A call that the Describe already shows changes nothing. */
export function withCall(projected: ProjectedGroup, call: UnconfirmedCall): ProjectedGroup {
  if (isShown(projected, call)) return projected;
  const growth = growthOf(projected, call);
  // A size that we set is always in doubt: nobody knows which of the other calls came before it.
  if (call.inDoubt || call.kind === 'setDesired')
    return {
      ...projected,
      largestDesired: projected.largestDesired + Math.max(0, growth),
      inDoubt: true,
      isShrinking: projected.isShrinking || (call.isUnderWay && growth < 0),
    };
  const members =
    call.kind === 'exitStandby'
      ? [...projected.members, call.machine]
      : projected.members.filter((machine) => machine !== call.machine);
  return {
    ...projected,
    desired: projected.desired + growth,
    members,
    largestDesired: projected.largestDesired + growth,
    dueLaunches: projected.dueLaunches + growth - (members.length - projected.members.length),
  };
}

/** The group as it is after our unconfirmed calls. Their machines must be the group's own objects. */
export function project(group: Group, unconfirmed: readonly UnconfirmedCall[]): ProjectedGroup {
  const { desired, weighted, guessed } = group;
  const members = membersOf(group);
  // With weights, a group's capacity can stay above its desired size for good.
  const lacking = weighted ? Math.max(0, desired - members.length) : desired - members.length;
  const dueLaunches = guessed ? 0 : lacking;
  const described = { group, desired, members, largestDesired: desired, dueLaunches, inDoubt: false };
  return unconfirmed.reduce(withCall, described);
}

/** Every node in a queue asks about the same members. */
const zoneSizes = new WeakMap<Machine[], Map<string | undefined, Machine[]>>();

function sizeOfZone({ members }: ProjectedGroup, zone: string): number {
  const byZone = zoneSizes.get(members) ?? groupBy(members, (machine) => machine.zone);
  zoneSizes.set(members, byZone);
  return byZone.get(zone)?.length ?? 0;
}

/**
 * A machine may leave only a largest zone, and join only a smallest one. Its own zone is taken from `projected`, and
 * the other zones from `elsewhere`.
 */
export function unbalancesZones(projected: ProjectedGroup, change: SizeChange, elsewhere = projected): boolean {
  const zone = change.kind === 'setDesired' ? undefined : change.machine.zone;
  const { rebalancesZones, zones } = projected.group;
  if (!rebalancesZones || zone === undefined) return false;
  const [own, growth] = [sizeOfZone(projected, zone), growthOf(projected, change)];
  return zones.some((other) => other !== zone && (own - sizeOfZone(elsewhere, other)) * growth > 0);
}

function refusalToSet(projected: ProjectedGroup, to: number, launchesFail = false): SizeRefusal | undefined {
  const { group, largestDesired, inDoubt, isShrinking } = projected;
  if (to < group.min) return 'minimum';
  if (to > group.max) return 'maximum';
  // If a scale-up overtakes our terminate call, the zones can end uneven, and AWS then ends a machine of its own choice.
  if (isShrinking && group.rebalancesZones && group.zones.length > 1) return 'unsettled';
  // Lowering the size lets AWS choose which machines to end, so it is safe only in a group that has none and gets none.
  const staysEmpty = launchesFail && group.machines.size === 0 && !inDoubt;
  return to < largestDesired && !staysEmpty ? 'unsettled' : undefined;
}

/** Why the change must not be made now. Lasting causes come first. */
export function sizeRefusal(projected: ProjectedGroup, change: SizeChange): SizeRefusal | undefined {
  if (change.kind === 'setDesired') return refusalToSet(projected, change.to, change.launchesFail);
  const { group, desired, dueLaunches, inDoubt } = projected;
  const growth = growthOf(projected, change);
  // AWS launches the replacement in a smallest zone, which harms nothing.
  if (growth === 0) return undefined;
  if (growth > 0 && !group.canLaunch) return 'launchSuspended';
  if (growth > 0 && desired >= group.max) return 'maximum';
  if (growth < 0 && desired <= group.min) return 'minimum';
  if (inDoubt || dueLaunches !== 0) return 'unsettled';
  return unbalancesZones(projected, change) ? 'zones' : undefined;
}
