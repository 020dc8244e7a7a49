// The size to ask of each group. It is never below what the group has: Auto Scaling would pick the victims.
import { sizeRefusal } from '../../../shared/machines/projection.js';
import { type GroupCapacity, poolSize, sizeUnconfirmed } from '../fit/group-capacity.js';
import type { GroupPlan, Resize } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { NodeSource } from './node-source.js';

export interface Sizing extends Pick<GroupPlan, 'resize' | 'resizeHold'> {
  finding?: Finding;
}

function growth({ group, projected }: GroupCapacity, launches: number): Sizing {
  if (launches <= 0) return {};
  const to = projected.desired + launches;
  // A record may say that a termination shrank the group when it did not, so the described size is a floor too.
  if (to < group.desired || sizeRefusal(projected, { kind: 'setDesired', to }))
    return { resizeHold: sizeUnconfirmed(group, 'an earlier call may have changed it') };
  const message = `Group ${group.name} grows from ${projected.desired} to ${to}.`;
  return { resize: { desired: to, finding: { reason: 'ScaledUp', message } } };
}

/** Takes back failing launches that no pod waits for. Only in an empty group can a lower size end no instance. */
function withdrawal({ group, projected }: GroupCapacity): Resize | undefined {
  const { name, launchFailure, desired, min } = group;
  if (!launchFailure || desired <= min) return undefined;
  if (sizeRefusal(projected, { kind: 'setDesired', to: min, launchesFail: true })) return undefined;
  const message = `Group ${name} goes back from ${desired} to ${min}: it could not launch, and no pod waits for it.`;
  return { desired: min, finding: { reason: 'LaunchWithdrawn', message } };
}

/** `isAwaited` says whether a requester is held up by failing launches. */
export function planSizes(source: NodeSource, isAwaited: boolean): Map<GroupCapacity, Sizing> {
  const { pool, capacities } = source.context;
  const planned = poolSize(source.context) + capacities.reduce((sum, capacity) => sum + source.launchesIn(capacity), 0);
  let belowMin = Math.max(0, (pool.onDemand?.min ?? 0) - planned);
  const growths = capacities.map((capacity) => {
    const launches = source.launchesIn(capacity);
    const extra = capacity.cannotGrow ? 0 : Math.min(belowMin, capacity.group.max - capacity.group.desired - launches);
    belowMin -= extra;
    return growth(capacity, launches + extra);
  });

  const sizing = (capacity: GroupCapacity, grown: Sizing | undefined): Sizing => {
    const { cannotGrow, launchProblem, group } = capacity;
    if (!pool.onDemand || !launchProblem) return { ...grown, finding: pool.onDemand && cannotGrow };
    if (isAwaited || belowMin > 0) return { finding: cannotGrow };
    const message = `Group ${group.name} cannot launch, so the next group is used: ${launchProblem}`;
    const finding = capacities.length > 1 ? ({ reason: 'FallingBack', message } as const) : undefined;
    return { resize: withdrawal(capacity), finding };
  };
  return new Map(capacities.map((capacity, index) => [capacity, sizing(capacity, growths[index])]));
}
