import { MINUTE, SECOND } from '../../shared/basics/time.js';
import type { AutoScalingModel } from '../aws/auto-scaling.js';
import { AwsError } from '../aws/error.js';
import { type Group, type Instance, isTerminating, isWarm, unitsOf } from '../aws/groups.js';
import type { Api } from '../cluster/api.js';
import { isDaemon } from '../cluster/matching.js';
import type { Timeline } from '../timeline.js';
import { growthFor, Snapshot, TO_BE_DELETED, unneededOf } from './snapshot.js';

const SCAN_INTERVAL = 10 * SECOND;
/** For this long it tries to evict a pod whose budget refuses. */
const EVICTION_PATIENCE = 2 * MINUTE;
const BACK_OFF = 5 * MINUTE;

/**
 * A stand-in for Cluster Autoscaler with its default flags, written from its source. A cordon does not stop it from
 * removing a node, and it has no notion of Standby. A test may change any public field at any time.
 */
export class ClusterAutoscaler {
  /** With none, it is not installed. */
  groups: Group[] = [];
  unneededTime = 10 * MINUTE;
  delayAfterAdd = 10 * MINUTE;
  /** An instance that has had no Node for this long is ended. */
  provisionTime = 15 * MINUTE;
  /** Called when it taints a node, before it evicts the node's pods. */
  onScaleDown = (_instance: Instance): unknown => undefined;
  /** Called when it has raised a group's desired size. */
  onScaleUp = (_group: Group): unknown => undefined;
  private scannedAt = 0;
  private lastSeen: object[] = [];
  private scaleDownAt = 0;
  private unneededSince = new Map<Instance, number>();
  private unregisteredSince = new Map<Instance, number>();
  private readonly drainingSince = new Map<Instance, number>();
  private readonly backedOffUntil = new Map<Group, number>();

  constructor(
    private readonly autoScaling: AutoScalingModel,
    private readonly api: Api,
    private readonly clock: Timeline,
  ) {}

  /** It scans when the world has ticked or something is due, so that a quiet day costs nothing. */
  async tick(): Promise<void> {
    if (this.groups.length === 0 || !this.clock.hasCome(this.scannedAt + SCAN_INTERVAL)) return;
    this.scannedAt = this.clock.now();
    const snapshot = new Snapshot(await this.api.list('nodes'), await this.api.list('pods'));
    const instances = this.groups
      .flatMap((group) => group.instances)
      .filter((each) => !isTerminating(each) && !isWarm(each));
    this.endUnregistered(instances.filter(({ nodeName }) => !snapshot.node(nodeName)));
    this.scaleUp(snapshot);
    await this.scaleDown(snapshot, instances);
    for (const [instance, since] of this.drainingSince) await this.drain(instance, since);
  }

  private endUnregistered(instances: Instance[]): void {
    this.unregisteredSince = this.since(instances, this.unregisteredSince);
    for (const [instance, since] of this.unregisteredSince) {
      if (this.clock.hasCome(since + this.provisionTime) && this.terminate(instance))
        this.backedOffUntil.set(instance.group, this.clock.now() + BACK_OFF);
    }
  }

  private scaleUp(snapshot: Snapshot): void {
    const willing = this.groups.filter((group) => this.clock.hasCome(this.backedOffUntil.get(group) ?? 0));
    for (const group of growthFor(snapshot, willing)) {
      group.desired += group.weight ?? 1;
      this.scaleDownAt = this.clock.now() + this.delayAfterAdd;
      this.onScaleUp(group);
      this.clock.touch();
    }
  }

  /** Empty nodes go together, and others one at a time. */
  private async scaleDown(snapshot: Snapshot, instances: Instance[]): Promise<void> {
    const candidates = instances.filter((each) => !this.drainingSince.has(each) && each.group.desired > each.group.min);
    // The embedded cluster gives the very same objects while nothing changes.
    const seen = [...snapshot.objects, ...candidates];
    if (seen.length !== this.lastSeen.length || seen.some((each, index) => each !== this.lastSeen[index]))
      this.unneededSince = this.since(unneededOf(snapshot, candidates), this.unneededSince);
    this.lastSeen = seen;
    for (const [instance, since] of this.unneededSince) {
      if (!this.clock.hasCome(Math.max(since + this.unneededTime, this.scaleDownAt))) continue;
      const { group, nodeName } = instance;
      const leaving = [...this.drainingSince.keys(), instance].filter((each) => each.group === group);
      if (group.desired - leaving.length * unitsOf(instance) < group.min) continue;
      if (this.drainingSince.size > 0 && !snapshot.podsOn(nodeName).every(isDaemon)) continue;
      this.onScaleDown(instance);
      this.drainingSince.set(instance, this.clock.now());
      await this.api.editTaints(nodeName, (taints) => [...taints, TO_BE_DELETED]);
    }
  }

  private async drain(instance: Instance, since: number): Promise<void> {
    const pods = await this.api.workloadOn(instance.nodeName);
    for (const pod of pods) await this.api.evict(pod);
    const isRefused = pods.some(({ metadata }) => !metadata.deletionTimestamp);
    const givesUpAt = since + (isRefused ? EVICTION_PATIENCE : 10 * MINUTE);
    this.clock.hasCome(this.clock.now() + SCAN_INTERVAL);
    if (pods.length > 0 && !this.clock.hasCome(givesUpAt)) return;
    this.drainingSince.delete(instance);
    if (pods.length === 0 && this.terminate(instance)) return;
    await this.api.editTaints(instance.nodeName, (taints) => taints.filter(({ key }) => key !== TO_BE_DELETED.key));
  }

  /** Gives whether Auto Scaling agreed. */
  private terminate(instance: Instance): boolean {
    if (isTerminating(instance)) return false;
    try {
      this.autoScaling.terminate(instance, true, 'autoscaler');
      return true;
    } catch (error) {
      if (error instanceof AwsError) return false;
      throw error;
    }
  }

  private since(instances: Instance[], known: Map<Instance, number>): Map<Instance, number> {
    return new Map(instances.map((instance) => [instance, known.get(instance) ?? this.clock.now()]));
  }
}
