// The first round: each workload fills the nodes that are already its own.
import type { WaitingPod } from '../snapshot.js';
import { type Demand, Filling, type LiveRoom, type Room } from './fit.js';
import type { Workload } from './workloads.js';

/** Some pods of a batch. */
export interface Share {
  demand: Demand;
  pods: readonly WaitingPod[];
}

export interface Placement extends Share {
  room: Room;
}

/** Puts pods into the first rooms that take them, and then into as many more as `another` gives. */
export function pack(
  { demand, pods }: Share,
  fillings: readonly Filling[],
  another: () => Filling | undefined = () => undefined,
) {
  const placed: Placement[] = [];
  let done = 0;
  for (let index = 0; done < pods.length; index++) {
    const filling = fillings[index] ?? another();
    if (!filling) break;
    const added = filling.add(demand, pods.length - done);
    if (added > 0) placed.push({ demand, room: filling.room, pods: pods.slice(done, done + added) });
    done += added;
  }
  return { placed, left: done < pods.length ? [{ demand, pods: pods.slice(done) }] : [] };
}

export interface Seating {
  workload: Workload;
  placed: Placement[];
  left: Share[];
  /** Its own rooms that it needs, whatever their idle timeout says. */
  needed: Room[];
  /** Its empty rooms that the next workload may have. */
  spare: LiveRoom[];
}

/** Whether the workload still keeps this node of its own, though it is empty. */
export const isWithinTimeout = ({ live }: LiveRoom, workload: Workload | undefined, now: number): boolean =>
  workload?.idleTimeout !== undefined && now - (live.target.record.emptySince ?? now) < workload.idleTimeout;

export function seat(workload: Workload, now: number): Seating {
  const { rooms, demands, isRunning, isReserved, startsNow, start, min } = workload;
  const fillings = rooms.map((room) => new Filling(room));
  const packed = demands.map((demand) => pack({ demand, pods: demand.pods }, fillings));
  const placed = packed.flatMap((each) => each.placed);
  const filled = new Set<Room>([...rooms.filter(({ pods }) => pods.length > 0), ...placed.map(({ room }) => room)]);
  const empty = rooms.filter((room) => !filled.has(room));

  const least = Math.max(startsNow ? start : 0, filled.size > 0 ? min : 0);
  const pinned = empty.slice(0, Math.max(0, least - filled.size));
  // A claim whose pods have all ended keeps its nodes only until another needs them.
  const isActive = isRunning || isReserved || startsNow || demands.length > 0;
  return {
    workload,
    placed,
    left: packed.flatMap(({ left }) => left),
    needed: [...filled, ...pinned],
    spare: empty.slice(pinned.length).filter((room) => !(isActive && isWithinTimeout(room, workload, now))),
  };
}
