import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint } from '../../../shared/kube/node.js';
import { DESCRIBE_LAG, JOIN_TIMEOUT, machineOf } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import type { Site } from '../snapshot.js';
import type { PodNotice } from './demand.js';
import { type Bin, type Demand, obstacle, place } from './packing.js';
import type { NodeChange } from './tenancy.js';

export interface Scaling {
  /** Never below what the group has: lowering it would let Auto Scaling pick the victims. */
  desired?: number;
  notices: PodNotice[];
  outcomes: NodeChange[];
}

export const sizeLimits = ({ group }: Site, onDemand: NonNullable<Pool['onDemand']>): { min: number; max: number } => ({
  min: Math.min(Math.max(onDemand.min, group.min), group.max),
  max: Math.min(onDemand.max, group.max),
});

/** While a group owes us instances it is not asked for more; Auto Scaling keeps retrying those by itself. */
function launchTrouble(
  { group, nodes, launchFailure }: Site,
  { booting }: GroupMemory,
  now: number,
): string | undefined {
  if (!group.canLaunch) return 'its Launch process is suspended';
  if (launchFailure) return launchFailure;
  const lastSign = Math.max(booting?.since ?? now, ...nodes.map(({ createdAt }) => createdAt));
  return now - lastSign > JOIN_TIMEOUT ? 'its new instances have not joined the cluster within 15 minutes' : undefined;
}

/**
 * The size to ask for. It must not be below the group's true size, which a Describe can understate in two ways:
 * by our own last call, and by one for each cancelled surge whose instance has left Standby.
 */
function safeSize({ group, nodes }: Site, { asked }: GroupMemory, needed: number, now: number): number | undefined {
  if (needed <= group.desired) return undefined;
  const unseen = asked && asked.desired > group.desired && now - asked.at < DESCRIBE_LAG ? asked.desired : 0;
  const inStandby = nodes.filter((node) => isStandby(machineOf(group, node)));
  if (unseen > 0 && inStandby.length > 0) return undefined;
  const cancelled = inStandby.filter((node) => !hasTaint(node, BAD_TAINT)).length;
  return Math.min(Math.max(needed, unseen, group.desired + cancelled), group.max);
}

/** How many more nodes the pods need that found no room on a live one. */
export function planScaling(
  site: Site,
  pool: Pool,
  memory: GroupMemory,
  demands: readonly Demand[],
  newBin: () => Bin,
  now: number,
): Scaling {
  const { group } = site;
  const { min, max } = sizeLimits(site, pool.onDemand ?? { min: 0, max: 0, idleTimeout: 0 });
  const trouble = launchTrouble(site, memory, now);
  const booting = memory.booting?.count ?? 0;
  const bins = Array.from({ length: booting }, newBin);
  const notices: PodNotice[] = [];
  const tell = ({ pod }: Demand, reason: PodNotice['reason'], message: string): number =>
    notices.push({ pod, reason, message });

  for (const demand of demands) {
    const never = obstacle(demand, newBin());
    if (never) {
      tell(
        demand,
        'NeverFits',
        `No node is launched in pool ${pool.name} for this pod: judging by the last node seen, ${never}.`,
      );
    } else if (trouble) {
      tell(demand, 'CannotLaunch', `Group ${group.name} cannot launch: ${trouble}`);
    } else if (!place(demand, bins)) {
      if (group.desired + bins.length - booting >= max) {
        tell(
          demand,
          'AtMaximum',
          `Pool ${pool.name} is at its maximum of ${max}; the pod waits for room. Raise onDemand.max, and the group's own maximum, for more.`,
        );
        continue;
      }
      bins.push(newBin());
      place(demand, bins.slice(-1));
      tell(demand, 'ScaledUp', `Launching a node in pool ${pool.name}.`);
    }
  }

  const needed = Math.max(group.desired + bins.length - booting, trouble ? 0 : min);
  const desired = safeSize(site, memory, needed, now);
  const holds = (['CannotLaunch', 'AtMaximum'] as const).flatMap(
    (reason) => notices.find((notice) => notice.reason === reason) ?? [],
  );
  const scaled =
    desired === undefined
      ? []
      : [{ reason: 'ScaledUp', message: `Group ${group.name} grows from ${group.desired} to ${desired}.` } as const];
  return { desired, notices, outcomes: [...scaled, ...holds] };
}
