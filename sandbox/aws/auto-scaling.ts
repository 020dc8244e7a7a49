import { CLUSTER, REGION } from '../loopback.js';
import { EFFECTS } from './eks.js';
import { AwsError } from './error.js';

const invalid = (message) => new AwsError('ValidationError', message);
const counts = ({ state }) => state === 'InService' || state === 'Pending';

/** Auto Scaling. Methods with a capital letter take and give the SDK's shapes. */
export class AutoScalingModel {
  groups = [];
  /** Called when an instance begins to terminate, with the cause. */
  onTerminate = (_instance, _cause) => {};
  /** Nobody knows whether AWS decrements again for an instance that is already terminating. This is the worse case. */
  repeatsDecrement = true;
  private stale;
  private serial = 0;

  constructor(private readonly clock) {}

  addGroup({ name, size = 0, managed = true, cluster = CLUSTER, tags = {}, taints = [], ...options }) {
    const ownTags = managed ? { 'eks:cluster-name': cluster, 'eks:nodegroup-name': name } : {};
    const group = {
      id: managed ? `eks-${name}-${++this.serial}` : name,
      name,
      min: 0,
      max: 100,
      desired: size,
      createdAt: this.clock.now(),
      tags: { [`kubernetes.io/cluster/${cluster}`]: 'owned', ...ownTags, ...tags },
      propagated: [],
      nodegroup: managed ? { status: 'ACTIVE', taints, labels: {}, tags: {} } : undefined,
      zones: [`${REGION}a`],
      allocatable: { cpu: '4', memory: '16Gi', pods: '110' },
      bootTime: 60_000,
      shutdownTime: 30_000,
      joins: true,
      suspended: [],
      hooks: [],
      instances: [],
      ...options,
    };
    this.groups.push(group);
    for (let index = 0; index < size; index++) Object.assign(this.launch(group), { state: 'InService', joinsAt: 0 });
    return group;
  }

  instances = () => this.groups.flatMap((group) => group.instances);

  /** Describe calls show the present state for the next `ms`, whatever happens. */
  freezeDescribe(ms) {
    this.stale = { until: this.clock.now() + ms, groups: this.groups.map(this.describeGroup) };
  }

  tick() {
    const now = this.clock.now();
    for (const group of this.groups) {
      const members = group.instances.filter(counts);
      const canLaunch = !group.launchError && !group.suspended.includes('Launch');
      for (let size = members.length; canLaunch && size < group.desired; size++) this.launch(group);
      for (const victim of members.slice(group.desired)) this.beginTermination(victim, 'scale-in');
      for (const instance of group.instances) {
        if (instance.state === 'Pending' && now >= instance.launchedAt + group.bootTime / 2)
          instance.state = 'InService';
        if (instance.state === 'EnteringStandby') instance.state = 'Standby';
        if (instance.state === 'Terminating:Wait' && now >= instance.hookUntil) this.shutDown(instance);
      }
      group.instances = group.instances.filter(({ goneAt }) => !(goneAt <= now));
    }
  }

  beginTermination(instance, cause) {
    this.onTerminate(instance, cause);
    const [hook] = instance.group.hooks;
    if (hook) Object.assign(instance, { state: 'Terminating:Wait', hookUntil: this.clock.now() + hook.timeout });
    else this.shutDown(instance);
  }

  DescribeAutoScalingGroups({ Filters = [], MaxRecords = 50, NextToken = 0 }) {
    const all = this.stale?.until > this.clock.now() ? this.stale.groups : this.groups.map(this.describeGroup);
    const found = all.filter(({ Tags }) => Filters.every(({ Values }) => Tags.some(({ Key }) => Values.includes(Key))));
    // Real pages can be short, so these always are.
    const end = Number(NextToken) + Math.min(MaxRecords, 3);
    return {
      AutoScalingGroups: found.slice(Number(NextToken), end),
      NextToken: end < found.length ? String(end) : undefined,
    };
  }

  DescribeInstanceRefreshes({ AutoScalingGroupName }) {
    return {
      InstanceRefreshes: [{ Status: this.group(AutoScalingGroupName).refreshing ? 'InProgress' : 'Successful' }],
    };
  }

  DescribeScalingActivities({ AutoScalingGroupName }) {
    const { launchError } = this.group(AutoScalingGroupName);
    return {
      Activities: [
        {
          Description: 'Launching a new EC2 instance',
          StatusCode: launchError ? 'Failed' : 'Successful',
          StatusMessage: launchError,
        },
      ],
    };
  }

  TerminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity }) {
    const instance = this.instance(InstanceId);
    const { group, state } = instance;
    if (ShouldDecrementDesiredCapacity === undefined) throw invalid('ShouldDecrementDesiredCapacity must not be null');
    if (state === 'Pending' || state === 'EnteringStandby') {
      throw new AwsError('ScalingActivityInProgress', 'Scaling activity 1 is in progress and blocks this action');
    }
    const isRepeat = state.startsWith('Terminating');
    if (ShouldDecrementDesiredCapacity && (!isRepeat || this.repeatsDecrement)) {
      if (group.desired <= group.min) {
        throw invalid(
          `Currently, desiredSize equals minSize (${group.min}). Terminating instance without replacement will violate group's min size constraint.`,
        );
      }
      group.desired--;
      instance.decrements++;
    }
    if (!isRepeat) this.beginTermination(instance, 'call');
    return { Activity: { ActivityId: '1', StatusCode: 'InProgress' } };
  }

  EnterStandby({ InstanceIds: [id], ShouldDecrementDesiredCapacity }) {
    const instance = this.instance(id);
    if (instance.state !== 'InService') throw invalid(`The instance ${id} is not in InService.`);
    if (ShouldDecrementDesiredCapacity) instance.group.desired--;
    instance.state = 'EnteringStandby';
  }

  ExitStandby({ InstanceIds: [id] }) {
    const instance = this.instance(id);
    if (instance.state !== 'Standby') throw invalid(`The instance ${id} is not in Standby.`);
    this.SetDesiredCapacity({ AutoScalingGroupName: instance.group.id, DesiredCapacity: instance.group.desired + 1 });
    instance.state = 'InService';
  }

  SetDesiredCapacity({ AutoScalingGroupName, DesiredCapacity }) {
    const group = this.group(AutoScalingGroupName);
    const size = Number(DesiredCapacity);
    if (size > group.max)
      throw invalid(`New SetDesiredCapacity value ${size} is above max value ${group.max} for the AutoScalingGroup.`);
    if (size < group.min)
      throw invalid(`New SetDesiredCapacity value ${size} is below min value ${group.min} for the AutoScalingGroup.`);
    group.desired = size;
  }

  CreateOrUpdateTags({ Tags }) {
    if (Tags.length > 25) throw invalid('At most 25 tags can be given');
    for (const { ResourceId, Key, Value, PropagateAtLaunch } of Tags) {
      const group = this.group(ResourceId);
      if (Object.keys({ ...group.tags, [Key]: Value }).length > 50)
        throw new AwsError('LimitExceeded', 'At most 50 tags');
      group.tags[Key] = Value;
      if (PropagateAtLaunch !== false) group.propagated.push(Key);
    }
  }

  DeleteTags({ Tags }) {
    for (const { ResourceId, Key } of Tags) delete this.group(ResourceId).tags[Key];
  }

  DescribeLifecycleHooks({ AutoScalingGroupName }) {
    return { LifecycleHooks: this.group(AutoScalingGroupName).hooks.map(({ name }) => ({ LifecycleHookName: name })) };
  }

  PutLifecycleHook({ AutoScalingGroupName, LifecycleHookName, HeartbeatTimeout }) {
    this.group(AutoScalingGroupName).hooks = [{ name: LifecycleHookName, timeout: HeartbeatTimeout * 1000 }];
  }

  DeleteLifecycleHook({ AutoScalingGroupName, LifecycleHookName }) {
    const group = this.group(AutoScalingGroupName);
    group.hooks = group.hooks.filter(({ name }) => name !== LifecycleHookName);
  }

  RecordLifecycleActionHeartbeat(input) {
    const instance = this.waiting(input);
    instance.hookUntil = this.clock.now() + instance.group.hooks[0].timeout;
  }

  CompleteLifecycleAction(input) {
    this.shutDown(this.waiting(input));
  }

  private launch(group) {
    group.launched = (group.launched ?? 0) + 1;
    const now = this.clock.now();
    const instance = {
      id: `i-${(++this.serial).toString(16).padStart(17, '0')}`,
      nodeName: group.nextNodeName ?? `${group.name}-${group.launched}`,
      group,
      state: 'Pending',
      zone: group.zones[(group.launched - 1) % group.zones.length],
      launchedAt: now,
      joinsAt: group.joins ? now + group.bootTime : Number.POSITIVE_INFINITY,
      decrements: 0,
      // A node starts with its group's configuration as it was at launch.
      taints: (group.nodegroup?.taints ?? []).map((taint) => ({ ...taint, effect: EFFECTS[taint.effect] })),
      labels: group.nodegroup ? { 'eks.amazonaws.com/nodegroup': group.name, ...group.nodegroup.labels } : {},
    };
    group.instances.push(instance);
    return instance;
  }

  private shutDown(instance) {
    Object.assign(instance, { state: 'Terminating', goneAt: this.clock.now() + instance.group.shutdownTime });
  }

  private describeGroup = (group) => ({
    AutoScalingGroupName: group.id,
    MinSize: group.min,
    MaxSize: group.max,
    DesiredCapacity: group.desired,
    CreatedTime: new Date(group.createdAt),
    AvailabilityZones: group.zones,
    SuspendedProcesses: group.suspended.map((ProcessName) => ({ ProcessName })),
    Tags: Object.entries(group.tags).map(([Key, Value]) => ({ Key, Value })),
    Instances: group.instances.map(({ id, state }) => ({ InstanceId: id, LifecycleState: state })),
  });

  private group(id) {
    const group = this.groups.find((each) => each.id === id);
    if (!group) throw invalid(`AutoScalingGroup name not found - ${id}`);
    return group;
  }

  private instance(id) {
    const instance = this.instances().find((each) => each.id === id);
    if (!instance) throw invalid(`Instance Id not found - No managed instance found for instance ID: ${id}`);
    return instance;
  }

  private waiting({ InstanceId, LifecycleHookName }) {
    const instance = this.instances().find(({ id, state }) => id === InstanceId && state === 'Terminating:Wait');
    if (instance?.group.hooks[0]?.name !== LifecycleHookName)
      throw invalid(`No active Lifecycle Action found with instance ID ${InstanceId}`);
    return instance;
  }
}
