import type { Activity } from '@aws-sdk/client-auto-scaling';
import { MINUTE, timestamp } from '../../shared/basics/time.js';
import { booting, type Hardware, instanceId, type Machine } from '../cluster/machine.js';
import type { Timeline } from '../timeline.js';
import { toNodeTaint } from './eks.js';
import {
  aGroup,
  byZone,
  capacityOf,
  type Group,
  type GroupOptions,
  type Instance,
  isPending,
  isUneven,
  isWarm,
  type State,
  unitsOf,
} from './groups.js';

const NEVER = Number.POSITIVE_INFINITY;
const REBALANCE_DELAY = MINUTE;
const LAUNCH_RETRY = MINUTE;

/** Why an instance ends, in the words of its scaling activity. */
const ENDINGS = {
  call: 'was taken out of service in response to a user request',
  autoscaler: 'was taken out of service in response to a user request',
  'scale-in': 'was selected for termination in response to a difference between desired and actual capacity',
  rebalance: 'was selected for termination to aid in balancing the zones',
  crash: 'was taken out of service in response to an EC2 health check indicating it has been terminated or stopped',
};
export type Ending = keyof typeof ENDINGS;

/** A node starts with its group's configuration as it was at launch. */
export const registrationOf = ({ nodegroup, name, image }: Group): Pick<Machine, 'taints' | 'labels'> => ({
  taints: nodegroup?.taints.map(toNodeTaint) ?? [],
  labels: nodegroup
    ? { 'eks.amazonaws.com/nodegroup': name, 'eks.amazonaws.com/nodegroup-image': image, ...nodegroup.labels }
    : {},
});

/** What Auto Scaling does by itself: it launches, scales in, balances zones and moves instances through their states. */
export class Fleet {
  groups: Group[] = [];
  /** Called when an instance begins to terminate. */
  onTerminate = (_instance: Instance, _cause: Ending): unknown => undefined;
  private serial = 0;

  constructor(protected readonly clock: Timeline) {}

  addGroup(options: GroupOptions): Group {
    const group = aGroup(options, ++this.serial, this.clock.now());
    this.groups.push(group);
    for (let index = 0; index < (options.size ?? 0); index++) {
      const instance = this.launch(group, group.zones[index % group.zones.length]);
      this.enter(Object.assign(instance, { registersAt: 0, joinsAt: 0 }), 'InService');
    }
    const warm = Array.from({ length: group.warmPool?.size ?? 0 }, () => this.launch(group));
    for (const instance of warm) this.stop(Object.assign(instance, { registersAt: NEVER, joinsAt: NEVER }));
    return group;
  }

  instances = (): Instance[] => this.groups.flatMap((group) => group.instances);

  /** Instances that are launched from now on are of this kind. */
  newTemplateVersion(group: Group, changes: Partial<Hardware> = {}): void {
    Object.assign(group, changes);
    group.templateVersion = group.templateVersions.push({ image: group.image });
  }

  /** A version that nobody has made the default, or told the group to launch. */
  newUnusedTemplateVersion(group: Group, image: string): void {
    if (group.followsLatest) throw new Error(`${group.name} would launch it, since it follows $Latest`);
    group.templateVersions.push({ image });
  }

  tick(): void {
    for (const group of this.groups) {
      this.scaleOut(group);
      this.rebalance(group);
      this.scaleIn(group);
      for (const instance of group.instances) this.moveOn(instance);
    }
  }

  beginTermination(instance: Instance, cause: Ending): void {
    this.onTerminate(instance, cause);
    const { id, group } = instance;
    this.begin(instance, `Terminating EC2 instance: ${id}`, `instance ${id} ${ENDINGS[cause]}`);
    instance.awaitedHooks = new Map(group.hooks.map(({ name, timeout }) => [name, this.clock.now() + timeout]));
    instance.state =
      cause === 'scale-in' && group.warmPool?.reuseOnScaleIn ? 'Warmed:Pending:Wait' : 'Terminating:Wait';
    instance.registersAt = NEVER;
    this.awaitHooks(instance);
    this.clock.touch();
  }

  completeHook(instance: Instance, name: string): void {
    instance.awaitedHooks.delete(name);
    this.awaitHooks(instance);
  }

  protected enter(instance: Instance, state: State, lasts = NEVER): void {
    instance.state = state;
    instance.stateEndsAt = this.clock.now() + lasts;
    if (lasts === NEVER) this.endActivity(instance);
    else this.clock.hasCome(instance.stateEndsAt);
  }

  /** Starts a scaling activity, which ends when the instance is next in a lasting state. */
  protected begin(instance: Instance, description: string, cause: string): void {
    this.endActivity(instance);
    instance.activity = this.record(instance.group, description, cause);
  }

  private endActivity(instance: Instance): void {
    const end = { StatusCode: 'Successful', EndTime: new Date(this.clock.now()) };
    if (instance.activity) Object.assign(instance.activity, end);
    instance.activity = undefined;
  }

  private record(group: Group, Description: string, cause: string): Activity {
    const activity: Activity = {
      ActivityId: `${group.id}-${group.activities.length}`,
      AutoScalingGroupName: group.id,
      Description,
      Cause: `At ${timestamp(this.clock.now())} ${cause}.`,
      StartTime: new Date(this.clock.now()),
      StatusCode: 'InProgress',
    };
    group.activities.push(activity);
    return activity;
  }

  private scaleOut(group: Group): void {
    if (group.suspended.includes('Launch')) return;
    while (!group.launchError && capacityOf(group) < group.desired) {
      const warm = group.instances.find(({ state }) => state === 'Warmed:Stopped');
      if (warm) this.start(warm);
      else this.launch(group);
    }
    if (capacityOf(group) >= group.desired) return;
    const lastFailure = group.activities.findLast(({ StatusCode }) => StatusCode === 'Failed');
    if (!this.clock.hasCome(Number(lastFailure?.StartTime ?? 0) + LAUNCH_RETRY)) return;
    const description = `Launching a new EC2 instance.  Status Reason: ${group.launchError}`;
    const activity = this.record(group, description, 'an instance was started');
    Object.assign(activity, { StatusCode: 'Failed', StatusMessage: group.launchError, EndTime: activity.StartTime });
  }

  /** The victim comes from the heaviest zone, whatever runs on it. With weights, capacity may stay above the desired. */
  private scaleIn(group: Group): void {
    while (!group.rebalancingWith && !group.suspended.includes('Terminate') && capacityOf(group) > group.desired) {
      const victim = byZone(group)
        .flatMap(({ members }) => members)
        .findLast(({ isProtected }) => !isProtected);
      if (!victim || capacityOf(group) - unitsOf(victim) < group.desired) return;
      this.beginTermination(victim, 'scale-in');
    }
  }

  /** AZRebalance launches in the lightest zone, and then ends an instance in the heaviest. */
  private rebalance(group: Group): void {
    if (group.rebalancingWith) {
      if (isPending(group.rebalancingWith) && !this.clock.hasCome(group.rebalancingWith.stateEndsAt)) return;
      group.rebalancingWith = undefined;
      const victim = byZone(group)
        .at(-1)
        ?.members.find(({ isProtected }) => !isProtected);
      if (victim && capacityOf(group) > group.desired) this.beginTermination(victim, 'rebalance');
    }
    const isOn = !group.launchError && !group.suspended.some((name) => /^(AZRebalance|Launch|Terminate)$/.test(name));
    group.unevenSince = isOn && isUneven(group) ? (group.unevenSince ?? this.clock.now()) : undefined;
    if (group.unevenSince === undefined || !this.clock.hasCome(group.unevenSince + REBALANCE_DELAY)) return;
    group.unevenSince = undefined;
    group.rebalancingWith = this.launch(group);
  }

  private moveOn(instance: Instance): void {
    if (instance.state === 'Terminating:Wait' || instance.state === 'Warmed:Pending:Wait') this.awaitHooks(instance);
    if (!this.clock.hasCome(instance.stateEndsAt)) return;
    const { launchHookTime } = instance.group;
    if (instance.state === 'Pending' && launchHookTime) this.enter(instance, 'Pending:Wait', launchHookTime);
    else if (isPending(instance)) this.enter(instance, 'InService');
    if (instance.state === 'Warmed:Pending') this.stop(instance);
    if (instance.state === 'EnteringStandby') this.enter(instance, 'Standby');
    if (instance.state !== 'Terminating') return;
    this.endActivity(instance);
    instance.group.instances = instance.group.instances.filter((each) => each !== instance);
  }

  /** Every hook has to complete, time out or be deleted. */
  private awaitHooks(instance: Instance): void {
    const { group, awaitedHooks } = instance;
    for (const [name, until] of awaitedHooks) {
      if (this.clock.hasCome(until) || !group.hooks.some((hook) => hook.name === name)) awaitedHooks.delete(name);
    }
    if (awaitedHooks.size === 0)
      this.enter(instance, isWarm(instance) ? 'Warmed:Pending' : 'Terminating', group.shutdownTime);
  }

  private stop(instance: Instance): void {
    instance.isStopped = true;
    this.enter(instance, 'Warmed:Stopped');
  }

  /** An instance that has served before comes back as the same Node, with all that was written on it. */
  private start(instance: Instance): void {
    const { id, group } = instance;
    const now = this.clock.now();
    instance.isStopped = false;
    if (instance.joinsAt === NEVER)
      Object.assign(instance, { registersAt: now + group.bootTime * 0.75, joinsAt: now + group.bootTime });
    else instance.reboots.push(now - group.rebootTime / 4);
    this.begin(instance, `Launching a new EC2 instance from warm pool: ${id}`, 'an instance was started');
    this.enter(instance, 'Pending', group.bootTime * 0.4);
  }

  private launch(group: Group, zone = byZone(group)[0]?.zone ?? ''): Instance {
    const { name } = group;
    const id = instanceId(++this.serial);
    const tags = Object.entries(group.tags).filter(([key]) => group.propagated.includes(key));
    group.launched++;
    const instance: Instance = {
      ...booting(group, this.clock.now()),
      id,
      nodeName: group.nextNodeName ?? `${name}-${group.launched}`,
      group,
      state: 'Pending',
      stateEndsAt: NEVER,
      awaitedHooks: new Map(),
      zone,
      weight: group.weight,
      templateVersion: group.templateVersion,
      launchConfiguration: group.launchConfiguration,
      launchedAt: this.clock.now(),
      decrements: 0,
      tags: { ...Object.fromEntries(tags), 'aws:autoscaling:groupName': group.id },
      ...registrationOf(group),
    };
    if (!group.joins) instance.registersAt = NEVER;
    if (!group.joins || !group.turnsReady) instance.joinsAt = NEVER;
    group.instances.push(instance);
    this.begin(instance, `Launching a new EC2 instance: ${id}`, 'an instance was started');
    this.enter(instance, 'Pending', group.bootTime * 0.4);
    return instance;
  }
}
