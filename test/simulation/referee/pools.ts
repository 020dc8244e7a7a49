import { isReady, taintOf } from '../../../sandbox/cluster/matching.js';
import { SECOND } from '../../../shared/basics/time.js';
import { IDLE, isEnding, modeOf, needsPool, type View, WORKLOAD } from './view.js';

/** Two to judge the pod, one to see the idle timeout pass, and one for a claim's node to be freed. */
const SWEEPS_TO_IDLE = 4;

/** Two exclusive workloads never share a node, no cap is passed, and a node idles away neither early nor never. */
export class PoolsCheck {
  private readonly busyAt = new Map();
  private readonly sweepsEmpty = new Map();

  constructor(private readonly view: View) {}

  ticked() {
    const { view } = this;
    const owners = [];
    for (const machine of this.machines()) {
      const { nodeName } = machine;
      const teams = new Set(view.runningOn(nodeName).flatMap(({ metadata }) => metadata.labels?.team ?? []));
      const node = view.node(nodeName);
      // Window: a pod that is bound late to an idle node can end before anyone has seen it.
      if (teams.size > 0 && !taintOf(node, IDLE)) this.busyAt.set(nodeName, view.now());
      view.require(teams.size <= 1, `two exclusive workloads share ${nodeName}`);
      // A node that is on its way out no longer counts, or its claim would get no replacement.
      if (!isEnding(machine) && !modeOf(node)) owners.push(taintOf(node, WORKLOAD)?.value);
    }
    const caps = view.world.config.pools[0]?.claims;
    if (caps)
      this.checkCaps(
        owners.filter((owner) => owner?.includes('.')),
        caps,
      );
  }

  calling({ action, input }) {
    if (action !== 'autoscaling:SetDesiredCapacity') return;
    const { max } = this.view.world.config.pools[0].onDemand;
    this.view.require(input.DesiredCapacity <= max, `the pool passed its cap: it grows to ${input.DesiredCapacity}`);
  }

  terminated({ nodeName, decrements }, call) {
    const { view } = this;
    if (view.authorises(call, nodeName, modeOf)) return;
    const idleFor = view.now() - (this.busyAt.get(nodeName) ?? 0);
    const hasIdled = idleFor >= view.world.config.pools[0]?.onDemand.idleTimeout - SECOND;
    view.require(hasIdled, `${nodeName} was terminated with no mark, before its idle timeout`);
    view.require(decrements === 1, `the idle node ${nodeName} was replaced`);
  }

  /** These sweeps have no faults, and are further apart than the idle timeout. */
  sweptCalmly() {
    const { view } = this;
    const isNeeded = view.world.cluster.list('pods').some(needsPool);
    for (const { nodeName } of this.machines()) {
      const node = view.node(nodeName);
      // Only a node that takes pods idles. One whose reboot was called off stays cordoned for up to reboot.timeout.
      const takesPods = node && isReady(node) && !node.spec.unschedulable;
      const isKept = takesPods && !isNeeded && !modeOf(node) && !taintOf(node, IDLE);
      this.sweepsEmpty.set(nodeName, isKept ? (this.sweepsEmpty.get(nodeName) ?? 0) + 1 : 0);
      view.require(
        this.sweepsEmpty.get(nodeName) <= SWEEPS_TO_IDLE,
        `the empty node ${nodeName} outlived its idle timeout`,
      );
    }
  }

  private checkCaps(owners, { maxPerClaim, maxPerNamespace }) {
    const namespaceOf = (owner) => owner.split('.')[1];
    for (const owner of owners) {
      const ofClaim = owners.filter((other) => other === owner).length;
      const ofNamespace = owners.filter((other) => namespaceOf(other) === namespaceOf(owner)).length;
      const what = `${owner} passed a cap: it has ${ofClaim} nodes, and its namespace ${ofNamespace}`;
      this.view.require(ofClaim <= maxPerClaim && ofNamespace <= maxPerNamespace, what);
    }
  }

  private machines() {
    return this.view.world.autoScaling.groups.find(({ name }) => name === 'pool')?.instances ?? [];
  }
}
