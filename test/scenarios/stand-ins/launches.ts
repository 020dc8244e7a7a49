import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { describe, expect } from 'vitest';
import { MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';
import { changesOf } from './watching.js';

const groupWith = (options) => ({ groups: [{ name: 'web', size: 1, managed: false, ...options }] });

const described = async (endpoint) =>
  (await new AutoScaling({ endpoint }).describeAutoScalingGroups({})).AutoScalingGroups[0];

const terminate =
  (world, { id }) =>
  () =>
    world.autoScaling.TerminateInstanceInAutoScalingGroup({ InstanceId: id, ShouldDecrementDesiredCapacity: false });

describe('launches in the stand-in for AWS', () => {
  scenario(
    "pass through EKS's launch hook",
    groupWith({ managed: true, launchHookTime: 20 * MINUTE }),
    async ({ world, group }) => {
      group.desired = 2;
      expect(await changesOf(world, () => group.instances[1].state)).toEqual(['Pending', 'Pending:Wait']);
      expect(terminate(world, group.instances[1])).toThrow('is in progress and blocks this action');
      await world.advance(11 * MINUTE);
      expect(group.instances.map(({ state }) => state)).toEqual(['InService', 'InService']);
    },
  );

  const reusing = { warmPool: { reuseOnScaleIn: true }, hooks: [{ name: 'drain', timeout: MINUTE }] };
  scenario('reuse an instance that a scale-in has stopped', groupWith(reusing), async ({ world, group }) => {
    const [instance] = group.instances;
    group.desired = 0;
    expect(await changesOf(world, () => instance.state)).toEqual([
      'Warmed:Pending:Wait',
      'Warmed:Pending',
      'Warmed:Stopped',
    ]);
    expect([await world.nodeNames(), await world.readyNodes()]).toEqual([['web-1'], []]);
    expect(terminate(world, instance)).toThrow('warm pool');
    group.desired = 1;
    await world.advance(5 * MINUTE);
    expect([await world.readyNodes(), (await world.node('web-1')).spec.taints ?? [], group.launched]).toEqual([
      ['web-1'],
      [],
      1,
    ]);
  });

  scenario(
    'take a warm instance first, which has had no Node',
    groupWith({ warmPool: { size: 1 } }),
    async ({ world, group }) => {
      expect([await world.nodeNames(), group.instances[1].state]).toEqual([['web-1'], 'Warmed:Stopped']);
      group.desired = 2;
      await world.advance(2 * MINUTE);
      expect([await world.readyNodes(), group.launched]).toEqual([['web-1', 'web-2'], 2]);
    },
  );

  const floating = { followsDefault: true, overridesTemplate: true };
  scenario(
    'follow an alias that only EC2 resolves',
    groupWith(floating),
    async ({ world, group, awsUrl: endpoint }) => {
      world.autoScaling.newTemplateVersion(group, { image: 'ami-default' });
      world.autoScaling.newUnusedTemplateVersion(group, 'ami-latest');
      const { MixedInstancesPolicy, Instances } = await described(endpoint);
      const { LaunchTemplateId, Version } =
        MixedInstancesPolicy.LaunchTemplate.Overrides[0].LaunchTemplateSpecification;
      expect([Version, Instances[0].LaunchTemplate, Instances[0].ImageId]).toEqual([
        '$Default',
        { LaunchTemplateId, LaunchTemplateName: 'web', Version: '1' },
        undefined,
      ]);
      const versions = (Versions) =>
        new EC2({ endpoint }).describeLaunchTemplateVersions({ LaunchTemplateId, Versions });
      expect((await versions([Version, '$Latest'])).LaunchTemplateVersions).toMatchObject([
        { VersionNumber: 2, DefaultVersion: true, LaunchTemplateData: { ImageId: 'ami-default' } },
        { VersionNumber: 3, DefaultVersion: false },
      ]);
      await expect(versions(['4'])).rejects.toMatchObject({ name: 'InvalidLaunchTemplateId.VersionNotFound' });
    },
  );

  scenario(
    'keep the name of their launch configuration',
    groupWith({ launchConfiguration: 'old' }),
    async ({ group, awsUrl }) => {
      group.launchConfiguration = 'new';
      expect(await described(awsUrl)).toMatchObject({
        LaunchConfigurationName: 'new',
        Instances: [{ LaunchConfigurationName: 'old' }],
      });
    },
  );

  scenario(
    "label a managed group's nodes with their image",
    groupWith({ managed: true, image: 'ami-old' }),
    async ({ world, group }) => {
      world.autoScaling.newTemplateVersion(group, { image: 'ami-new' });
      group.desired = 2;
      await world.advance(2 * MINUTE);
      const nodes = await world.cluster.list('nodes');
      expect(nodes.map(({ metadata }) => metadata.labels['eks.amazonaws.com/nodegroup-image'])).toEqual([
        'ami-old',
        'ami-new',
      ]);
    },
  );
});
