import type * as sdk from '@aws-sdk/client-auto-scaling';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { describeGroup, describeInstance, pageOf, passesFilter } from './describe.js';
import { AwsError } from './error.js';
import { type Ending, Fleet } from './fleet.js';
import {
  EKS_LAUNCH_HOOK,
  type Group,
  type Hook,
  type Instance,
  isPending,
  isTerminating,
  isWarm,
  unitsOf,
} from './groups.js';

const EXIT_STANDBY_TIME = 20 * SECOND;

const invalid = (message: string): AwsError => new AwsError('ValidationError', message);

/** Auto Scaling's API. Methods with a capital letter take and give the SDK's shapes. */
export class AutoScalingModel extends Fleet {
  /** Real pages of groups can be short, so these always are. */
  pageSize = 3;
  private stale?: { until: number; groups: sdk.AutoScalingGroup[] };

  /** Describe calls show the present state for the next `ms`, whatever happens. */
  freezeDescribe(ms: number): void {
    this.stale = { until: this.clock.now() + ms, groups: this.groups.map(describeGroup) };
  }

  DescribeAutoScalingGroups(input: sdk.AutoScalingGroupNamesType): sdk.AutoScalingGroupsType {
    const { Filters = [], AutoScalingGroupNames: names = [], MaxRecords = 50, NextToken } = input;
    const all = this.stale && this.stale.until > this.clock.now() ? this.stale.groups : this.groups.map(describeGroup);
    const found = all
      .filter(({ AutoScalingGroupName = '' }) => names.length === 0 || names.includes(AutoScalingGroupName))
      .filter((group) => Filters.every((filter) => passesFilter(group, filter)));
    const [page, next] = pageOf(found, { MaxRecords: Math.min(MaxRecords, this.pageSize), NextToken });
    return { AutoScalingGroups: page, NextToken: next };
  }

  DescribeWarmPool(input: sdk.DescribeWarmPoolType): sdk.DescribeWarmPoolAnswer {
    const warm = this.group(input.AutoScalingGroupName).instances.filter(isWarm);
    const [Instances, NextToken] = pageOf(warm.map(describeInstance), input);
    return { Instances, NextToken };
  }

  DescribeInstanceRefreshes(input: sdk.DescribeInstanceRefreshesType): sdk.DescribeInstanceRefreshesAnswer {
    const { refreshing } = this.group(input.AutoScalingGroupName);
    return { InstanceRefreshes: [{ Status: refreshing ? 'InProgress' : 'Successful' }] };
  }

  /** Those in progress come first, then the newest. */
  DescribeScalingActivities(input: sdk.DescribeScalingActivitiesType): sdk.ActivitiesType {
    const isOver = ({ EndTime }: sdk.Activity): number => Number(EndTime !== undefined);
    const all = this.group(input.AutoScalingGroupName).activities.toReversed();
    const [page, NextToken] = pageOf(
      all.sort((a, b) => isOver(a) - isOver(b)),
      { MaxRecords: 100, ...input },
    );
    return { Activities: page.map((activity) => ({ ...activity })), NextToken };
  }

  TerminateInstanceInAutoScalingGroup(input: sdk.TerminateInstanceInAutoScalingGroupType): sdk.ActivityType {
    const instance = this.instance(input.InstanceId);
    const decrements = input.ShouldDecrementDesiredCapacity;
    if (decrements === undefined) throw invalid('ShouldDecrementDesiredCapacity must not be null');
    this.terminate(instance, decrements, 'call');
    return { Activity: instance.activity };
  }

  /** The same call, for a stand-in whose terminations must not count as the product's. */
  terminate(instance: Instance, decrements: boolean, cause: Ending): void {
    if (isWarm(instance)) throw invalid(`The instance ${instance.id} is part of a warm pool.`);
    if (isPending(instance) || instance.state === 'EnteringStandby') {
      const message = `Scaling activity ${instance.activity?.ActivityId} is in progress and blocks this action`;
      throw new AwsError('ScalingActivityInProgress', message);
    }
    // Nobody knows whether AWS decrements again for an instance that is already terminating. This is the worse case.
    if (decrements) {
      this.decrement(instance);
      instance.decrements++;
    }
    if (!isTerminating(instance)) this.beginTermination(instance, cause);
  }

  EnterStandby({ InstanceIds: [id] = [], ShouldDecrementDesiredCapacity }: sdk.EnterStandbyQuery): void {
    const instance = this.instance(id);
    if (instance.state !== 'InService') throw invalid(`The instance ${id} is not in InService.`);
    if (ShouldDecrementDesiredCapacity) this.decrement(instance);
    const cause = `instance ${id} was moved to standby in response to a user request`;
    this.begin(instance, `Moving EC2 instance to Standby: ${id}`, cause);
    this.enter(instance, 'EnteringStandby', instance.group.standbyTime);
  }

  ExitStandby({ InstanceIds: [id] = [] }: sdk.ExitStandbyQuery): void {
    const instance = this.instance(id);
    const { group } = instance;
    if (instance.state !== 'Standby') throw invalid(`The instance ${id} is not in Standby.`);
    if (group.suspended.includes('Launch'))
      throw invalid(`Cannot move instances out of Standby for ${group.id} while the Launch process is suspended`);
    if (group.desired + unitsOf(instance) > group.max) {
      throw invalid(
        `AutoScalingGroup ${group.id} has min-size=${group.min}, max-size=${group.max}, and desired-size=${group.desired}. To move 1 instance out of standby, please update the AutoScalingGroup sizes appropriately.`,
      );
    }
    group.desired += unitsOf(instance);
    const cause = `instance ${id} was moved out of standby in response to a user request`;
    this.begin(instance, `Moving EC2 instance out of Standby: ${id}`, cause);
    this.enter(instance, 'Pending', EXIT_STANDBY_TIME);
  }

  SetDesiredCapacity({ AutoScalingGroupName, DesiredCapacity }: sdk.SetDesiredCapacityType): void {
    const group = this.group(AutoScalingGroupName);
    const size = Number(DesiredCapacity);
    if (size > group.max)
      throw invalid(`New SetDesiredCapacity value ${size} is above max value ${group.max} for the AutoScalingGroup.`);
    if (size < group.min)
      throw invalid(`New SetDesiredCapacity value ${size} is below min value ${group.min} for the AutoScalingGroup.`);
    group.desired = size;
  }

  CreateOrUpdateTags({ Tags = [] }: sdk.CreateOrUpdateTagsType): void {
    if (Tags.length > 25) throw invalid('At most 25 tags can be given');
    for (const { ResourceId, Key = '', Value = '', PropagateAtLaunch } of Tags) {
      const group = this.group(ResourceId);
      if (Object.keys({ ...group.tags, [Key]: Value }).length > 50)
        throw new AwsError('LimitExceeded', 'At most 50 tags');
      group.tags[Key] = Value;
      group.propagated = group.propagated.filter((key) => key !== Key);
      if (PropagateAtLaunch !== false) group.propagated.push(Key);
    }
  }

  DeleteTags({ Tags = [] }: sdk.DeleteTagsType): void {
    for (const { ResourceId, Key = '' } of Tags) delete this.group(ResourceId).tags[Key];
  }

  DescribeLifecycleHooks({ AutoScalingGroupName }: sdk.DescribeLifecycleHooksType): sdk.DescribeLifecycleHooksAnswer {
    const { hooks, launchHookTime } = this.group(AutoScalingGroupName);
    const describe = (transition: string, { name, timeout }: Hook): sdk.LifecycleHook => ({
      LifecycleHookName: name,
      LifecycleTransition: `autoscaling:EC2_INSTANCE_${transition}`,
      HeartbeatTimeout: timeout / SECOND,
    });
    const launching = launchHookTime ? [describe('LAUNCHING', { name: EKS_LAUNCH_HOOK, timeout: 30 * MINUTE })] : [];
    return { LifecycleHooks: [...launching, ...hooks.map((hook) => describe('TERMINATING', hook))] };
  }

  PutLifecycleHook(input: sdk.PutLifecycleHookType): void {
    this.DeleteLifecycleHook(input);
    const { LifecycleHookName: name = '', HeartbeatTimeout = 3600 } = input;
    this.group(input.AutoScalingGroupName).hooks.push({ name, timeout: HeartbeatTimeout * SECOND });
  }

  DeleteLifecycleHook({ AutoScalingGroupName, LifecycleHookName }: sdk.DeleteLifecycleHookType): void {
    const group = this.group(AutoScalingGroupName);
    group.hooks = group.hooks.filter(({ name }) => name !== LifecycleHookName);
  }

  RecordLifecycleActionHeartbeat({ InstanceId, LifecycleHookName = '' }: sdk.RecordLifecycleActionHeartbeatType): void {
    const { awaitedHooks, group } = this.waitingFor(LifecycleHookName, InstanceId);
    const timeout = group.hooks.find(({ name }) => name === LifecycleHookName)?.timeout ?? 0;
    awaitedHooks.set(LifecycleHookName, this.clock.now() + timeout);
  }

  CompleteLifecycleAction(input: sdk.CompleteLifecycleActionType): void {
    const { InstanceId, LifecycleHookName = '', LifecycleActionResult } = input;
    const instance = this.waitingFor(LifecycleHookName, InstanceId);
    if (LifecycleActionResult === 'ABANDON') instance.awaitedHooks.clear();
    this.completeHook(instance, LifecycleHookName);
  }

  private decrement(instance: Instance): void {
    const { group } = instance;
    if (group.desired - unitsOf(instance) < group.min) {
      throw invalid(
        `Currently, desiredSize equals minSize (${group.min}). Terminating instance without replacement will violate group's min size constraint.`,
      );
    }
    group.desired -= unitsOf(instance);
  }

  private group(id: string | undefined): Group {
    const group = this.groups.find((each) => each.id === id);
    if (!group) throw invalid(`AutoScalingGroup name not found - ${id}`);
    return group;
  }

  private instance(id: string | undefined): Instance {
    const instance = this.instances().find((each) => each.id === id);
    if (!instance) throw invalid(`Instance Id not found - No managed instance found for instance ID: ${id}`);
    return instance;
  }

  private waitingFor(hook: string, id: string | undefined): Instance {
    const instance = this.instances().find((each) => each.id === id && each.awaitedHooks.has(hook));
    if (!instance) throw invalid(`No active Lifecycle Action found with instance ID ${id}`);
    return instance;
  }
}
