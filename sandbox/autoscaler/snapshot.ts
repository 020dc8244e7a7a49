// What Cluster Autoscaler makes of the cluster in one scan.
import type { Taint } from 'kubernetes-types/core/v1.js';
import { registrationOf } from '../aws/fleet.js';
import { type Group, type Instance, isTerminating, isWarm } from '../aws/groups.js';
import { isDaemon, isFinished, isReady, taintOf } from '../cluster/matching.js';
import { utilisation } from '../cluster/resources.js';
import { isUnschedulable, type Room, takes } from '../cluster/room.js';
import type { Node, Pod } from '../cluster/types.js';

export const TO_BE_DELETED: Taint = { key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' };

const PREFIX = 'cluster-autoscaler.kubernetes.io';
const THRESHOLD = 0.5;

export class Snapshot {
  readonly objects: (Node | Pod)[];
  readonly pending: Pod[];
  private readonly nodes: Map<string, Node>;
  private readonly podsByNode = new Map<string | undefined, Pod[]>();

  constructor(nodes: Node[], pods: Pod[]) {
    this.objects = [...nodes, ...pods];
    this.nodes = new Map(nodes.map((node) => [node.metadata.name, node]));
    for (const pod of pods.filter((each) => !isFinished(each) && !each.metadata.deletionTimestamp))
      this.podsByNode.set(pod.spec.nodeName, [...this.podsOn(pod.spec.nodeName), pod]);
    this.pending = this.podsOn(undefined).filter((pod) => isUnschedulable(pod) && !isDaemon(pod));
  }

  node = (name: string): Node | undefined => this.nodes.get(name);

  podsOn = (name: string | undefined): Pod[] => this.podsByNode.get(name) ?? [];

  /** By name, the nodes on which the scheduler would put a pod. */
  rooms(): Map<string, Room> {
    const open = [...this.nodes.values()].filter((node) => isReady(node) && !node.spec.unschedulable);
    return new Map(
      open.map(({ metadata: { name, labels }, spec: { taints }, status: { allocatable } }) => [
        name,
        { labels, taints, allocatable, pods: this.podsOn(name) },
      ]),
    );
  }
}

function emptyRoom(group: Group): Room {
  const { labels, taints } = registrationOf(group);
  return { labels: { 'kubernetes.io/os': 'linux', ...labels }, taints, allocatable: group.allocatable, pods: [] };
}

/** How many nodes it takes to be on their way. A node in Standby counts as there, so it hides one that is coming. */
function upcomingOf(snapshot: Snapshot, group: Group): number {
  const hasCome = ({ nodeName, allocatable }: Instance): boolean => {
    const node = snapshot.node(nodeName);
    const isStarting = node?.status.conditions?.some(({ reason }) => reason === 'KubeletNotReady');
    return (
      node !== undefined && !isStarting && Object.keys(allocatable).every((name) => node.status.allocatable?.[name])
    );
  };
  const present = group.instances.filter(
    (instance) => !isTerminating(instance) && !isWarm(instance) && hasCome(instance),
  );
  return Math.max(0, Math.floor(group.desired / (group.weight ?? 1)) - present.length);
}

/** One entry for each node to add, so that the pending pods fit. */
export function growthFor(snapshot: Snapshot, groups: Group[]): Group[] {
  if (snapshot.pending.length === 0) return [];
  const upcoming = groups.flatMap((group) =>
    Array.from({ length: upcomingOf(snapshot, group) }, () => emptyRoom(group)),
  );
  const rooms = [...snapshot.rooms().values(), ...upcoming];
  const growth: Group[] = [];
  const mayGrow = (group: Group): boolean =>
    group.desired + (growth.filter((each) => each === group).length + 1) * (group.weight ?? 1) <= group.max;
  for (const pod of snapshot.pending) {
    const room = rooms.find((each) => takes(each, pod));
    if (room) room.pods = [...room.pods, pod];
    const group = room ? undefined : groups.find((each) => mayGrow(each) && takes(emptyRoom(each), pod));
    if (!group) continue;
    growth.push(group);
    rooms.push({ ...emptyRoom(group), pods: [pod] });
  }
  return growth;
}

function mayBeEvicted({ metadata: { annotations, ownerReferences } }: Pod): boolean {
  const safeToEvict = annotations?.[`${PREFIX}/safe-to-evict`];
  return safeToEvict === 'true' || (safeToEvict !== 'false' && ownerReferences !== undefined);
}

/** The nodes that are little used, and whose pods would fit on those that stay. Empty ones are looked at first. */
export function unneededOf(snapshot: Snapshot, instances: Instance[]): Instance[] {
  const movableOn = ({ nodeName }: Instance): Pod[] => snapshot.podsOn(nodeName).filter((pod) => !isDaemon(pod));
  const isLittleUsed = ({ nodeName }: Instance): boolean => {
    const node = snapshot.node(nodeName);
    if (!node || !isReady(node) || taintOf(node, TO_BE_DELETED.key)) return false;
    if (node.metadata.annotations?.[`${PREFIX}/scale-down-disabled`] === 'true') return false;
    return utilisation(node.status.allocatable ?? {}, snapshot.podsOn(nodeName)) < THRESHOLD;
  };
  const isBusy = (instance: Instance): number => Number(movableOn(instance).length > 0);
  let rooms = snapshot.rooms();
  const unneeded: Instance[] = [];
  for (const instance of instances.filter(isLittleUsed).sort((a, b) => isBusy(a) - isBusy(b))) {
    const pods = rooms.get(instance.nodeName)?.pods.filter((pod) => !isDaemon(pod)) ?? movableOn(instance);
    const others = new Map([...rooms].filter(([name]) => name !== instance.nodeName));
    if (!pods.every((pod) => mayBeEvicted(pod) && moveInto(others, pod))) continue;
    rooms = others;
    unneeded.push(instance);
  }
  return unneeded;
}

function moveInto(rooms: Map<string, Room>, pod: Pod): boolean {
  const [name, room] = [...rooms].find(([, each]) => takes(each, pod)) ?? [];
  if (name && room) rooms.set(name, { ...room, pods: [...room.pods, pod] });
  return room !== undefined;
}
