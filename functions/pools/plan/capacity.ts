import { allMarkKeys, policyOf } from '../../../shared/config/policy.js';
import type { Config, Pool } from '../../../shared/config/schema.js';
import { hasTaint } from '../../../shared/kube/node.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { IDLE_TAINT } from '../../../shared/names/keys.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import type { GroupView } from '../snapshot.js';
import type { PodNotice } from './demand.js';
import type { GroupPlan } from './group-plan.js';
import { place, type WaitingPod } from './packing.js';
import type { Finding } from './reasons.js';
import { planScaling, sizeLimits } from './scaling.js';
import type { NodeTarget } from './shape.js';
import { futureRoom, type LiveRoom, learnTemplate, liveRoom } from './supply.js';
import { moveClaim, moveIdleness, type NodeStep, trackEmptiness } from './tenancy.js';

/** Fills live nodes: first a workload's own, then free ones, then idle ones. Gives the pods that are left. */
function fillLiveNodes(queue: readonly WaitingPod[], rooms: readonly LiveRoom[]): WaitingPod[] {
  const own = rooms.filter(({ idle }) => !idle);
  const rest = queue.filter(
    (waiting) =>
      !place(
        waiting,
        own.filter(({ workload }) => workload === waiting.workload),
      ),
  );
  // An empty node that its own workload has no use for is free for the next.
  for (const room of rooms) if (room.empty && !room.wanted) room.workload = undefined;
  const idleLast = [...own, ...rooms.filter(({ idle }) => idle)];
  return rest.filter((waiting) => !place(waiting, idleLast));
}

/** What claims, idleness and scaling add to the plan of one group. */
export interface Capacity {
  memory: Pick<GroupMemory, 'template' | 'asked'>;
  /** By node name. */
  targets: Map<string, NodeTarget>;
  desired?: number;
  findings: Finding[];
  notices: PodNotice[];
  dueAt?: number;
}

/** The steps of a group's live nodes. A node's last step has its target. */
function moveNodes(
  group: GroupView,
  rooms: readonly LiveRoom[],
  onDemand: Pool['onDemand'],
  quietPeriod: number,
  now: number,
): NodeStep[] {
  const leaving = group.nodes.filter((node) => hasTaint(node, IDLE_TAINT) && isMember(machineOf(group, node)));
  let spare = onDemand ? group.desired - leaving.length - sizeLimits(group, onDemand).min : 0;
  return rooms.flatMap((room) => {
    const claimed = moveClaim(room, trackEmptiness(room, group, now), quietPeriod, now);
    if (!onDemand) return [claimed];
    const idled = moveIdleness(room, claimed.target, onDemand.idleTimeout, spare > 0, now);
    if (!room.idle && idled.finding) spare--;
    return [claimed, idled];
  });
}

/** Claims, idleness and scaling for one pool, by group id. */
export function planCapacity(
  pool: Pool,
  plans: readonly GroupPlan[],
  queue: readonly WaitingPod[],
  config: Config,
  now: number,
): [string, Capacity][] {
  const markKeys = allMarkKeys(config);
  const onDemand = plans.length === 1 ? pool.onDemand : undefined;
  const message = `An on-demand pool sizes one group, but ${plans.length} match; narrow its match.`;
  const holds: Finding[] = pool.onDemand && !onDemand ? [{ reason: 'SeveralGroups', message }] : [];

  const stocks = plans.map(({ group, memory, targets }) => {
    const template = learnTemplate(group, memory.template, markKeys, now);
    return {
      group,
      memory,
      template,
      rooms: targets.flatMap((target) => liveRoom(group, target, template, markKeys, now) ?? []),
    };
  });
  const unplaced = fillLiveNodes(
    queue,
    stocks.flatMap(({ rooms }) => rooms),
  );

  return stocks.map(({ group, memory, template, rooms }) => {
    const steps = moveNodes(group, rooms, onDemand, policyOf(config, pool).quietPeriod, now);
    const newRoom = () => futureRoom(group, pool, template, markKeys);
    const {
      desired,
      notices = [],
      findings = holds,
    } = onDemand ? planScaling(group, pool, memory, unplaced, newRoom, now) : {};
    const [dueAt] = steps.flatMap((step) => step.dueAt ?? []).sort((a, b) => a - b);
    const capacity = {
      memory: { template, asked: desired === undefined ? memory.asked : { desired, at: now } },
      targets: new Map(steps.map(({ target }) => [target.node.name, target])),
      desired,
      findings: [...steps.flatMap(({ finding }) => finding ?? []), ...findings],
      notices,
      dueAt,
    };
    return [group.id, capacity];
  });
}
