import { groupBy } from '../../shared/basics/collections.js';
import type { Config } from '../../shared/config/schema.js';
import { labelledGroup, type NodeView, otherManager } from '../../shared/kube/node.js';
import type { PodView } from '../../shared/kube/pod.js';
import type { Machine } from '../../shared/machines/machine.js';
import { POOL_KEY } from '../../shared/names/keys.js';
import { BLANK_LEDGER, type Ledger } from '../../shared/state/ledger.js';
import { removalAnnotation } from '../../shared/state/removal.js';
import { peek } from '../../shared/state/stored.js';
import type { ObservedGroup, Snapshot } from './snapshot.js';

export const UNLABELLED_GROUP = 'default';

/** Instances count as in service, unless our own record says otherwise. */
function guessMachine(node: NodeView): Machine {
  const id = node.instanceId ?? '';
  const record = peek(removalAnnotation, node);
  if (record?.terminatedAt) return { id, state: 'leaving', stateName: 'Terminating' };
  if (record?.standbyAskedAt) return { id, state: 'standby', stateName: 'Standby' };
  return { id, state: 'serving', stateName: 'InService' };
}

function guessGroup(name: string, members: readonly NodeView[], config: Config): ObservedGroup {
  // The group's tags are out of reach, but a pool's label on its nodes shows that they matched.
  const pool = config.pools.find((each) => members.some(({ labels }) => labels[POOL_KEY] === each.name));
  const machines = new Map(members.map(guessMachine).map((machine) => [machine.id, machine]));
  const tags = pool?.match?.tags ?? {};
  const size = members.length;
  return {
    id: name,
    name,
    managed: false,
    min: 0,
    max: size,
    desired: size,
    machines,
    tags,
    canLaunch: true,
    canTerminate: true,
    zones: [],
    launchSource: '',
  };
}

/** A snapshot from Kubernetes alone, with groups made from the nodes' labels. */
export function offlineSnapshot(
  nodes: NodeView[],
  pods: readonly PodView[],
  config: Config,
  now: number,
  ledger: Ledger = BLANK_LEDGER,
): Snapshot {
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const machines = nodes.filter((node) => node.instanceId && !otherManager(node));
  const byGroup = groupBy(machines, (node) => labelledGroup(node) ?? UNLABELLED_GROUP);
  return {
    now,
    nodes,
    pods: new Map(nodes.map(({ name }) => [name, podsByNode.get(name) ?? []])),
    groups: [...byGroup].map(([name, members]) => guessGroup(name, members, config)),
    ledger,
  };
}
