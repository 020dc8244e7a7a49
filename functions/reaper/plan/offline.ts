import { groupBy } from '../../../shared/basics/collections.js';
import { foreignManager } from '../../../shared/config/policy.js';
import type { Config } from '../../../shared/config/schema.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { hasTaint, labelledGroup, nodePoolOf } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { isGoing, lifeOf, standbyAskedAt } from '../../../shared/lifecycle/life.js';
import { groupOfMachines, nodePoolId } from '../../../shared/machines/group.js';
import { DISRUPTED_TAINT } from '../../../shared/machines/karpenter.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { AUTO_SCALING, KARPENTER } from '../../../shared/machines/provider.js';
import { POOL_KEY } from '../../../shared/names/keys.js';
import { BLANK_CONTROLS } from '../../../shared/state/controls.js';
import { BLANK_HISTORY } from '../../../shared/state/history.js';
import { BLANK_LEDGER } from '../../../shared/state/ledger.js';
import type { ObservedGroup, Snapshot } from '../model/snapshot.js';
import type { WorkloadReadings } from '../model/workloads.js';

export const UNLABELLED_GROUP = 'default';

/** Instances count as in service, unless our own record says otherwise. */
function guessMachine(node: NodeView, now: number): Machine {
  const id = node.instanceId ?? '';
  const life = lifeOf(node, undefined, now);
  if (isGoing(life) || hasTaint(node, DISRUPTED_TAINT)) return { id, state: 'leaving', stateName: 'Terminating' };
  if (standbyAskedAt(life)) return { id, state: 'standby', stateName: 'Standby' };
  return { id, state: 'serving', stateName: 'InService' };
}

function guessGroup(members: readonly NodeView[], config: Config, now: number): ObservedGroup {
  const [nodePool] = members.map(nodePoolOf);
  const [name = UNLABELLED_GROUP] = members.map(labelledGroup);
  const machines = members.map((node) => guessMachine(node, now));
  if (nodePool) return groupOfMachines(nodePoolId(nodePool), nodePool, KARPENTER, machines);
  // The group's tags are out of reach, but a pool's label on its nodes shows that they matched.
  const pool = config.pools.find((each) => members.some(({ labels }) => labels[POOL_KEY] === each.name));
  return { ...groupOfMachines(name, name, AUTO_SCALING, machines), tags: pool?.match?.tags ?? {} };
}

/** The groups as far as the nodes' labels tell. */
export function guessGroups(nodes: readonly NodeView[], config: Config, now: number): ObservedGroup[] {
  const ours = nodes.filter((node) => node.instanceId && !foreignManager(config, node));
  const byGroup = groupBy(ours, (node) => `${nodePoolOf(node) ? 'NodePool' : 'group'} ${labelledGroup(node)}`);
  return [...byGroup.values()].map((members) => guessGroup(members, config, now));
}

/** A snapshot from Kubernetes alone, with groups made from the nodes' labels. */
export function offlineSnapshot(
  nodes: NodeView[],
  pods: readonly PodView[],
  config: Config,
  now: number,
  workloads: WorkloadReadings = new Map(),
): Snapshot {
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  return {
    now,
    nodes,
    pods: new Map(nodes.map(({ name }) => [name, podsByNode.get(name) ?? []])),
    workloads,
    groups: guessGroups(nodes, config, now),
    ledger: BLANK_LEDGER,
    controls: BLANK_CONTROLS,
    history: BLANK_HISTORY,
    readBacks: new Map(),
  };
}
