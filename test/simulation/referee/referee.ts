import { CapacityCheck } from './capacity.js';
import { HistoryCheck } from './history.js';
import { KarpenterCheck } from './karpenter.js';
import { LeaseCheck } from './lease.js';
import { MarksCheck } from './marks.js';
import { PodsCheck } from './pods.js';
import { PoolsCheck } from './pools.js';
import { RemediesCheck } from './remedies.js';
import { SlotsCheck } from './slots.js';
import { SpotCheck } from './spot.js';
import { View } from './view.js';
import { WindowsCheck } from './windows.js';

const CHECKS = [
  MarksCheck,
  PodsCheck,
  CapacityCheck,
  SlotsCheck,
  PoolsCheck,
  SpotCheck,
  LeaseCheck,
  WindowsCheck,
  HistoryCheck,
  RemediesCheck,
  KarpenterCheck,
];

/**
 * The guarantees, checked from the world's side: by calls, objects and machines, not by what the product has recorded.
 * Each window that docs/guarantees.md admits to is an explicit exception in one of the checks.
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
    world.karpenter.onTerminate = (machine, cause) => cause === 'call' || this.tell('endedByKarpenter', machine, cause);
    world.ec2.onReboot = (machine) => this.tell('rebooted', machine, this.callInProgress);
    world.kubelet.onJoin = (name) => this.tell('joined', world.instanceOf(name));
    world.onTick = () => this.tell('ticked');
  }

  listen(listener) {
    this.checks.push(listener);
    this.listeners.clear();
  }

  tell(happening, first?, second?) {
    if (!this.listeners.has(happening)) {
      const listeners = this.checks.filter((check) => happening in check);
      this.listeners.set(happening, listeners);
    }
    for (const check of this.listeners.get(happening)) check[happening](first, second);
  }

  /** Lets one call of the product take effect, under the eyes of the checks. */
  async watch(call, perform, replyTakes) {
    const { action, name } = call;
    const pod = (action === 'create pods/eviction' || action === 'delete pods') && this.pod(call);
    const node = action === 'patch nodes' && this.node(name);
    const isClaimed = (machine) =>
      machine.claimName === name && !this.world.cluster.get('nodeclaims', name)?.metadata.deletionTimestamp;
    const claimed = action === 'delete nodeclaims' && this.world.karpenter.machines().find(isClaimed);
    this.callInProgress = call;
    this.tell('calling', call);
    const reply = await perform();
    if (pod) this.tell('disrupted', pod, { call, isAccepted: reply.status < 300 });
    if (reply.status === 200 && (node || action === 'get nodes'))
      this.noteLook(call, reply.body, this.now() + replyTakes);
    if (reply.status === 200 && node) this.tell('patched', node, { call, after: reply.body });
    if (claimed && reply.status === 200) this.tell('terminated', claimed, call);
    this.tell('called', call, reply);
    return reply;
  }
}
