import { count } from '../../../shared/basics/text.js';
import type { PodView, WorkloadRef } from '../../../shared/kube/pod.js';
import { podName } from '../../../shared/kube/pod.js';
import type { WorkloadView } from '../../../shared/kube/workload.js';
import { workloadName } from '../../../shared/kube/workload.js';
import type { Ledger, MovedWorkload } from '../../../shared/state/ledger.js';

/** By `workloadName` of what was asked for, so a Deployment is also under its ReplicaSets. Text is the cause of a failed read. */
export type WorkloadReadings = ReadonlyMap<string, WorkloadView | string>;

/** Keeps the ledger small: no further workload is moved while this many are not back. */
const MOST_AWAITED = 3000;

/** The workloads as one plan sees them. They are read only when a plan has asked for them. */
export class Workloads {
  /** What this plan asked for in vain. The planner reads these and plans again. */
  readonly unread = new Map<string, WorkloadRef>();
  private readonly leaving = new Set<string>();
  private awaited: number;

  constructor(
    private readonly readings: WorkloadReadings,
    ledger: Ledger,
  ) {
    this.awaited = Object.values(ledger.groups).flatMap(({ slots }) =>
      slots.flatMap(({ workloads = [] }) => workloads),
    ).length;
  }

  get(ref: WorkloadRef): WorkloadView | string | undefined {
    const reading = this.readings.get(workloadName(ref));
    if (reading === undefined)
      this.unread.set(workloadName(ref), { kind: ref.kind, namespace: ref.namespace, name: ref.name });
    return reading;
  }

  /** Undefined unless it was read. */
  view(ref: WorkloadRef): WorkloadView | undefined {
    const reading = this.get(ref);
    return typeof reading === 'string' ? undefined : reading;
  }

  /** Its Ready pods, less those that this plan evicts from any node. */
  readyPods({ pods }: WorkloadView): PodView[] {
    return pods.filter(({ uid, unreadySince }) => unreadySince === undefined && !this.leaving.has(uid));
  }

  noteEviction({ uid }: PodView): void {
    this.leaving.add(uid);
  }

  /** Gives whether the ledger has room to wait for one more workload, and takes that room. */
  reserveRoom(): boolean {
    return ++this.awaited <= MOST_AWAITED;
  }

  /** A workload is back when it has as many Ready pods as before our first eviction, or all that it now wants. */
  notBack(moved: readonly MovedWorkload[] = []): MovedWorkload[] {
    return moved.filter((entry) => {
      const workload = this.view(entry);
      if (!workload) return true;
      // The pod that a restart is to move stays Ready until its successor is.
      const ready = this.readyPods(workload).filter(({ uid }) => uid !== workload.movedFrom);
      return ready.length < Math.min(entry.ready, workload.replicas);
    });
  }

  /** Such as `Deployment shop/web has 3 of 4 pods Ready, and shop/web-x is in CrashLoopBackOff on web-7`. */
  describe(ref: WorkloadRef): string {
    const workload = this.get(ref) ?? 'it has not been read';
    if (typeof workload === 'string') return `${workloadName(ref)} is unknown (${workload})`;
    const standing = `${workloadName(workload)} has ${this.readyPods(workload).length} of ${count(workload.replicas, 'pod')} Ready`;
    const [newest] = workload.pods
      .filter(({ unreadySince }) => unreadySince !== undefined)
      .sort((a, b) => (b.boundAt ?? 0) - (a.boundAt ?? 0));
    return newest ? `${standing}, and ${podName(newest)} ${whatItAwaits(newest)}` : standing;
  }
}

function whatItAwaits({ unschedulable, startFailure, started, nodeName }: PodView): string {
  if (unschedulable) return 'finds no room on any node';
  const where = nodeName ? ` on ${nodeName}` : '';
  if (startFailure) return `is in ${startFailure}${where}`;
  return `${started ? 'runs but is not Ready' : 'has not started'}${where}`;
}
