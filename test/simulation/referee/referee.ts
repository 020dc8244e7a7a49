import { CapacityCheck } from './capacity.js';
import { GatesCheck } from './gates.js';
import { HistoryCheck } from './history.js';
import { LeaseCheck } from './lease.js';
import { ModesCheck } from './modes.js';
import { PaceCheck } from './pace.js';
import { PodsCheck } from './pods.js';
import { PoolsCheck } from './pools.js';
import { RebootsCheck } from './reboots.js';
import { RemediesCheck } from './remedies.js';
import { RollsCheck } from './rolls.js';
import { SpotCheck } from './spot.js';
import { View } from './view.js';
import { WindowsCheck } from './windows.js';
import { WorkloadsCheck } from './workloads.js';

const CHECKS = [
  ModesCheck,
  RemediesCheck,
  RebootsCheck,
  GatesCheck,
  WindowsCheck,
  PodsCheck,
  WorkloadsCheck,
  CapacityCheck,
  LeaseCheck,
  PaceCheck,
  RollsCheck,
  SpotCheck,
  PoolsCheck,
  HistoryCheck,
];

/**
 * Checks the guarantees from the outside. It knows what people and sources asked for, and what happened to pods and
 * machines. It never reads the product's annotations or taints to learn what was allowed.
 *
 * A check has a method for each kind of happening that it cares about.
 */
export class Referee extends View {
  private readonly checks: object[] = CHECKS.map((Check) => new Check(this));
  private readonly listeners = new Map();
  private callInProgress;

  constructor(world) {
    super(world);
    world.autoScaling.onTerminate = (machine, cause) =>
      cause === 'call'
        ? this.tell('terminated', machine, this.callInProgress)
        : this.tell('endedByAws', machine, cause);
    world.karpenter.onTerminate = (machine, cause) =>
      cause === 'consolidation' && this.tell('consolidated', machine, 'Karpenter');
    world.clusterAutoscaler.onScaleDown = (machine) => this.tell('consolidated', machine, 'Cluster Autoscaler');
    world.ec2.onReboot = (machine) => this.tell('rebooted', machine, this.callInProgress);
    world.onTick = () => this.tell('ticked');
  }

  listen(listener) {
    this.checks.push(listener);
    this.listeners.clear();
  }

  tell(happening, first?, second?, third?) {
    if (!this.listeners.has(happening)) {
      const listeners = this.checks.filter((check) => happening in check);
      this.listeners.set(happening, listeners);
    }
    for (const check of this.listeners.get(happening)) check[happening](first, second, third);
  }

  /** Lets one call of the product take effect, under the eyes of the checks. */
  async watch(call, perform, replyTakes) {
    const { action, name, namespace, input } = call;
    const { cluster, karpenter } = this.world;
    const pod = (action === 'create pods/eviction' || action === 'delete pods') && cluster.get('pods', name, namespace);
    const node = action === 'patch nodes' && this.node(name);
    const isClaimed = (machine) =>
      machine.claimName === name && !cluster.get('nodeclaims', name)?.metadata.deletionTimestamp;
    const claimed = action === 'delete nodeclaims' && karpenter.machines().find(isClaimed);
    const standby = action === 'autoscaling:EnterStandby' && this.machine(input.InstanceIds[0]);
    this.callInProgress = call;
    this.tell('calling', call);
    if (standby?.state === 'InService') this.tell('enteredStandby', standby, call);
    const reply = await perform();
    // A call whose precondition fails does nothing. It was for the pod as it was, or for an earlier pod of the same name.
    const holds = ([field, value]) => value === undefined || value === pod.metadata[field];
    const isMeant = pod && Object.entries((input.deleteOptions ?? input).preconditions ?? {}).every(holds);
    if (isMeant) this.tell('evicted', pod, call, reply.status < 300);
    if (reply.status === 200) {
      this.noteReply(call, reply.body, this.now() + replyTakes);
      if (node) this.notePatch(node, reply.body, call);
      if (claimed) this.tell('terminated', claimed, call);
    }
    this.tell('called', call, reply);
    return reply;
  }

  private noteReply(call, body, arrivesAt) {
    if (call.action === 'get nodes' || call.action === 'patch nodes') this.noteNodeLook(call, call.name, arrivesAt);
    const name = call.action === 'list pods' && /nodeName=([^,]+)/.exec(call.query.get('fieldSelector'))?.[1];
    if (!name) return;
    this.noteLook(call, { kind: 'pods', name, seen: body.items, arrivesAt });
    this.tell('podsListed', name);
  }

  private notePatch(before, after, call) {
    const machine = this.world.instanceOf(after.metadata.name);
    if (!machine) return;
    this.tell('patched', machine, { before, after }, call);
    if (Boolean(before.spec.unschedulable) === Boolean(after.spec.unschedulable)) return;
    this.cordoned[after.spec.unschedulable ? 'add' : 'delete'](machine);
    this.tell(after.spec.unschedulable ? 'cordoned' : 'uncordoned', machine, call);
  }
}
