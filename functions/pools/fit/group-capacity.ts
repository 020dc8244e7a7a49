// The nodes that one group has for its pool, and whether it can launch more.
import { lookUp } from '../../../shared/basics/collections.js';
import { fitsPattern } from '../../../shared/basics/text.js';
import { formatDuration, SECOND } from '../../../shared/basics/time.js';
import { allMarkKeys, policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import { isRecent, membersOf } from '../../../shared/machines/group.js';
import type { ProjectedGroup } from '../../../shared/machines/projection.js';
import type { Template } from '../../../shared/state/pools.js';
import type { GroupPlan, NodeTarget } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { GroupView, PoolsSnapshot } from '../model/snapshot.js';
import { FAILURE_MEMORY } from '../model/timing.js';
import { existingNode, futureNode, isEmptyAndStays } from './candidates.js';
import type { ExistingNode, NodeCandidate } from './fit.js';
import { learnTemplate } from './template.js';
import { projectGroup } from './unconfirmed.js';

/** For this long after our call, a failed launch that Auto Scaling shows may be an older one. */
const LAUNCH_LAG = 30 * SECOND;
/** A node that has refused this many writes in a row is not counted on. */
const MOST_REFUSALS = 3;

export interface GroupCapacity {
  group: GroupView;
  /** The group's plan, with only its tags, taints and labels decided. */
  shaped: GroupPlan;
  projected: ProjectedGroup;
  template?: Template;
  existing: ExistingNode[];
  /** Empty nodes that take no pods, such as cordoned ones. */
  unusable: NodeTarget[];
  /** The node that the group would launch next, with and without what `template` says of its size and labels. */
  next: NodeCandidate;
  nextUnsized: NodeCandidate;
  /** Instances that will be nodes soon. */
  booting: number;
  /** How many instances count towards the pool's maximum. Instances that fail to launch do not count. */
  size: number;
  /** Why we ask the group for no launch: we do not size it, or it has a `launchProblem`. */
  cannotGrow?: Finding;
  /** Why the group's launches fail. */
  launchProblem?: string;
  /** We may change the group's size. */
  isSizable: boolean;
}

/** A group whose launches fail is not asked for more, because Auto Scaling keeps retrying them by itself. */
function whyLaunchesFail(
  { group, memory }: GroupPlan,
  next: NodeCandidate,
  joinTimeout: number,
  now: number,
): string | undefined {
  const { canLaunch, launchFailure, zones, nodes } = group;
  if (!canLaunch) return 'its Launch process is suspended';
  if (zones.length > 0 && next.zones.length === 0) return 'its zones are under a zonal shift';
  if (launchFailure && now - (memory.resizedAt ?? 0) >= LAUNCH_LAG) return launchFailure;
  const lastSign = Math.max(memory.booting?.since ?? now, ...nodes.map(({ createdAt }) => createdAt));
  return now - lastSign > joinTimeout
    ? `its new instances have not joined the cluster within ${formatDuration(joinTimeout)}`
    : undefined;
}

export const sizeUnconfirmed = ({ id, name }: GroupView, cause: string): Finding => ({
  reason: 'SizeUnconfirmed',
  groupId: id,
  message: `Group ${name} is resized once AWS surely shows its true size, which can take 5 minutes: ${cause}.`,
});

/** Why we do not size the group at all. */
function sizingHold(pool: Pool, { group, memory }: GroupPlan, groupCount: number, now: number): Finding | undefined {
  const { name, onDemand, prefer } = pool;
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
  return isRecent(memory.lostAt, now) ? sizeUnconfirmed(group, 'the ledger of the pools was lost') : undefined;
}

function capacityOf(
  pool: Pool,
  plan: GroupPlan,
  groupCount: number,
  { now, shiftedZones }: PoolsSnapshot,
  config: Config,
): GroupCapacity {
  const { group, targets } = plan;
  const [projected, memory] = projectGroup(group, plan.memory, now);
  const markKeys = allMarkKeys(config);
  const template = learnTemplate(group, targets, memory.template, markKeys, now);
  const context = { pool, group, template, markKeys, shiftedZones, now };
  const next = futureNode(context);
  const refusals = ({ live }: ExistingNode): number => lookUp(memory.refusing, live.target.node.name)?.times ?? 0;
  const candidates = targets.map((target) => existingNode(context, next, target));
  const existing = candidates
    .filter((candidate) => candidate !== undefined)
    .filter((candidate) => refusals(candidate) < MOST_REFUSALS)
    .sort((a, b) => refusals(a) - refusals(b));

  const { joinTimeout } = policyOf(config, pool);
  const hold = sizingHold(pool, plan, groupCount, now);
  const launchProblem = hold ? undefined : whyLaunchesFail(plan, next, joinTimeout, now);
  const failure: Finding | undefined = launchProblem
    ? { reason: 'CannotLaunch', message: `Group ${group.name} cannot launch: ${launchProblem}` }
    : undefined;
  const cannotGrow = hold ?? failure;
  const members = membersOf(group).length;
  const size = launchProblem || group.weighted ? members : group.desired;
  const isOverdue = now - (memory.booting?.since ?? now) > joinTimeout;
  const booting = launchProblem && isOverdue ? 0 : Math.max(0, (memory.booting?.count ?? 0) - (group.desired - size));
  return {
    group,
    shaped: { ...plan, memory },
    projected,
    template,
    existing,
    unusable: targets.filter((target, index) => !candidates[index] && isEmptyAndStays(context, target)),
    next,
    nextUnsized: futureNode({ ...context, template: undefined }),
    booting,
    size,
    cannotGrow: cannotGrow && { ...cannotGrow, groupId: group.id },
    launchProblem,
    isSizable: !hold,
  };
}

/** What every stage of a pool's plan starts from. */
export interface PoolContext {
  pool: Pool;
  /** In the order of `prefer`, then the groups that it does not name, then those that have failed lately. */
  capacities: readonly GroupCapacity[];
  now: number;
}

export function capacitiesOf(pool: Pool, plans: GroupPlan[], snapshot: PoolsSnapshot, config: Config): GroupCapacity[] {
  const hasFailed = ({ shaped: { memory } }: GroupCapacity): number =>
    Number(snapshot.now - (memory.failedAt ?? 0) < FAILURE_MEMORY);
  const rank = ({ group }: GroupCapacity): number =>
    [...pool.prefer, '*'].findIndex((pattern) => fitsPattern(pattern, group.name) || fitsPattern(pattern, group.id));
  return plans
    .map((plan) => capacityOf(pool, plan, plans.length, snapshot, config))
    .sort((a, b) => hasFailed(a) - hasFailed(b) || rank(a) - rank(b));
}

export const existingIn = ({ capacities }: PoolContext): ExistingNode[] =>
  capacities.flatMap(({ existing }) => existing);

export const poolSize = ({ capacities }: PoolContext): number => capacities.reduce((sum, { size }) => sum + size, 0);
