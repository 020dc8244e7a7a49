// A group's nodes, present and future, as candidates for pods.
import type { StringMap } from '../../../shared/basics/collections.js';
import { likelyLabels, sharedTaints } from '../../../shared/config/pool-shape.js';
import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint, type Taint, taintId } from '../../../shared/kube/node.js';
import { isCordonedForIdleness, lifeOf, mayBeGoing } from '../../../shared/lifecycle/life.js';
import { isMember } from '../../../shared/machines/machine.js';
import {
  IDLE_TAINT,
  INSTANCE_TYPE_LABEL,
  NODEGROUP_LABEL,
  UNCLAIMED,
  WORKLOAD_TAINT,
} from '../../../shared/names/keys.js';
import type { Template } from '../../../shared/state/pools.js';
import { lacksTaint } from '../model/difference.js';
import { withoutOwnerLabels } from '../model/owner-labels.js';
import type { NodeTarget } from '../model/plan-parts.js';
import { larger, parseResources, plus } from '../model/resources.js';
import { type GroupView, isBusy, unfinishedOn } from '../model/snapshot.js';
import { WARM_UP } from '../model/timing.js';
import { isTransient, launchTaints } from '../shape/shape.js';
import type { ExistingNode, NodeCandidate } from './fit.js';
import { daemonsOn, withDevicesOf } from './template.js';

/** What all candidates of a group have in common. */
export interface GroupContext {
  pool: Pool;
  group: GroupView;
  template?: Template;
  markKeys: ReadonlySet<string>;
  shiftedZones: readonly string[];
  now: number;
}

const lasting = (taints: readonly Taint[], markKeys: ReadonlySet<string>): Taint[] =>
  taints.filter((taint) => taint.key !== WORKLOAD_TAINT && !isTransient(taint, markKeys));

export function ownerOf({ taints }: { taints: readonly Taint[] }): string | undefined {
  const value = taints.find(({ key }) => key === WORKLOAD_TAINT)?.value;
  return value === UNCLAIMED ? undefined : value;
}

/** The taints that a new node will keep. AWS hides a kubelet flag's taint, so one that all older nodes share counts. */
function expectedTaints({ pool, group, markKeys, now }: GroupContext): Taint[] {
  const [first, ...others] = group.nodes.filter(({ ready, createdAt }) => ready && now - createdAt >= WARM_UP);
  const isCommon = (taint: Taint): boolean =>
    others.length > 0 && others.every((node) => !lacksTaint(node.taints, taint));
  return lasting([...sharedTaints(pool), ...launchTaints(group), ...(first?.taints.filter(isCommon) ?? [])], markKeys);
}

/** The labels that follow from the group alone. */
function groupLabels({ name, managed, instanceTypes = [], nodegroup }: GroupView): StringMap {
  const [type, another] = instanceTypes;
  return {
    ...nodegroup?.labels,
    ...(managed && { [NODEGROUP_LABEL]: name }),
    ...(type && !another && { [INSTANCE_TYPE_LABEL]: type }),
  };
}

/** A node that does not exist yet. With no template, its size and most of its labels are unknown. */
export function futureNode(context: GroupContext): NodeCandidate {
  const { pool, group, template, shiftedZones } = context;
  const { instanceTypes = [] } = group;
  const seenType = template?.labels[INSTANCE_TYPE_LABEL];
  return {
    group,
    labels: likelyLabels(pool, { ...template?.labels, ...groupLabels(group) }),
    hasAllLabels: template !== undefined && !template.trimmed,
    zones: group.zones.filter((zone) => !shiftedZones.includes(zone)),
    instanceTypes: instanceTypes.length === 0 && seenType ? [seenType] : instanceTypes,
    taints: expectedTaints(context),
    allocatable: template?.allocatable,
    used: template?.daemons ?? {},
    pods: [],
  };
}

export const isEmptyAndStays = ({ group, now }: GroupContext, { node }: NodeTarget): boolean =>
  !isBusy(group, node, now) && !mayBeGoing(lifeOf(node, group, now));

/** Undefined if the node cannot take pods, even once claimed or no longer idle. `next` is the group's `futureNode`. */
export function existingNode(
  { group, template, markKeys, now }: GroupContext,
  next: NodeCandidate,
  target: NodeTarget,
): ExistingNode | undefined {
  const { node } = target;
  const life = lifeOf(node, group, now);
  const isWarmingUp = now - node.createdAt < WARM_UP;
  const isLost = node.taints.some(({ key }) => markKeys.has(key)) || mayBeGoing(life) || !isMember(life.machine);
  const isClosed = node.cordoned && !isCordonedForIdleness(life);
  if (isLost || isClosed || !(node.ready || isWarmingUp)) return undefined;

  const pods = unfinishedOn(group, node, now);
  const expected = !life.machine?.outdated && (isWarmingUp || pods.length === 0) ? template : undefined;
  // Storage and network agents taint a new node until they run on it.
  const isExpected = (taint: Taint): boolean =>
    !isWarmingUp || next.taints.some((each) => taintId(each) === taintId(taint));
  // With $Latest or $Default, a node that is not Ready yet may be the first of a new size.
  const expectedSize = group.followsTemplate ? undefined : expected?.allocatable;
  const type = node.labels[INSTANCE_TYPE_LABEL];
  return {
    group,
    live: {
      target,
      owner: ownerOf(target),
      isBusy: isBusy(group, node, now),
      isIdle: hasTaint(node, IDLE_TAINT),
      isWarmingUp,
    },
    labels: withoutOwnerLabels(target).labels,
    hasAllLabels: true,
    zones: node.zone ? [node.zone] : [],
    instanceTypes: type ? [type] : next.instanceTypes,
    taints: lasting(target.taints, markKeys).filter(isExpected),
    allocatable: node.ready ? withDevicesOf(expected, parseResources(node.allocatable)) : expectedSize,
    used: plus(
      larger(daemonsOn(group, node), (isWarmingUp && expected?.daemons) || {}),
      ...pods.map(({ requests }) => requests),
    ),
    pods,
  };
}
