// What one group has to offer its pool.

import { lookUp } from '../../../shared/basics/collections.js';
import { fitsPattern } from '../../../shared/basics/text.js';
import { formatDuration, SECOND } from '../../../shared/basics/time.js';
import { allMarkKeys, policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import { membersOf } from '../../../shared/machines/group.js';
import type { Template } from '../../../shared/state/pools.js';
import type { GroupView, PoolsSnapshot } from '../snapshot.js';
import type { LiveRoom, Room } from './fit.js';
import type { GroupPlan, NodeTarget } from './parts.js';
import { FAILURE_MEMORY } from './patience.js';
import type { Finding } from './reasons.js';
import { futureRoom, isEmptyAndStays, liveRoom } from './rooms.js';
import { learnTemplate } from './template.js';

/** Until Auto Scaling has acted on our call, its latest launch is an older one. */
const LAUNCH_LAG = 30 * SECOND;
/** A node that has refused this many writes in a row is not counted on. */
const MOST_REFUSALS = 3;

export interface Stock {
  group: GroupView;
  /** Its plan so far. */
  shaped: GroupPlan;
  template?: Template;
  live: LiveRoom[];
  /** Empty nodes that take no pods, such as cordoned ones. */
  unusable: NodeTarget[];
  /** Its next node, and the same with nothing taken from the template. */
  next: Room;
  unknown: Room;
  /** Instances that will be nodes soon. */
  booting: number;
  /** How much of the pool's maximum it takes up. Instances that fail to launch do not count. */
  size: number;
  /** Why no launch is asked of it. */
  closed?: Finding;
  /** Why its launches fail. */
  trouble?: string;
  /** It may be made larger and smaller. */
  isSizable: boolean;
}

/** While a group owes us instances it is not asked for more; Auto Scaling keeps retrying those by itself. */
function launchTrouble({ group, memory }: GroupPlan, next: Room, joinTimeout: number, now: number): string | undefined {
  const { canLaunch, launchFailure, zones, nodes } = group;
  if (!canLaunch) return 'its Launch process is suspended';
  if (zones.length > 0 && next.zones.length === 0) return 'its zones are under a zonal shift';
  if (launchFailure && now - (memory.asked?.at ?? 0) >= LAUNCH_LAG) return launchFailure;
  const lastSign = Math.max(memory.booting?.since ?? now, ...nodes.map(({ createdAt }) => createdAt));
  return now - lastSign > joinTimeout
    ? `its new instances have not joined the cluster within ${formatDuration(joinTimeout)}`
    : undefined;
}

/** Why we do not size the group at all. */
function sizingHold({ name, onDemand, prefer }: Pool, group: GroupView, groupCount: number): Finding | undefined {
  if (!onDemand)
    return { reason: 'NoRoom', message: `Pool ${name} has no free node that suits the pod, and no onDemand.` };
  if (groupCount > 1 && prefer.length === 0)
    return {
      reason: 'SeveralGroups',
      message: `${groupCount} groups match pool ${name}, so it is not sized; give their order in prefer, or narrow its match.`,
    };
  if (group.weighted)
    return {
      reason: 'WeightedGroup',
      message: `Group ${group.name} counts its size in weights, not instances, so it is not sized; use a group without weights.`,
    };
  return undefined;
}

function stockOf(
  pool: Pool,
  plan: GroupPlan,
  groupCount: number,
  { now, shiftedZones }: PoolsSnapshot,
  config: Config,
): Stock {
  const { group, memory, targets } = plan;
  const markKeys = allMarkKeys(config);
  const template = learnTemplate(group, targets, memory.template, markKeys, now);
  const setting = { pool, group, template, markKeys, shiftedZones, now };
  const next = futureRoom(setting);
  const refusals = ({ live }: LiveRoom): number => lookUp(memory.refusing, live.target.node.name)?.times ?? 0;
  const rooms = targets.map((target) => liveRoom(setting, next, target));
  const live = rooms
    .filter((room) => room !== undefined)
    .filter((room) => refusals(room) < MOST_REFUSALS)
    .sort((a, b) => refusals(a) - refusals(b));

  const { joinTimeout } = policyOf(config, pool);
  const hold = sizingHold(pool, group, groupCount);
  const trouble = hold ? undefined : launchTrouble(plan, next, joinTimeout, now);
  const failure: Finding | undefined = trouble
    ? { reason: 'CannotLaunch', message: `Group ${group.name} cannot launch: ${trouble}` }
    : undefined;
  const closed = hold ?? failure;
  const members = membersOf(group).length;
  const size = trouble || group.weighted ? members : group.desired;
  const isOverdue = now - (memory.booting?.since ?? now) > joinTimeout;
  const booting = trouble && isOverdue ? 0 : Math.max(0, (memory.booting?.count ?? 0) - (group.desired - size));
  return {
    group,
    shaped: plan,
    template,
    live,
    unusable: targets.filter((target, index) => !rooms[index] && isEmptyAndStays(setting, target)),
    next,
    unknown: futureRoom({ ...setting, template: undefined }),
    booting,
    size,
    closed: closed && { ...closed, groupId: group.id },
    trouble,
    isSizable: !hold,
  };
}

/** In the order of `prefer`, with groups that it does not name last, and after them those that have failed lately. */
export function stocksOf(pool: Pool, plans: readonly GroupPlan[], snapshot: PoolsSnapshot, config: Config): Stock[] {
  const hasFailed = ({ shaped: { memory } }: Stock): number =>
    Number(snapshot.now - (memory.failedAt ?? 0) < FAILURE_MEMORY);
  const rank = ({ group }: Stock): number =>
    [...pool.prefer, '*'].findIndex((pattern) => fitsPattern(pattern, group.name) || fitsPattern(pattern, group.id));
  return plans
    .map((plan) => stockOf(pool, plan, plans.length, snapshot, config))
    .sort((a, b) => hasFailed(a) - hasFailed(b) || rank(a) - rank(b));
}

export const poolSize = (stocks: readonly Stock[]): number => stocks.reduce((sum, { size }) => sum + size, 0);
