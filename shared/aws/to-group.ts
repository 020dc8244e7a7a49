import type { AutoScalingGroup, Instance, LaunchTemplateSpecification } from '@aws-sdk/client-auto-scaling';
import type { StringMap } from '../basics/collections.js';
import type { Group } from '../machines/group.js';
import type { Machine, MachineState } from '../machines/machine.js';

/** By the start of Auto Scaling's LifecycleState. The first that fits counts. */
const STATES: [prefix: string, state: MachineState][] = [
  ['Pending', 'starting'],
  ['InService', 'serving'],
  ['EnteringStandby', 'enteringStandby'],
  ['Standby', 'standby'],
  ['Terminating:Wait', 'awaitingDrain'],
  ['Terminat', 'leaving'],
  ['Detach', 'leaving'],
];

const templateOf = (group: AutoScalingGroup): LaunchTemplateSpecification =>
  group.LaunchTemplate ?? group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification ?? {};

const isFloating = ({ LaunchTemplateId, Version = '$Default' }: LaunchTemplateSpecification): boolean =>
  LaunchTemplateId !== undefined && Version.startsWith('$');

function isOutdated({ LaunchTemplate: own, LaunchConfigurationName }: Instance, group: AutoScalingGroup): boolean {
  if (!own) return LaunchConfigurationName !== group.LaunchConfigurationName;
  const overrides = group.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];
  const present = [templateOf(group), ...overrides.flatMap((each) => each.LaunchTemplateSpecification ?? [])];
  return !present.some(
    (each) => each.LaunchTemplateId === own.LaunchTemplateId && (isFloating(each) || each.Version === own.Version),
  );
}

function toMachine(instance: Instance, group: AutoScalingGroup): Machine {
  const { InstanceId: id = '', LifecycleState } = instance;
  const stateName = LifecycleState ?? '';
  const [, state = 'other'] = STATES.find(([prefix]) => stateName.startsWith(prefix)) ?? [];
  return { id, state, stateName, outdated: isOutdated(instance, group) };
}

export function toGroup(raw: AutoScalingGroup): Group {
  const tags: StringMap = Object.fromEntries((raw.Tags ?? []).map(({ Key, Value }) => [Key, Value ?? '']));
  const id = raw.AutoScalingGroupName ?? '';
  const overrides = raw.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];
  const { LaunchTemplateId, Version } = templateOf(raw);
  const types = overrides.map(({ InstanceType }) => InstanceType);
  const weights = [...overrides, ...(raw.Instances ?? [])].map(({ WeightedCapacity = '1' }) => WeightedCapacity);
  const machines = (raw.Instances ?? []).map((instance) => toMachine(instance, raw));
  const runs = (process: string): boolean =>
    !raw.SuspendedProcesses?.some(({ ProcessName }) => ProcessName === process);
  return {
    id,
    name: tags['eks:nodegroup-name'] ?? tags['alpha.eksctl.io/nodegroup-name'] ?? id,
    managed: 'eks:nodegroup-name' in tags,
    min: raw.MinSize ?? 0,
    max: raw.MaxSize ?? 0,
    desired: raw.DesiredCapacity ?? 0,
    machines: new Map(machines.map((machine) => [machine.id, machine])),
    tags,
    propagatedTags: (raw.Tags ?? []).flatMap(({ Key = '', PropagateAtLaunch }) => (PropagateAtLaunch ? Key : [])),
    weighted: (raw.DesiredCapacityType ?? 'units') !== 'units' || weights.some((weight) => weight !== '1'),
    instanceTypes: types.filter((type) => type !== undefined),
    canLaunch: runs('Launch'),
    canTerminate: runs('Terminate'),
    zones: raw.AvailabilityZones ?? [],
    launchSource: [raw.CreatedTime?.getTime(), LaunchTemplateId, Version, raw.LaunchConfigurationName, types].join(' '),
    followsTemplate: isFloating(templateOf(raw)),
  };
}
