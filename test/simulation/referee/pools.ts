import { isFinished, isReady, taintOf } from '../../../sandbox/cluster/matching.js';
import { SECOND } from '../../../shared/basics/time.js';
import { isEnding, type View } from './view.js';

/** The taint by which the scheduler knows whose node this is. */
export const WORKLOAD = 'node-medic/workload';

/** Two to judge the pod, one to see the idle timeout pass, and one for a claim's node to be freed. */
const SWEEPS_TO_IDLE = 4;

export const needsPool = (pod) => pod.metadata.labels?.team && !pod.metadata.labels.hopeless && !isFinished(pod);

/** Two exclusive workloads never share a node, no cap is passed, and a node idles away neither early nor never. */
export class PoolsCheck {
  /** By node: when a pod last ran there; and when one did that was not bound late. */
  private readonly busyAt = new Map();
  private readonly visiblyBusyAt = new Map();
  private readonly sweepsEmpty = new Map();

  constructor(private readonly view: View) {}

  ticked() {
    const { view } = this;
    const owners = [];
    for (const machine of this.machines()) {
      const { nodeName } = machine;
      const labels = view.runningOn(nodeName).map(({ metadata }) => metadata.labels ?? {});
      const teams = new Set(labels.flatMap(({ team }) => team ?? []));
      if (teams.size > 0) this.busyAt.set(nodeName, view.now());
      if (labels.some(({ team, late }) => team && !late)) this.visiblyBusyAt.set(nodeName, view.now());
      view.require(teams.size <= 1, `two exclusive workloads share ${nodeName}`);
      // A node that is on its way out no longer counts, or its claim would get no replacement.
      if (!this.isLeaving(machine)) owners.push(taintOf(view.node(nodeName), WORKLOAD)?.value);
    }
    const caps = view.world.config.pools[0]?.claims;
    const claimants = owners.filter((owner) => owner?.includes('.'));
    if (caps) this.checkCaps(claimants, caps);
  }

  calling({ action, input }) {
    if (action !== 'autoscaling:SetDesiredCapacity') return;
    const { max } = this.view.world.config.pools[0].onDemand;
    this.view.require(input.DesiredCapacity <= max, `the pool passed its cap: it grows to ${input.DesiredCapacity}`);
  }

  endedAsIdle({ nodeName, decrements }) {
    const { view } = this;
    const { idleTimeout } = view.world.config.pools[0].onDemand;
    const hasIdled = (times) => view.now() - (times.get(nodeName) ?? 0) >= idleTimeout - SECOND;
    const what = `${nodeName} was terminated with no mark, before its idle timeout`;
    view.require(hasIdled(this.busyAt), what, { UnseenChange: hasIdled(this.visiblyBusyAt) });
    view.require(decrements === 1, `the idle node ${nodeName} was replaced`);
  }

  /** These sweeps have no faults, and are further apart than the idle timeout. */
  sweptCalmly() {
    const { view } = this;
    const isNeeded = view.world.cluster.list('pods').some(needsPool);
    for (const machine of this.machines()) {
      const { nodeName } = machine;
      const node = view.node(nodeName);
      const isKept = node && isReady(node) && !isNeeded && !this.isLeaving(machine);
      this.sweepsEmpty.set(nodeName, isKept ? (this.sweepsEmpty.get(nodeName) ?? 0) + 1 : 0);
      view.require(
        this.sweepsEmpty.get(nodeName) <= SWEEPS_TO_IDLE,
        `the empty node ${nodeName} outlived its idle timeout`,
      );
    }
  }

  private isLeaving(machine) {
    return isEnding(machine) || this.view.cordoned.has(machine) || this.view.requests.standing(machine).length > 0;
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
