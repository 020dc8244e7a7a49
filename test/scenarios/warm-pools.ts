import { describe, expect } from 'vitest';
import { MINUTE } from '../../shared/basics/time.js';
import { traces } from '../support/marks.js';
import { scenario } from './scenario.js';

/** It is not known whether a group lists an instance that is on its way to the warm pool, so both are tried. */
const withoutWarmInstances = async (_call, perform) => ({
  AutoScalingGroups: (await perform()).AutoScalingGroups.map((group) => ({
    ...group,
    Instances: group.Instances.filter(({ LifecycleState }) => !LifecycleState.startsWith('Warmed')),
  })),
});

describe('an instance that a scale-in returns to a warm pool', () => {
  const setting = {
    config: { health: { drainOnScaleIn: true } },
    groups: [{ name: 'web', size: 3, managed: false, warmPool: { size: 1, reuseOnScaleIn: true } }],
  };

  for (const isListed of [true, false])
    scenario(
      `is drained, stays cordoned, and serves when it is reused; listed by its group: ${isListed}`,
      setting,
      async (stage) => {
        const { world, medic, group, disrupted, terminations } = stage;
        if (!isListed) world.wire.intercept('autoscaling:DescribeAutoScalingGroups', withoutWarmInstances, Infinity);
        await world.addPod({ name: 'job', node: 'web-3' });
        await medic.reap();
        group.desired = 2;
        await medic.sweepFor(2);
        expect([disrupted(), world.wire.callsTo('autoscaling:CompleteLifecycleAction').length]).toEqual([['job'], 1]);

        await world.advance(60 * MINUTE);
        await medic.sweepFor(2);
        expect(world.instanceOf('web-3').state).toBe('Warmed:Stopped');
        expect(await traces(world, 'web-3')).toContain('cordon');

        group.desired = 3;
        await medic.sweepFor(5);
        expect([await traces(world, 'web-3'), terminations()]).toEqual([[], []]);
      },
    );
});
