import { expectingRefusal } from '../aws/refusal.js';
import { MINUTE, SECOND } from '../basics/time.js';
import { updateNode } from '../kube/api.js';
import type { NodeEdit, NodeView } from '../kube/node.js';
import { removalEdit } from '../lifecycle/edit.js';
import { isInOurStandby, lifeOf, mayBeGoing } from '../lifecycle/life.js';
import type { Phase } from '../lifecycle/lifecycle.js';
import { removalAnnotation } from '../lifecycle/record.js';
import type { Group } from '../machines/group.js';
import type { Machine } from '../machines/machine.js';
import { project, type SizeChange } from '../machines/projection.js';
import { standbyObstacle } from '../machines/standby.js';
import { suggest } from '../names/commands.js';
import { GATE_LABEL_PREFIX } from '../names/gates.js';
import {
  IDLE_TAINT,
  NOTE_ANNOTATION,
  POOL_ANNOTATION,
  REBOOTS_ANNOTATION,
  REMOVAL_ANNOTATION,
  REPORTS_ANNOTATION,
  ROLL_ANNOTATION,
  STATUS_ANNOTATION,
  WORKLOAD_TAINT,
} from '../names/keys.js';
import type { Standby } from '../state/ledger.js';
import { poolAnnotation } from '../state/pools.js';
import { peek } from '../state/stored.js';
import type { Services, Undo } from './undo.js';

const OUR_ANNOTATIONS = [
  REMOVAL_ANNOTATION,
  REPORTS_ANNOTATION,
  REBOOTS_ANNOTATION,
  ROLL_ANNOTATION,
  STATUS_ANNOTATION,
  NOTE_ANNOTATION,
  POOL_ANNOTATION,
];

/** A load balancer keeps an instance from reaching Standby for 5 minutes, unless it is set otherwise. */
const STANDBY_PATIENCE = 6 * MINUTE;
const STANDBY_POLL = 10 * SECOND;

const STAYS_CORDONED: Partial<Record<Phase, string>> = {
  quarantined: 'leave it cordoned and in Standby, because it is in quarantine; terminate it when you are done with it',
  rebooting: 'leave it cordoned, because it is rebooting; uncordon it when it is back',
};

/** Other people's taints and cordons stay, and so do a pool's own taints and labels: workloads rely on those. */
function releaseEdit(node: NodeView, staysCordoned: boolean): NodeEdit | undefined {
  const edit = removalEdit(node, peek(removalAnnotation, node), undefined);
  const taints = (edit.taints ?? node.taints).filter(({ key }) => key !== IDLE_TAINT && key !== WORKLOAD_TAINT);
  const annotations = OUR_ANNOTATIONS.filter((key) => key in node.annotations);
  if (annotations.length === 0 && taints.length === node.taints.length) return undefined;
  const without = (keys: readonly string[]) => Object.fromEntries(keys.map((key) => [key, null]));
  return {
    taints,
    cordoned: staysCordoned ? undefined : edit.cordoned,
    labels: { ...edit.labels, ...without(peek(poolAnnotation, node)?.workloadLabels ?? []) },
    annotations: { ...edit.annotations, ...without(annotations) },
  };
}

/** For each group, the exits from Standby that are planned so far. Each further exit must be safe after those. */
export type PlannedExits = Map<Group, SizeChange[]>;

/** A group that cannot grow must not make the stack undeletable, so the machine then stays in Standby. */
function standbyUndo({ autoScaling, clock }: Services, group: Group, machine: Machine, exits: PlannedExits): Undo {
  const target = ['--auto-scaling-group-name', group.id, '--instance-ids', machine.id];
  const earlier = exits.get(group) ?? [];
  const obstacle = standbyObstacle(project(group, earlier), machine);
  if (obstacle)
    return {
      description: `leave it in Standby, because group ${group.name} ${obstacle.words}`,
      suggestion: suggest('To take it out later', 'aws', 'autoscaling', 'exit-standby', ...target),
      run: async () => undefined,
    };

  exits.set(group, [...earlier, { kind: 'exitStandby', machine }]);
  const run = async (): Promise<void> => {
    const giveUpAt = machine.state === 'enteringStandby' ? clock.now() + STANDBY_PATIENCE : 0;
    const exit = () => expectingRefusal(autoScaling.exitStandby(group, machine.id), 'gone', 'wrongState', 'cannotGrow');
    while ((await exit()) === 'wrongState' && clock.now() < giveUpAt) await clock.sleep(STANDBY_POLL);
  };
  return { description: `take it out of Standby, which makes group ${group.name} one larger`, run };
}

/** A machine with no Node would serve nothing if it came back, and uninstalling never ends one. */
export function strayUndo({ id }: Machine): Undo {
  const terminate = ['aws', 'autoscaling', 'terminate-instance-in-auto-scaling-group', '--instance-id', id];
  return {
    description: `instance ${id}: leave it in Standby, because its Node is gone`,
    suggestion: suggest('To end it', ...terminate, '--no-should-decrement-desired-capacity'),
    run: async () => undefined,
  };
}

export function nodeUndos(
  services: Services,
  node: NodeView,
  group: Group | undefined,
  exits: PlannedExits,
  note?: Standby,
): Undo[] {
  const { kube, ec2, clock } = services;
  const life = lifeOf(node, group, clock.now(), note);
  // An earlier try may have taken the record off already.
  const wasQuarantined = note?.keptUntil !== undefined && !(REMOVAL_ANNOTATION in node.annotations);
  const stays = STAYS_CORDONED[wasQuarantined ? 'quarantined' : life.phase];
  const edit = releaseEdit(node, stays !== undefined);
  if (!(edit || isInOurStandby(life)) || mayBeGoing(life)) return [];
  const standby =
    group && life.machine && isInOurStandby(life) && !stays
      ? standbyUndo(services, group, life.machine, exits)
      : undefined;
  const { workloadLabels = [], tagKeys = [] } = peek(poolAnnotation, node) ?? {};
  const parts = [
    stays,
    edit?.cordoned === false && 'uncordon it',
    edit && edit.taints?.length !== node.taints.length && 'remove our taints',
    Object.keys(node.labels).some((key) => key.startsWith(GATE_LABEL_PREFIX)) && "remove its gates' labels",
    workloadLabels.length > 0 && "remove its workload's labels",
    tagKeys.length > 0 && "remove its claim's tags from the instance",
    edit && 'remove our annotations',
    standby?.description,
  ];
  const run = async (): Promise<void> => {
    // Delete the record last: it may be the only sign that we put the instance in Standby.
    await standby?.run();
    if (tagKeys.length > 0 && node.instanceId) await ec2.changeTags(node.instanceId, {}, tagKeys);
    await updateNode(kube, node, (fresh) => releaseEdit(fresh, stays !== undefined));
  };
  return [
    { description: `node ${node.name}: ${parts.filter(Boolean).join('; ')}`, suggestion: standby?.suggestion, run },
  ];
}
