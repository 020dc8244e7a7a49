// What a group launches from, as Auto Scaling and EC2 describe it.
import type { AutoScalingGroup, Instance as InstanceShape } from '@aws-sdk/client-auto-scaling';
import type { LaunchTemplateVersion } from '@aws-sdk/client-ec2';
import { AwsError } from './error.js';
import type { Group, Instance } from './groups.js';

const templateIdOf = ({ id }: Group): string => `lt-${Buffer.from(id).toString('hex')}`;

const identityOf = (group: Group) => ({ LaunchTemplateId: templateIdOf(group), LaunchTemplateName: group.id });

/** The template of a group whose instances all come from an override's own. It has one version. */
const baseTemplateIdOf = (group: Group): string => `${templateIdOf(group)}00`;

function aliasOf({ followsLatest, followsDefault }: Group): string | undefined {
  if (followsLatest) return '$Latest';
  return followsDefault ? '$Default' : undefined;
}

/** An instance always reports a number. */
export const describeSource = ({ group, launchConfiguration, templateVersion }: Instance): Partial<InstanceShape> =>
  launchConfiguration
    ? { LaunchConfigurationName: launchConfiguration }
    : { LaunchTemplate: { ...identityOf(group), Version: String(templateVersion) } };

/** Managed and weighted groups name their launch template inside a mixed instances policy. */
export function describeTemplate(group: Group): Partial<AutoScalingGroup> {
  const { launchConfiguration, overridesTemplate, weight } = group;
  const follows = aliasOf(group);
  if (launchConfiguration) return { LaunchConfigurationName: launchConfiguration };
  const own = { ...identityOf(group), Version: follows ?? String(group.templateVersion) };
  if (weight === undefined && !overridesTemplate && (!group.nodegroup || follows)) return { LaunchTemplate: own };
  const isByAttribute = (group.capacityType ?? 'units') !== 'units';
  const kind = isByAttribute
    ? { InstanceRequirements: { VCpuCount: { Min: 1 }, MemoryMiB: { Min: 1 } } }
    : { InstanceType: group.instanceType, WeightedCapacity: weight?.toString() };
  const base = { LaunchTemplateId: baseTemplateIdOf(group), Version: '1' };
  const LaunchTemplate = overridesTemplate
    ? { LaunchTemplateSpecification: base, Overrides: [{ ...kind, LaunchTemplateSpecification: own }] }
    : { LaunchTemplateSpecification: own, Overrides: [kind] };
  return { MixedInstancesPolicy: { LaunchTemplate } };
}

/** With no versions asked for, it gives them all. */
export function describeVersions(
  groups: Group[],
  LaunchTemplateId?: string,
  asked?: string[],
): LaunchTemplateVersion[] {
  const group = groups.find((each) => [templateIdOf(each), baseTemplateIdOf(each)].includes(LaunchTemplateId ?? ''));
  if (!group)
    throw new AwsError(
      'InvalidLaunchTemplateId.NotFound',
      `The specified launch template, with template ID ${LaunchTemplateId}, does not exist.`,
    );
  const isBase = LaunchTemplateId === baseTemplateIdOf(group);
  const versions = isBase ? group.templateVersions.slice(0, 1) : group.templateVersions;
  const $Default = group.followsDefault && !isBase ? group.templateVersion : 1;
  const aliases: Record<string, number> = { $Latest: versions.length, $Default };
  const numbers = asked?.map((version) => aliases[version] ?? Number(version)) ?? versions.map((_, index) => index + 1);
  return [...new Set(numbers)].map((VersionNumber) => {
    const version = versions[VersionNumber - 1];
    if (!version)
      throw new AwsError(
        'InvalidLaunchTemplateId.VersionNotFound',
        `Could not find launch template version ${VersionNumber}`,
      );
    const ImageId = group.imageParameter ? `resolve:ssm:${group.imageParameter}` : version.image;
    return {
      LaunchTemplateId,
      VersionNumber,
      DefaultVersion: VersionNumber === $Default,
      LaunchTemplateData: { ImageId },
    };
  });
}
