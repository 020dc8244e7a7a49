import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint } from '../../../shared/kube/node.js';
import { DESCRIBE_LAG, JOIN_TIMEOUT, machineOf } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import type { GroupView } from '../snapshot.js';
import type { PodNotice } from './demand.js';
import { obstacle, place, type Room, type WaitingPod } from './packing.js';
import { type Finding, traitsOf } from './reasons.js';

export interface Scaling {
  /** Never below what the group has: lowering it would let Auto Scaling pick the victims. */
  desired?: number;
  notices: PodNotice[];
  findings: Finding[];
}

export const sizeLimits = (
  group: GroupView,
  onDemand: NonNullable<Pool['onDemand']>,
): { min: number; max: number } => ({
  min: Math.min(Math.max(onDemand.min, group.min), group.max),
  max: Math.min(onDemand.max, group.max),
});

/** While a group owes us instances it is not asked for more; Auto Scaling keeps retrying those by itself. */
function launchTrouble(
  { canLaunch, nodes, launchFailure }: GroupView,
  { booting }: GroupMemory,
  now: number,
): string | undefined {
  if (!canLaunch) return 'its Launch process is suspended';
  if (launchFailure) return launchFailure;
  const lastSign = Math.max(booting?.since ?? now, ...nodes.map(({ createdAt }) => createdAt));
  return now - lastSign > JOIN_TIMEOUT ? 'its new instances have not joined the cluster within 15 minutes' : undefined;
}

/**
 * The size to ask for. It must not be below the group's true size, which a Describe can understate in two ways:
 * by our own last call, and by one for each cancelled surge whose instance has left Standby.
 */
function safeSize(group: GroupView, { asked }: GroupMemory, needed: number, now: number): number | undefined {
  if (needed <= group.desired) return undefined;
  const unseen = asked && asked.desired > group.desired && now - asked.at < DESCRIBE_LAG ? asked.desired : 0;
  const inStandby = group.nodes.filter((node) => isStandby(machineOf(group, node)));
  if (unseen > 0 && inStandby.length > 0) return undefined;
  const cancelled = inStandby.filter((node) => !hasTaint(node, BAD_TAINT)).length;
  return Math.min(Math.max(needed, unseen, group.desired + cancelled), group.max);
}

/** How many more nodes the pods need that found no room on a live one. */
export function planScaling(
  group: GroupView,
  pool: Pool,
  memory: GroupMemory,
  queue: readonly WaitingPod[],
  newRoom: () => Room,
  now: number,
): Scaling {
  const { min, max } = sizeLimits(group, pool.onDemand ?? { min: 0, max: 0, idleTimeout: 0 });
  const trouble = launchTrouble(group, memory, now);
  const booting = memory.booting?.count ?? 0;
  const rooms = Array.from({ length: booting }, newRoom);
  const notices: PodNotice[] = [];
  const tell = ({ pod }: WaitingPod, reason: PodNotice['reason'], message: string): number =>
    notices.push({ pod, reason, message });

  for (const waiting of queue) {
    const never = obstacle(waiting, newRoom());
    if (never) {
      tell(
        waiting,
        'NeverFits',
        `No node is launched in pool ${pool.name} for this pod: judging by the last node seen, ${never}.`,
      );
    } else if (trouble) {
      tell(waiting, 'CannotLaunch', `Group ${group.name} cannot launch: ${trouble}`);
    } else if (!place(waiting, rooms)) {
      if (group.desired + rooms.length - booting >= max) {
        tell(
          waiting,
          'AtMaximum',
          `Pool ${pool.name} is at its maximum of ${max}; the pod waits for room. Raise onDemand.max, and the group's own maximum, for more.`,
        );
        continue;
      }
      rooms.push(newRoom());
      place(waiting, rooms.slice(-1));
      tell(waiting, 'ScaledUp', `Launching a node in pool ${pool.name}.`);
    }
  }

  const needed = Math.max(group.desired + rooms.length - booting, trouble ? 0 : min);
  const desired = safeSize(group, memory, needed, now);
  const holds = notices.filter((notice) => traitsOf(notice).holdsPool).slice(0, 1);
  const scaled =
    desired === undefined
      ? []
      : [{ reason: 'ScaledUp', message: `Group ${group.name} grows from ${group.desired} to ${desired}.` } as const];
  return { desired, notices, findings: [...scaled, ...holds] };
}
