import type {
  AutoScalingGroup,
  Instance,
  LaunchTemplateOverrides,
  LaunchTemplateSpecification,
} from '@aws-sdk/client-auto-scaling';
import type { StringMap } from '../basics/collections.js';
import type { Group } from '../machines/group.js';
import { isMember, type Machine, type MachineState } from '../machines/machine.js';
import { AUTO_SCALING } from '../machines/provider.js';

/** By the start of Auto Scaling's LifecycleState. The first that fits counts. */
const STATES: [prefix: string, state: MachineState][] = [
  ['Pending', 'starting'],
  ['InService', 'serving'],
  ['EnteringStandby', 'enteringStandby'],
  ['Standby', 'standby'],
  ['Terminating:Wait', 'awaitingDrain'],
  ['Terminat', 'leaving'],
  ['Detach', 'leaving'],
  // A termination hook holds an instance in these too, on its way into a warm pool or out of one.
  ['Warmed:Pending:Wait', 'awaitingDrain'],
  ['Warmed:Terminating:Wait', 'awaitingDrain'],
  ['Warmed', 'leaving'],
];

const templateOf = (group: AutoScalingGroup): LaunchTemplateSpecification =>
  group.LaunchTemplate ?? group.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification ?? {};

const overridesOf = (group: AutoScalingGroup): LaunchTemplateOverrides[] =>
  group.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];

const isFloating = ({ LaunchTemplateId, Version = '$Default' }: LaunchTemplateSpecification): boolean =>
  LaunchTemplateId !== undefined && Version.startsWith('$');

/** The group's own launch template, and those of its overrides. */
export function templatesOf(group: AutoScalingGroup): LaunchTemplateSpecification[] {
  return [templateOf(group), ...overridesOf(group).flatMap((each) => each.LaunchTemplateSpecification ?? [])];
}

function isOutdated({ LaunchTemplate: own, LaunchConfigurationName }: Instance, group: AutoScalingGroup): boolean {
  if (!own) return LaunchConfigurationName !== group.LaunchConfigurationName;
  return !templatesOf(group).some(
    (each) => each.LaunchTemplateId === own.LaunchTemplateId && (isFloating(each) || each.Version === own.Version),
  );
}

function toMachine(instance: Instance, group: AutoScalingGroup): Machine {
  const { InstanceId: id = '', LifecycleState, LaunchTemplate: template } = instance;
  const stateName = LifecycleState ?? '';
  const [, state = 'other'] = STATES.find(([prefix]) => stateName.startsWith(prefix)) ?? [];
  return {
    id,
    state,
    stateName,
    zone: instance.AvailabilityZone,
    image: instance.ImageId,
    isProtected: instance.ProtectedFromScaleIn,
    launchedFrom: template
      ? `${template.LaunchTemplateName ?? template.LaunchTemplateId}:${template.Version}`
      : instance.LaunchConfigurationName,
    outdated: isOutdated(instance, group),
  };
}

/** Gives a function from a size in the group's units to the number of machines that make it up. */
function machineCounter(group: AutoScalingGroup): (units?: number) => number {
  const weights = (group.Instances ?? [])
    .filter((instance) => isMember(toMachine(instance, group)))
    .map(({ WeightedCapacity }) => Number(WeightedCapacity ?? 1));
  const capacity = weights.reduce((sum, weight) => sum + weight, 0);
  const usualWeight = capacity > 0 ? capacity / weights.length : 1;
  return (units = 0) => Math.max(0, weights.length + Math.ceil((units - capacity) / usualWeight));
}

export function toGroup(raw: AutoScalingGroup): Group {
  const tags: StringMap = Object.fromEntries((raw.Tags ?? []).map(({ Key, Value }) => [Key, Value ?? '']));
  const id = raw.AutoScalingGroupName ?? '';
  const overrides = overridesOf(raw);
  const { LaunchTemplateId, Version } = templateOf(raw);
  const types = overrides.map(({ InstanceType }) => InstanceType);
  const weights = [...overrides, ...(raw.Instances ?? [])].map(({ WeightedCapacity = '1' }) => WeightedCapacity);
  const machines = (raw.Instances ?? []).map((instance) => toMachine(instance, raw));
  const inMachines = machineCounter(raw);
  const runs = (process: string): boolean =>
    !raw.SuspendedProcesses?.some(({ ProcessName }) => ProcessName === process);
  return {
    id,
    provider: AUTO_SCALING,
    name: tags['eks:nodegroup-name'] ?? tags['alpha.eksctl.io/nodegroup-name'] ?? id,
    managed: 'eks:nodegroup-name' in tags,
    min: inMachines(raw.MinSize),
    max: inMachines(raw.MaxSize),
    desired: inMachines(raw.DesiredCapacity),
    machines: new Map(machines.map((machine) => [machine.id, machine])),
    tags,
    propagatedTags: (raw.Tags ?? []).flatMap(({ Key = '', PropagateAtLaunch }) => (PropagateAtLaunch ? Key : [])),
    weighted: (raw.DesiredCapacityType ?? 'units') !== 'units' || weights.some((weight) => weight !== '1'),
    instanceTypes: types.filter((type) => type !== undefined),
    canLaunch: runs('Launch'),
    canTerminate: runs('Terminate'),
    rebalancesZones: runs('AZRebalance') && runs('Launch'),
    zones: raw.AvailabilityZones ?? [],
    launchSource: [raw.CreatedTime?.getTime(), LaunchTemplateId, Version, raw.LaunchConfigurationName, types].join(' '),
    followsTemplate: isFloating(templateOf(raw)),
  };
}
