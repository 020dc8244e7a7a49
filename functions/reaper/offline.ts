import { groupBy } from '../../shared/basics/collections.js';
import type { Config } from '../../shared/config/schema.js';
import { labelledGroup, type NodeView, otherManager } from '../../shared/kube/node.js';
import type { PodView } from '../../shared/kube/pod.js';
import { isGoing, lifeOf, standbyAskedAt } from '../../shared/lifecycle/life.js';
import type { Machine } from '../../shared/machines/machine.js';
import { POOL_KEY } from '../../shared/names/keys.js';
import { BLANK_CONTROLS } from '../../shared/state/controls.js';
import { BLANK_HISTORY } from '../../shared/state/history.js';
import { BLANK_LEDGER } from '../../shared/state/ledger.js';
import type { ObservedGroup, Snapshot } from './snapshot.js';

export const UNLABELLED_GROUP = 'default';

/** Instances count as in service, unless our own record says otherwise. */
function guessMachine(node: NodeView, now: number): Machine {
  const id = node.instanceId ?? '';
  const life = lifeOf(node, undefined, now);
  if (isGoing(life)) return { id, state: 'leaving', stateName: 'Terminating' };
  if (standbyAskedAt(life)) return { id, state: 'standby', stateName: 'Standby' };
  return { id, state: 'serving', stateName: 'InService' };
}

function guessGroup(name: string, members: readonly NodeView[], config: Config, now: number): ObservedGroup {
  // The group's tags are out of reach, but a pool's label on its nodes shows that they matched.
  const pool = config.pools.find((each) => members.some(({ labels }) => labels[POOL_KEY] === each.name));
  const machines = new Map(members.map((node) => guessMachine(node, now)).map((machine) => [machine.id, machine]));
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
export function offlineSnapshot(nodes: NodeView[], pods: readonly PodView[], config: Config, now: number): Snapshot {
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const machines = nodes.filter((node) => node.instanceId && !otherManager(node));
  const byGroup = groupBy(machines, (node) => labelledGroup(node) ?? UNLABELLED_GROUP);
  return {
    now,
    nodes,
    pods: new Map(nodes.map(({ name }) => [name, podsByNode.get(name) ?? []])),
    groups: [...byGroup].map(([name, members]) => guessGroup(name, members, config, now)),
    ledger: BLANK_LEDGER,
    controls: BLANK_CONTROLS,
    history: BLANK_HISTORY,
  };
}
