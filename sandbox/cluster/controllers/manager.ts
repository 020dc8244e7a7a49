import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../../shared/basics/time.js';
import type { Timeline } from '../../timeline.js';
import type { Store } from '../store.js';
import type { KubeObject } from '../types.js';
import { keepDaemonSet } from './daemon-sets.js';
import { Deployments } from './deployments.js';
import { keepReplicas } from './replica-sets.js';
import { schedulePods } from './scheduler.js';
import { keepStatefulSet, statefulSetStatus } from './stateful-sets.js';

const NEVER = Number.POSITIVE_INFINITY;

/** The embedded cluster's controller manager and scheduler. */
export class ControllerManager {
  /** How long the `status` of a Deployment or a StatefulSet goes on showing what is no longer so. */
  statusLag = 2 * SECOND;
  private seenRevision = -1;
  private wakeAt = NEVER;
  /** By UID, when a status that is out of date will be written. */
  private readonly statusDue = new Map<string, number>();
  private readonly deployments: Deployments;

  constructor(
    private readonly store: Store,
    private readonly clock: Timeline,
  ) {
    this.deployments = new Deployments(store, (at) => this.hasCome(at));
  }

  run(): void {
    const { store } = this;
    if (this.seenRevision === store.workloadRevision && !this.clock.hasCome(this.wakeAt)) return;
    this.wakeAt = NEVER;
    do {
      this.seenRevision = store.workloadRevision;
      keepReplicas(store);
      for (const deployment of store.list('deployments')) this.deployments.step(deployment);
      for (const set of store.list('statefulsets')) keepStatefulSet(store, set);
      for (const set of store.list('daemonsets')) keepDaemonSet(store, set);
    } while (this.seenRevision !== store.workloadRevision);
    schedulePods(store);
    for (const deployment of store.list('deployments'))
      this.report('deployments', deployment, this.deployments.statusOf(deployment));
    for (const set of store.list('statefulsets')) this.report('statefulsets', set, statefulSetStatus(store, set));
    this.seenRevision = store.workloadRevision;
  }

  private report(resource: string, object: KubeObject, status: object): void {
    const { uid } = object.metadata;
    if (!isDeepStrictEqual(object.status, status)) {
      const dueAt = this.statusDue.get(uid) ?? this.clock.now() + this.statusLag;
      this.statusDue.set(uid, dueAt);
      if (!this.hasCome(dueAt)) return;
      this.store.put(resource, { ...object, status });
    }
    this.statusDue.delete(uid);
  }

  private hasCome(at: number): boolean {
    if (this.clock.hasCome(at)) return true;
    this.wakeAt = Math.min(this.wakeAt, at);
    return false;
  }
}
