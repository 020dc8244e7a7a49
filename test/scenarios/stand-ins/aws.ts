import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { SNS } from '@aws-sdk/client-sns';
import { describe, expect } from 'vitest';
import { policyOf } from '../../../sandbox/aws/iam.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { synth } from '../../support/stack.js';
import { scenario } from '../scenario.js';

const asAdmin = (world, operation, input) => world.wire.aws('admin', 'autoscaling', operation, input);
const terminate = (world, name, ShouldDecrementDesiredCapacity) =>
  asAdmin(world, 'TerminateInstanceInAutoScalingGroup', {
    InstanceId: world.instanceOf(name).id,
    ShouldDecrementDesiredCapacity,
  });

describe('the stand-in for AWS', () => {
  scenario(
    'ends a node to even out the zones',
    { groups: [{ name: 'web', size: 4, zones: ['a', 'b'] }] },
    async ({ world, endedByOthers, group }) => {
      for (const name of ['web-2', 'web-4']) await terminate(world, name, true);
      await world.advance(5 * MINUTE);
      expect([endedByOthers(), group.instances.map(({ zone }) => zone)]).toEqual([['web-1 rebalance'], ['a', 'b']]);
    },
  );

  scenario('counts sizes in weights', { groups: [{ name: 'web', size: 3, weight: 8 }] }, async ({ world, awsUrl }) => {
    await terminate(world, 'web-1', true);
    const { AutoScalingGroups } = await new AutoScaling({ endpoint: awsUrl }).describeAutoScalingGroups({});
    expect(AutoScalingGroups[0].DesiredCapacity).toBe(16);
    expect(AutoScalingGroups[0].Instances[1]).toMatchObject({ WeightedCapacity: '8', AvailabilityZone: 'us-east-1b' });
  });

  scenario("holds a dead node in EKS's hook, and lets a live one go", {}, async ({ world }) => {
    await world.killKubelet('web-1');
    for (const name of ['web-1', 'web-2']) await terminate(world, name, false);
    await world.advance(29 * MINUTE);
    expect([world.instanceOf('web-1').state, world.instanceOf('web-2')]).toEqual(['Terminating:Wait', undefined]);
  });

  scenario('checks IAM conditions', { groups: [{ name: 'theirs', size: 1, cluster: 'other' }] }, async ({ world }) => {
    const input = { InstanceId: world.instanceOf('theirs-1').id, ShouldDecrementDesiredCapacity: false };
    expect(() => world.iam.authorize('reaper', 'autoscaling:TerminateInstanceInAutoScalingGroup', input)).toThrow(
      /not authorized.*autoScalingGroupName\/eks-theirs/,
    );
    const Entries = [{ EventBusName: 'node-medic-sandbox', Source: 'node-medic', DetailType: 'Node Unhealthy' }];
    expect(() => world.iam.authorize('reaper', 'events:PutEvents', { Entries })).toThrow(/not authorized/);

    const limits = (statements) => statements.map(({ Action, Condition }) => ({ Action, Condition }));
    const deployed = limits(synth().statementsOf('reaper'));
    expect(deployed).toEqual(expect.arrayContaining(limits(policyOf('reaper', world.config))));
  });

  scenario('speaks to the clients of EC2 and SNS', {}, async ({ world, awsUrl: endpoint, group }) => {
    const [ec2, instance] = [new EC2({ endpoint }), world.instanceOf('web-1')];
    await ec2.createTags({ Resources: [instance.id], Tags: ['a', 'b'].map((Key) => ({ Key, Value: '1' })) });
    await ec2.deleteTags({ Resources: [instance.id], Tags: [{ Key: 'a' }] });
    expect([instance.tags.a, instance.tags.b]).toEqual([undefined, '1']);
    await expect(ec2.deleteTags({ Resources: ['i-0'] })).rejects.toMatchObject({ name: 'InvalidInstanceID.NotFound' });
    await ec2.rebootInstances({ InstanceIds: [instance.id] });
    expect(instance.reboots).toHaveLength(1);

    await new SNS({ endpoint }).publish({ TopicArn: 'arn', Message: `<${group.name}>` });
    expect(world.sns.published).toEqual([{ TopicArn: 'arn', Message: '<web>' }]);
  });
});
