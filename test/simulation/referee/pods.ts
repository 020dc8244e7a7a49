import { CORDON, isReady, tolerates } from '../../../sandbox/cluster/matching.js';
import { scriptOf } from '../../../sandbox/cluster/script.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { evicts, modeOf, type View } from './view.js';

/** No machine is ended under a running pod, and a pod that comes back is not evicted over and over. */
export class PodsCheck {
  /** By node, then by controller: how often its pod was evicted in this removal. */
  private readonly evictions = new Map<string, Map<string, number>>();
  /** The controllers whose pod has ever been evicted and could come back. */
  private readonly returning = new Set<string>();
  private readonly takenDownAt = new Map();

  constructor(private readonly view: View) {}

  disrupted(pod, { isAccepted }) {
    const { app } = pod.metadata.labels ?? {};
    const { nodeName } = pod.spec;
    if (!isAccepted || pod.metadata.deletionTimestamp || !tolerates(pod, CORDON)) return;
    this.returning.add(app);
    const counts = this.evictions.get(nodeName) ?? new Map();
    this.evictions.set(nodeName, counts.set(app, (counts.get(app) ?? 0) + 1));
    this.view.require(counts.get(app) <= 2, `the pod of ${app} was evicted ${counts.get(app)} times from ${nodeName}`);
  }

  /** A new mark may start a new removal, or go on with the old one. */
  markChanged(machine) {
    this.evictions.delete(machine?.nodeName);
  }

  terminated(machine, call) {
    this.takenDown(machine, call);
  }

  rebooted(machine, call) {
    this.takenDown(machine, call);
  }

  boundLate(machine) {
    const what = `${machine.nodeName} was taken down while a pod could still be bound to it`;
    this.view.require(!(this.view.now() - this.takenDownAt.get(machine) < MINUTE), what);
  }

  private takenDown(machine, call) {
    const { nodeName } = machine;
    const [pod] = this.view.runningOn(nodeName).filter((each) => !this.mayBeLeft(each, call));
    this.view.require(!pod, `${nodeName} was taken down under the running pod ${pod?.metadata.name}`);
    this.takenDownAt.set(machine, this.view.now());
  }

  private mayBeLeft(pod, call) {
    const { deletionTimestamp, creationTimestamp } = pod.metadata;
    const { nodeName } = pod.spec;
    const age = this.view.now() - Date.parse(creationTimestamp);
    if (deletionTimestamp && !isReady(this.view.node(nodeName))) return true;
    if (scriptOf(pod).failsWith) return age >= 5 * MINUTE;
    if (!tolerates(pod, CORDON)) return false;
    const isWarned = this.view.spotWarned.has(this.view.world.instanceOf(nodeName));
    const mayEvict =
      pod.metadata.labels.last || isWarned || this.view.authorises(call, nodeName, (node) => evicts(modeOf(node)));
    // One that keeps coming back is left.
    return this.view.hasJustPassedCordon(pod) || (mayEvict && this.returning.has(pod.metadata.labels.app));
  }
}
