import type { AutoScalingGroup, Filter, Instance as InstanceShape } from '@aws-sdk/client-auto-scaling';
import { ACCOUNT, REGION } from '../loopback.js';
import { type Group, type Instance, isWarm } from './groups.js';
import { describeSource, describeTemplate } from './launch-templates.js';

export const groupArn = ({ id }: Group): string =>
  `arn:aws:autoscaling:${REGION}:${ACCOUNT}:autoScalingGroup:00000000-0000-0000-0000-000000000000:autoScalingGroupName/${id}`;

export const describeInstance = (instance: Instance): InstanceShape => ({
  InstanceId: instance.id,
  LifecycleState: instance.state,
  HealthStatus: 'Healthy',
  ProtectedFromScaleIn: instance.isProtected ?? false,
  AvailabilityZone: instance.zone,
  InstanceType: instance.instanceType,
  ImageId: instance.group.showsImageId ? instance.image : undefined,
  WeightedCapacity: instance.weight?.toString(),
  ...describeSource(instance),
});

export function describeGroup(group: Group): AutoScalingGroup {
  const { warmPool } = group;
  return {
    AutoScalingGroupName: group.id,
    AutoScalingGroupARN: groupArn(group),
    MinSize: group.min,
    MaxSize: group.max,
    DesiredCapacity: group.desired,
    DesiredCapacityType: group.capacityType,
    DefaultCooldown: 300,
    HealthCheckType: 'EC2',
    CreatedTime: new Date(group.createdAt),
    AvailabilityZones: group.zones,
    SuspendedProcesses: group.suspended.map((ProcessName) => ({ ProcessName })),
    Tags: Object.entries(group.tags).map(([Key, Value]) => ({
      Key,
      Value,
      PropagateAtLaunch: group.propagated.includes(Key),
    })),
    Instances: group.instances.map(describeInstance),
    WarmPoolConfiguration: warmPool && {
      PoolState: 'Stopped',
      InstanceReusePolicy: { ReuseOnScaleIn: warmPool.reuseOnScaleIn },
    },
    WarmPoolSize: warmPool && group.instances.filter(isWarm).length,
    ...describeTemplate(group),
  };
}

export function passesFilter({ Tags = [] }: AutoScalingGroup, { Name, Values = [] }: Filter): boolean {
  if (Name === 'tag-key') return Tags.some(({ Key = '' }) => Values.includes(Key));
  return Tags.some(({ Key, Value = '' }) => (Name === 'tag-value' || Name === `tag:${Key}`) && Values.includes(Value));
}

export interface Paging {
  MaxRecords?: number;
  NextToken?: string;
}

export function pageOf<Item>(items: Item[], { MaxRecords = 50, NextToken }: Paging): [Item[], string | undefined] {
  const start = Number(NextToken ?? 0);
  const end = start + Number(MaxRecords);
  return [items.slice(start, end), end < items.length ? String(end) : undefined];
}
