import { CORDON, isReady, tolerates } from '../../../sandbox/cluster/matching.js';
import { scriptOf } from '../../../sandbox/cluster/script.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { evicts } from './requests.js';
import { isProtected, type View } from './view.js';

/** A pod that has failed to start for this long does not keep its node. */
const START_PATIENCE = 5 * MINUTE;

/** No machine is ended under a running pod, and a pod that comes back is not evicted over and over. */
export class PodsCheck {
  /** By machine, then by workload: how often its pod was evicted in this removal. */
  private readonly evictions = new Map<object, Map<string, number>>();
  /** The workloads whose pod has been evicted and could come back. */
  private readonly returning = new Set<string>();
  private readonly takenDownAt = new Map();

  constructor(private readonly view: View) {}

  evicted(pod, _call, isAccepted) {
    const { app } = pod.metadata.labels ?? {};
    if (!app || !isAccepted || pod.metadata.deletionTimestamp || !tolerates(pod, CORDON)) return;
    this.returning.add(app);
    const machine = this.view.world.instanceOf(pod.spec.nodeName);
    const counts = this.evictions.get(machine) ?? new Map();
    this.evictions.set(machine, counts.set(app, (counts.get(app) ?? 0) + 1));
    const what = `the pod of ${app} was evicted ${counts.get(app)} times from ${pod.spec.nodeName}`;
    this.view.require(counts.get(app) <= 2, what);
  }

  /** A new request may start a new removal. */
  requestChanged(machine) {
    this.evictions.delete(machine);
  }

  uncordoned(machine) {
    this.evictions.delete(machine);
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

  /** Our cordon makes a node look unneeded, so we have to keep autoscalers off the jobs that we wait for. */
  consolidated(machine, autoscaler) {
    const { view } = this;
    const pods = view.cordoned.has(machine) && !evicts(view.wishFor(machine)) ? view.runningOn(machine.nodeName) : [];
    const what = `${autoscaler} took ${machine.nodeName}, which we hold, from under the running pod ${pods[0]?.metadata.name}`;
    view.countHarm(view.require(pods.length === 0, what), machine, pods);
  }

  private takenDown(machine, call) {
    const { view } = this;
    const { nodeName } = machine;
    this.takenDownAt.set(machine, view.now());
    const listed = view.lastLook(call, 'pods', nodeName);
    for (const pod of view.runningOn(nodeName).filter((each) => !this.isGivenUp(each))) {
      const { name, uid, labels } = pod.metadata;
      const what = `${nodeName} was taken down under the running pod ${name}`;
      const mayEnd = (wish) =>
        (labels?.last || view.mayMove(pod) || evicts(wish)) && (!isProtected(pod) || wish.isForced || wish.isUrgent);
      const seen = listed?.find(({ metadata }) => metadata.uid === uid);
      const LatePod = listed && (seen ? this.isGivenUp(seen) : tolerates(pod, CORDON));
      // A pod that keeps coming back goes down with the machine.
      const keepsComingBack = tolerates(pod, CORDON) && this.returning.has(labels?.app);
      if (keepsComingBack && !LatePod) {
        view.countHarm(view.requireWish(call, machine, mayEnd, what), machine, [pod]);
      } else {
        const cause = view.require(false, what, { LatePod });
        if (!LatePod || !mayEnd(view.wishFor(machine))) view.countHarm(cause, machine, [pod]);
      }
    }
  }

  /** It never started, or no kubelet is left to finish its deletion. */
  private isGivenUp(pod) {
    const { metadata, spec, status } = pod;
    if (metadata.deletionTimestamp && !isReady(this.view.node(spec.nodeName))) return true;
    if (status.phase !== 'Pending' || isProtected(pod)) return false;
    if (this.view.hasFailedFor(pod, START_PATIENCE)) return true;
    const patience = scriptOf(pod).failsWith ? START_PATIENCE : this.view.world.config.removal.startTimeout;
    return this.view.now() - Date.parse(status.startTime ?? metadata.creationTimestamp) >= patience;
  }
}
