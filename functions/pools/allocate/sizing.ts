// The size to ask of each group. It is never below what the group has: Auto Scaling would pick the victims.
import { hasTaint } from '../../../shared/kube/node.js';
import { DESCRIBE_LAG, machineOf } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { type GroupCapacity, poolSize } from '../fit/group-capacity.js';
import type { Resize } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { NodeSource } from './node-source.js';

/**
 * A Describe can understate a group's true size in two ways: by our own last call, and by one for each cancelled
 * surge whose instance has left Standby.
 */
function safeSize({ group, shaped }: GroupCapacity, needed: number, now: number): number | undefined {
  const { asked } = shaped.memory;
  if (needed <= group.desired) return undefined;
  const unseen = asked && asked.desired > group.desired && now - asked.at < DESCRIBE_LAG ? asked.desired : 0;
  const inStandby = group.nodes.filter((node) => isStandby(machineOf(group, node)));
  if (unseen > 0 && inStandby.length > 0) return undefined;
  const cancelled = inStandby.filter((node) => !hasTaint(node, BAD_TAINT)).length;
  return Math.min(Math.max(needed, unseen, group.desired + cancelled), group.max);
}

function growth(capacity: GroupCapacity, launches: number, now: number): Resize | undefined {
  const { name, desired: before } = capacity.group;
  const desired = safeSize(capacity, before + launches, now);
  if (desired === undefined) return undefined;
  return { desired, finding: { reason: 'ScaledUp', message: `Group ${name} grows from ${before} to ${desired}.` } };
}

/** Takes back failing launches that no pod waits for. Only in an empty group can a lower size end no instance. */
function withdrawal({ group }: GroupCapacity): Resize | undefined {
  const { name, launchFailure, machines, desired, min } = group;
  if (!launchFailure || machines.size > 0 || desired <= min) return undefined;
  const message = `Group ${name} goes back from ${desired} to ${min}: it could not launch, and no pod waits for it.`;
  return { desired: min, finding: { reason: 'LaunchWithdrawn', message } };
}

export interface Sizing {
  resize?: Resize;
  finding?: Finding;
}

/** `isAwaited` says whether a requester is held up by failing launches. */
export function planSizes(source: NodeSource, isAwaited: boolean): Map<GroupCapacity, Sizing> {
  const { pool, capacities, now } = source.context;
  const planned = poolSize(source.context) + capacities.reduce((sum, capacity) => sum + source.launchesIn(capacity), 0);
  let belowMin = Math.max(0, (pool.onDemand?.min ?? 0) - planned);
  const growths = capacities.map((capacity) => {
    const launches = source.launchesIn(capacity);
    const extra = capacity.cannotGrow ? 0 : Math.min(belowMin, capacity.group.max - capacity.group.desired - launches);
    belowMin -= extra;
    return growth(capacity, launches + extra, now);
  });

  const sizing = (capacity: GroupCapacity, resize: Resize | undefined): Sizing => {
    const { cannotGrow, launchProblem, group } = capacity;
    if (!pool.onDemand || !launchProblem) return { resize, finding: pool.onDemand && cannotGrow };
    if (isAwaited || belowMin > 0) return { finding: cannotGrow };
    const message = `Group ${group.name} cannot launch, so the next group is used: ${launchProblem}`;
    const finding = capacities.length > 1 ? ({ reason: 'FallingBack', message } as const) : undefined;
    return { resize: withdrawal(capacity), finding };
  };
  return new Map(capacities.map((capacity, index) => [capacity, sizing(capacity, growths[index])]));
}
