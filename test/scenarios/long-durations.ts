import { describe, expect } from 'vitest';
import { retirement } from '../support/maintenance.js';
import { mark } from '../support/marks.js';
import { scenario } from './scenario.js';

/** Far more than a Date can hold. */
const FOR_EVER = '999999999d';
const DEADLINES = ['startTimeout', 'volumeTimeout', 'joinTimeout', 'settleTime', 'waitTimeout', 'drainTimeout'];

describe('a duration that outlasts the calendar', () => {
  const keeps = { config: { removal: { quarantine: { for: FOR_EVER } } } };
  scenario('keeps a quarantined machine for ever', keeps, async ({ world, medic, command }) => {
    await world.taint('web-1', mark('quarantine'));
    await medic.sweepFor(4);
    expect([world.instanceOf('web-1').state, await world.statusOf('web-1')]).toEqual([
      'Standby',
      expect.stringMatching(/^Quarantined/),
    ]);
    expect(await command('status')).toMatchObject({ code: 0, stdout: expect.stringContaining('Quarantined') });
  });

  const settings = {
    'every deadline': {
      removal: {
        ...Object.fromEntries(DEADLINES.map((key) => [key, FOR_EVER])),
        reboot: { enabled: true, timeout: FOR_EVER },
        maxInFlight: 9,
      },
      health: {
        conditions: [{ type: 'Ready', status: 'True', for: FOR_EVER }],
        checkers: [{ source: 'acme.check', for: FOR_EVER }],
        maintenanceLead: FOR_EVER,
      },
      pools: [{ name: 'web', match: { name: 'web' }, onDemand: { max: 9, idleTimeout: FOR_EVER } }],
    },
    quietPeriod: { removal: { quietPeriod: FOR_EVER } },
    loadBalancerDelay: { removal: { loadBalancerDelay: FOR_EVER } },
  };
  for (const [key, config] of Object.entries(settings))
    scenario(`fails no sweep as ${key}`, { config, groups: [{ name: 'web', size: 7 }] }, async (stage) => {
      const { world, medic, command, terminated } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      for (const [index, value] of ['wait', 'drain', 'surge', 'reboot'].entries())
        await world.taint(`web-${index + 1}`, mark(value));
      await medic.deliver(world.report('web-5'), retirement(world, 'web-6', 1e9));
      await medic.sweepFor(6);
      expect(terminated().length > 0).toBe(key === 'every deadline');
      expect(await command('status')).toMatchObject({ code: 0, stderr: '' });
    });
});
