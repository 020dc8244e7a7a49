import { describe, expect } from 'vitest';
import { isTerminating } from '../../sandbox/aws/groups.js';
import { MINUTE } from '../../shared/basics/time.js';
import { traces } from '../support/marks.js';
import { scenario } from './scenario.js';

const ALWAYS = Number.POSITIVE_INFINITY;

/** From now on a scale-in moves an instance to the group's warm pool, which only DescribeWarmPool lists. */
function reuseOnScaleIn(world, group) {
  group.shutdownTime = ALWAYS;
  const WarmPoolConfiguration = { PoolState: 'Stopped', InstanceReusePolicy: { ReuseOnScaleIn: true } };
  const describeGroups = async (_call, perform) => ({
    AutoScalingGroups: (await perform()).AutoScalingGroups.map((each) => ({
      ...each,
      WarmPoolConfiguration,
      Instances: each.Instances.filter(({ LifecycleState }) => !LifecycleState.startsWith('Terminating')),
    })),
  });
  const describeWarmPool = () => ({
    Instances: group.instances.filter(isTerminating).map(({ id, state }) => ({
      InstanceId: id,
      LifecycleState: state === 'Terminating:Wait' ? 'Warmed:Pending:Wait' : 'Warmed:Stopped',
    })),
  });
  world.wire.intercept('autoscaling:DescribeAutoScalingGroups', describeGroups, ALWAYS);
  world.wire.intercept('autoscaling:DescribeWarmPool', describeWarmPool, ALWAYS);
}

describe('an instance that a scale-in returns to a warm pool', () => {
  const setting = { config: { health: { drainOnScaleIn: true } }, groups: [{ name: 'web', size: 3, managed: false }] };

  scenario('is drained, stays cordoned there, and serves again when it is reused', setting, async (stage) => {
    const { world, medic, group, disrupted, terminations } = stage;
    reuseOnScaleIn(world, group);
    await world.addPod({ name: 'job', node: 'web-3' });
    await medic.reap();
    group.desired = 2;
    await medic.sweepFor(2);
    expect([disrupted(), world.wire.callsTo('autoscaling:CompleteLifecycleAction').length]).toEqual([['job'], 1]);

    await world.advance(60 * MINUTE);
    await medic.sweepFor(2);
    expect(await traces(world, 'web-3')).toContain('cordon');

    group.desired = 3;
    world.instanceOf('web-3').state = 'InService';
    await medic.sweepFor(2);
    expect([await traces(world, 'web-3'), terminations()]).toEqual([[], []]);
  });
});
