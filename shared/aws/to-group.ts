import type { AutoScalingGroup, Instance } from '@aws-sdk/client-auto-scaling';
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

function toMachine({ InstanceId: id = '', LifecycleState }: Instance): Machine {
  const stateName = LifecycleState ?? '';
  const [, state = 'other'] = STATES.find(([prefix]) => stateName.startsWith(prefix)) ?? [];
  return { id, state, stateName };
}

export function toGroup(raw: AutoScalingGroup): Group {
  const tags: StringMap = Object.fromEntries((raw.Tags ?? []).map(({ Key, Value }) => [Key, Value ?? '']));
  const id = raw.AutoScalingGroupName ?? '';
  const template = raw.MixedInstancesPolicy?.LaunchTemplate;
  const { LaunchTemplateId, Version } = raw.LaunchTemplate ?? template?.LaunchTemplateSpecification ?? {};
  const types = template?.Overrides?.map(({ InstanceType }) => InstanceType);
  const runs = (process: string): boolean =>
    !raw.SuspendedProcesses?.some(({ ProcessName }) => ProcessName === process);
  return {
    id,
    name: tags['eks:nodegroup-name'] ?? tags['alpha.eksctl.io/nodegroup-name'] ?? id,
    managed: 'eks:nodegroup-name' in tags,
    min: raw.MinSize ?? 0,
    max: raw.MaxSize ?? 0,
    desired: raw.DesiredCapacity ?? 0,
    machines: new Map((raw.Instances ?? []).map(toMachine).map((machine) => [machine.id, machine])),
    tags,
    canLaunch: runs('Launch'),
    canTerminate: runs('Terminate'),
    zones: raw.AvailabilityZones ?? [],
    launchSource: [raw.CreatedTime?.getTime(), LaunchTemplateId, Version, raw.LaunchConfigurationName, types].join(' '),
  };
}
