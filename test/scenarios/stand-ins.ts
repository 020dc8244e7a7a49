// The product's tests are only as good as these are unkind.
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { EC2 } from '@aws-sdk/client-ec2';
import { SNS } from '@aws-sdk/client-sns';
import { describe, expect } from 'vitest';
import { policyOf } from '../../sandbox/aws/iam.js';
import { isReady } from '../../sandbox/cluster/matching.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { Killed } from '../../sandbox/timed/medic.js';
import { hang } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { synth } from '../support/stack.js';
import { scenario } from './scenario.js';

const GPU = { cpu: '8', memory: '32Gi', pods: '110', 'nvidia.com/gpu': '1' };
const asAdmin = (world, operation, input) => world.wire.aws('admin', 'autoscaling', operation, input);
const terminate = (world, name, ShouldDecrementDesiredCapacity) =>
  asAdmin(world, 'TerminateInstanceInAutoScalingGroup', {
    InstanceId: world.instanceOf(name).id,
    ShouldDecrementDesiredCapacity,
  });

/** Each change in what `look` gives, over the next ten minutes. */
async function changesOf(world, look) {
  const seen = [];
  world.onTick = async () => {
    const value = await look();
    if (value !== seen.at(-1)) seen.push(value);
  };
  await world.advance(10 * MINUTE);
  return seen;
}

const healthOf = (world, name) => async () => {
  const node = await world.node(name);
  const { allocatable, nodeInfo } = node?.status ?? {};
  return node && `${isReady(node) ? 'ready' : 'unready'} ${nodeInfo.bootID.at(-1)} ${allocatable['nvidia.com/gpu']}`;
};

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

describe('the stand-in kubelet', () => {
  const groups = [{ name: 'gpu', allocatable: GPU }];

  scenario('registers unready and shows GPUs late, also after a reboot', { groups }, async ({ world, group }) => {
    group.desired = 1;
    const health = healthOf(world, 'gpu-1');
    expect(await changesOf(world, health)).toEqual(['unready 0 undefined', 'ready 0 undefined', 'ready 0 1']);
    world.ec2.RebootInstances({ InstanceIds: [group.instances[0].id] });
    expect(await changesOf(world, health)).toEqual([
      'ready 0 1',
      'unready 0 1',
      'unready 1 0',
      'ready 1 0',
      'ready 1 1',
    ]);
  });

  scenario("unmounts late, and never a DaemonSet's volume", {}, async ({ world }) => {
    await world.addPod({ name: 'agent', node: 'web-1', owner: 'DaemonSet', volume: 'logs' });
    await world.addPod({ name: 'db', node: 'web-1', volume: 'data' });
    await world.finishPod('db');
    expect(await changesOf(world, async () => (await world.node('web-1')).status.volumesInUse.length)).toEqual([2, 1]);
  });

  scenario('tells a failed mount only in an Event', {}, async ({ world }) => {
    await world.addPod({ name: 'pulling', node: 'web-1', startsAfter: MINUTE });
    await world.addPod({ name: 'stuck', node: 'web-1', failsWith: 'FailedMount' });
    const path = `${pathOf('events')}?fieldSelector=type=Warning,involvedObject.kind=Pod`;
    await world.until('the Event is there', async () => (await world.call('GET', path)).items.length > 0);
    expect((await world.call('GET', path)).items).toMatchObject([{ involvedObject: { name: 'stuck' } }]);
    expect((await world.pod('stuck')).status.containerStatuses[0].state.waiting.reason).toBe('ContainerCreating');
  });
});

describe('the stand-in for Karpenter', () => {
  const setting = { groups: [], nodePools: [{ name: 'kp', size: 2 }] };
  const shield = (name) => ({ metadata: { annotations: { [`karpenter.sh/${name}`]: 'true' } } });

  scenario('consolidates a cordoned node that has no shield', setting, async ({ world, endedByOthers }) => {
    await world.addApp({ name: 'app', replicas: 2, requests: { cpu: '3' } });
    await world.patchNode('kp-2', shield('do-not-disrupt'));
    for (const name of ['kp-1', 'kp-2']) await world.patchNode(name, { spec: { unschedulable: true } });
    await world.advance(5 * MINUTE);
    expect([endedByOthers(), await world.nodeNames()]).toEqual([['kp-1 consolidation'], ['kp-2', 'kp-3']]);
  });

  scenario('repairs a faulty node that has no shield', setting, async ({ world, endedByOthers }) => {
    await world.patchNode('kp-2', shield('do-not-repair'));
    for (const name of ['kp-1', 'kp-2']) await world.setCondition(name, 'AcceleratedHardwareReady', 'False');
    await world.advance(11 * MINUTE);
    expect(endedByOthers()).toEqual(['kp-1 repair']);
  });

  scenario('ends a deleted NodeClaim, and replaces no empty node', setting, async ({ world, terminated }) => {
    const [{ name, uid }] = (await world.node('kp-1')).metadata.ownerReferences;
    const remove = (preconditions) => world.call('DELETE', pathOf('nodeclaims', undefined, name), { preconditions });
    await expect(remove({ uid: 'another' })).rejects.toThrow('409');
    await remove({ uid });
    await world.advance(5 * MINUTE);
    expect([terminated(), await world.nodeNames()]).toEqual([['kp-1'], ['kp-2']]);
    expect(await world.cluster.list('nodeclaims')).toMatchObject([{ status: { nodeName: 'kp-2' } }]);
  });
});

describe('timed runs', () => {
  scenario('calls overlap, and one with no answer costs its timeout', { timed: true }, async ({ world, medic }) => {
    const [{ kube }, startedAt] = [medic.runtime('admin'), world.clock.now()];
    world.wire.intercept('get nodes', hang, 3);
    await Promise.all(['web-1', 'web-2', 'web-3'].map((name) => kube.get(pathOf('nodes', undefined, name))));
    expect(Math.round((world.clock.now() - startedAt) / SECOND)).toBe(10);
  });

  scenario('a killed run makes no further call', { timed: true }, async ({ world, medic }) => {
    await world.taint('web-1');
    await expect(medic.run('reaper', {}, 3)).rejects.toBeInstanceOf(Killed);
    await world.advance(5 * MINUTE);
    expect(world.wire.calls).toHaveLength(3);
  });
});
