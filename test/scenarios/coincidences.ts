// Faults that need two things to happen at once.
import { describe, expect } from 'vitest';
import { failure } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

describe('coincidences', () => {
  scenario(
    'an old node that dies during a surge does not keep it waiting for ever',
    { config: { health: { conditions: [{ type: 'Ready', status: 'Unknown', mode: 'drain' }] } } },
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
      await medic.reap();
      await world.killKubelet('web-2');
      await medic.sweepUntil('both are replaced', () => terminated().length === 2, 25);
      expect(terminated()).toEqual(['web-1', 'web-2']);
    },
  );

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
    'a pod that got past a cordon before the Spot warning is evicted at once',
    {},
    async ({ world, medic, disrupted }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(1);
      await world.addPod({ name: 'late', node: 'web-1' });
      await world.advance(MINUTE);
      await medic.deliver(world.spotWarning('web-1'));
      world.wire.intercept('list nodes', () => failure(403, 'Forbidden'), 99);
      await expect(medic.reap(world.bus.published.at(-1))).rejects.toThrow('403');
      expect(disrupted()).toEqual(['job', 'late']);
    },
  );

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
});
