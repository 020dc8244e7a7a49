import { pickBy } from '../../../shared/basics/collections.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { likelyLabels, sharedTaints } from '../../../shared/config/pool-shape.js';
import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint, type NodeView, type Taint } from '../../../shared/kube/node.js';
import { isUnfinishedWorkload } from '../../../shared/kube/pod.js';
import { removalAnnotation } from '../../../shared/lifecycle/record.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { HOSTNAME_LABEL, IDLE_TAINT, UNCLAIMED, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import type { GroupMemory, Template } from '../../../shared/state/pools.js';
import { peek } from '../../../shared/state/stored.js';
import type { GroupView, SizedPod } from '../snapshot.js';
import { lacksTaint } from './diff.js';
import type { Room } from './packing.js';
import { larger, minus, parseResources, plus, type Resources } from './resources.js';
import { isPassing, launchTaints, type NodeTarget } from './shape.js';

/** Until this age a node may still lack its DaemonSets' pods, and the devices that those advertise. */
const WARM_UP = 5 * MINUTE;

const sumOf = (pods: readonly SizedPod[]): Resources => plus({}, ...pods.map(({ requests }) => requests));

const daemonsOn = ({ pods }: GroupView, node: NodeView): Resources =>
  sumOf(pods.get(node.name)?.filter((pod) => pod.belongsToNode && !pod.finished) ?? []);

/** Instances that the group wants but that are not nodes yet. */
export function countBooting(group: GroupView, known: GroupMemory['booting'], now: number): GroupMemory['booting'] {
  const count = group.desired - group.nodes.filter((node) => isMember(machineOf(group, node))).length;
  return count > 0 ? { count, since: known && count <= known.count ? known.since : now } : undefined;
}

/** Only capacity and labels are learnt from a node. Its taints may be its own, like a mark, so they never are. */
export function learnTemplate(
  group: GroupView,
  remembered: Template | undefined,
  markKeys: ReadonlySet<string>,
  now: number,
): Template | undefined {
  const { launchSource } = group;
  const known = remembered?.launchSource === launchSource ? remembered : undefined;
  const isSound = (node: NodeView): boolean => node.ready && !node.taints.some(({ key }) => markKeys.has(key));
  const ready = group.nodes.filter((node) => isSound(node) || (node.ready && !known));
  const [node] = ready.sort((a, b) => b.createdAt - a.createdAt || a.name.localeCompare(b.name));
  if (!node) return known;
  const seen = { allocatable: parseResources(node.allocatable), daemons: daemonsOn(group, node) };
  const earlier = now - node.createdAt < WARM_UP ? known : undefined;
  return {
    launchSource,
    allocatable: { ...seen.allocatable, ...pickBy(earlier?.allocatable ?? {}, (name) => !seen.allocatable[name]) },
    daemons: larger(seen.daemons, earlier?.daemons ?? {}),
    labels: pickBy(node.labels, (key) => key !== HOSTNAME_LABEL),
  };
}

const lasting = (taints: readonly Taint[], markKeys: ReadonlySet<string>): Taint[] =>
  taints.filter((taint) => taint.key !== WORKLOAD_TAINT && !isPassing(taint, markKeys));

/** A node that does not exist yet. */
export function futureRoom(
  group: GroupView,
  pool: Pool,
  template: Template | undefined,
  markKeys: ReadonlySet<string>,
): Room {
  // A taint from a kubelet flag shows only in that several nodes all have it.
  const [first, ...others] = group.nodes.filter(({ ready }) => ready);
  const common =
    others.length > 0
      ? (first?.taints.filter((taint) => others.every((node) => !lacksTaint(node.taints, taint))) ?? [])
      : [];
  return {
    labels: likelyLabels(pool, template?.labels),
    zones: group.zones,
    taints: lasting([...sharedTaints(pool), ...launchTaints(group), ...common], markKeys),
    free: template && minus(template.allocatable, template.daemons),
    pods: [],
    wanted: false,
  };
}

/** A live node that can take the pool's pods, now or once it is released or claimed. */
export interface LiveRoom extends Room {
  target: NodeTarget;
  empty: boolean;
  idle: boolean;
  /** The value of its claim taint. */
  claim?: string;
}

export function liveRoom(
  group: GroupView,
  target: NodeTarget,
  template: Template | undefined,
  markKeys: ReadonlySet<string>,
  now: number,
): LiveRoom | undefined {
  const { node } = target;
  const removal = peek(removalAnnotation, node);
  const isYoung = now - node.createdAt < WARM_UP;
  const isLost =
    node.taints.some(({ key }) => markKeys.has(key)) ||
    removal?.terminateAskedAt !== undefined ||
    !isMember(machineOf(group, node));
  // The reaper lifts its own cordon once the idle taint is off.
  const isClosed = node.cordoned && !(removal?.idle && removal.cordon?.ours);
  if (isLost || isClosed || !(node.ready || isYoung)) return undefined;

  const pods = group.pods.get(node.name)?.filter((pod) => isUnfinishedWorkload(pod, now)) ?? [];
  const own = parseResources(node.allocatable);
  const promised = isYoung ? template : undefined;
  const allocatable = { ...own, ...pickBy(promised?.allocatable ?? {}, (name) => !own[name]) };
  const claim = target.taints.find(({ key }) => key === WORKLOAD_TAINT)?.value;
  return {
    target,
    name: node.name,
    labels: target.labels,
    taints: lasting(target.taints, markKeys),
    // A node that is still starting may not show all that it will have.
    free:
      node.ready || template
        ? minus(allocatable, larger(daemonsOn(group, node), promised?.daemons ?? {}), sumOf(pods))
        : undefined,
    pods,
    // An unclaimed node with a pod on it belongs to nobody until that pod ends.
    workload: pods.length > 0 || claim !== UNCLAIMED ? claim : undefined,
    wanted: false,
    empty: pods.length === 0,
    idle: hasTaint(node, IDLE_TAINT),
    claim,
  };
}
