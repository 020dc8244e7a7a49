// Faults that need two things to happen at once.
import { describe, expect } from 'vitest';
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
});
