import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { addGuardedPod, PROTECTED } from '../support/pods.js';
import { scenario } from './scenario.js';

const hooked = (removal = {}) => ({
  config: { removal, health: { drainOnScaleIn: true } },
  groups: [{ name: 'web', size: 3, managed: false }],
});

describe('Spot warnings and termination hooks', () => {
  scenario(
    'a Spot warning during a run is acted on in that run, past limits and protection but not budgets',
    {},
    async ({ world, medic, disrupted }) => {
      const guarded = await addGuardedPod(world, 'db', 'web-2');
      await world.addPod({ name: 'precious', node: 'web-2', annotations: PROTECTED });
      await world.patchNode('web-2', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
      await world.taint('web-1');
      const warning = world.spotWarning('web-2');
      world.wire.intercept(
        'patch nodes',
        first(() => medic.deliver(warning).then(medic.reap)),
      );
      await medic.reap();
      expect(disrupted()).toEqual([guarded, 'precious']);
      expect([await world.pod('precious'), (await world.pod(guarded)).metadata.deletionTimestamp]).toEqual([
        undefined,
        undefined,
      ]);
    },
  );

  scenario('drain-outlasts-lambda', hooked({ drainTimeout: '1h' }), async ({ world, medic, group, terminations }) => {
    await world.addPod({
      name: 'slow',
      node: 'web-3',
      exitTakes: 25 * MINUTE,
      spec: { terminationGracePeriodSeconds: 3600 },
    });
    await medic.reap();
    expect(group.hooks).toEqual([{ name: 'node-medic-drain', timeout: 5 * MINUTE }]);
    group.desired = 2;
    const instance = world.instanceOf('web-3');
    await medic.sweepFor(24);
    expect(instance.state).toBe('Terminating:Wait');
    await medic.sweepFor(4);
    expect(world.wire.callsTo('autoscaling:CompleteLifecycleAction')).toHaveLength(1);
    expect([await world.nodeNames(), terminations()]).toEqual([['web-1', 'web-2'], []]);
  });

  scenario(
    'a hook is completed at drainTimeout even if a budget still holds',
    hooked({ drainTimeout: '3m' }),
    async ({ world, medic, group }) => {
      await addGuardedPod(world, 'db', 'web-3');
      await medic.reap();
      group.desired = 2;
      await medic.sweepFor(3);
      expect(world.wire.callsTo('autoscaling:CompleteLifecycleAction')).toHaveLength(0);
      await medic.sweepFor(2);
      expect(world.wire.callsTo('autoscaling:CompleteLifecycleAction')).toHaveLength(1);
    },
  );

  scenario('hook-for-unjoined-instance', hooked(), async ({ world, medic, group }) => {
    await medic.reap();
    Object.assign(group, { joins: false, desired: 4 });
    await world.advance(MINUTE);
    group.desired = 3;
    const instance = world.instanceOf('web-4');
    const heal = world.wire.intercept('list nodes', () => failure(403, 'Forbidden'), 99);
    await expect(medic.reap()).rejects.toThrow(/403/);
    expect(instance.state).toBe('Terminating:Wait');
    heal();
    await medic.deliver(
      anEvent(
        'aws.autoscaling',
        'EC2 Instance-terminate Lifecycle Action',
        { EC2InstanceId: instance.id, LifecycleHookName: 'node-medic-drain' },
        world.clock.now(),
      ),
    );
    expect(world.bus.published.at(-1)['detail-type']).toBe('Wake');
    await medic.reap();
    expect(instance.state).toBe('Terminating');
  });

  scenario('a Spot warning that was on its way when the mark went still counts', {}, async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();
    const warning = world.spotWarning('web-1');
    await world.advance(5 * SECOND);
    await world.untaint('web-1');
    await medic.reap();
    await medic.deliver(warning);
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });

  scenario('a mark that is taken off does not take a Spot warning with it', {}, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();
    await world.untaint('web-1');
    await medic.deliver(world.spotWarning('web-1'));
    await medic.reap();
    expect([disrupted(), (await world.node('web-1')).spec.unschedulable]).toEqual([['job'], true]);
    expect(world.bus.published.map(({ detail }) => detail.reason)).not.toContain('Unmarked');
  });

  scenario(
    'a stuck drain for a scale-in, which has no slot, lets no empty node past the limit',
    { config: { health: { drainOnScaleIn: true } }, groups: [{ name: 'web', size: 4, managed: false }] },
    async ({ world, medic, terminated }) => {
      const spec = { nodeSelector: { 'kubernetes.io/hostname': 'web-4' } };
      await world.addApp({ name: 'db', replicas: 1, minAvailable: 1, spec });
      await medic.reap();
      world.autoScaling.groups[0].desired = 3;
      await medic.sweepFor(1);
      expect(await world.statusOf('web-4')).toMatch(/^EvictionRefused/);
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario('a Capacity Reservation that takes an instance back counts as a Spot warning', {}, async (stage) => {
    const { world, medic, disrupted, terminated } = stage;
    await world.addPod({ name: 'job', node: 'web-1', annotations: PROTECTED });
    const type = 'EC2 Capacity Reservation Instance Interruption Warning';
    await medic.deliver(anEvent('aws.ec2', type, { 'instance-id': world.instanceOf('web-1').id }, world.clock.now()));
    await medic.sweepFor(2);
    expect([disrupted(), terminated()]).toEqual([['job'], ['web-1']]);
  });
});
