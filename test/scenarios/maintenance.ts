import { describe, expect } from 'vitest';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { retirement } from '../support/maintenance.js';
import { mark } from '../support/marks.js';
import { PROTECTED } from '../support/pods.js';
import { scenario } from './scenario.js';

const web = (group, config = {}) => ({ config, groups: [{ name: 'web', size: 3, ...group }] });

describe("AWS's maintenance", () => {
  scenario('alarms 30 minutes ahead if the node still waits', {}, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'shop', node: 'web-1' });
    await medic.deliver(retirement(world, 'web-1', HOUR));
    await medic.sweepFor(1);
    await world.advance(28 * MINUTE);
    await medic.sweepFor(1);
    expect(medic.metric('OverdueNodes')).toBe(0);
    await medic.sweepFor(2);
    expect([medic.metric('OverdueNodes'), disrupted()]).toEqual([1, []]);
    expect(await world.statusOf('web-1')).toMatch(/^MaintenanceDue/);
  });

  const withLead = web({ size: 15 }, { health: { maintenanceLead: '45m' }, removal: { maxInFlight: 3 } });
  scenario("with maintenanceLead drains, but for a person's wait and a protected pod", withLead, async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'shop', node: 'web-1' });
    await world.addPod({ name: 'precious', node: 'web-1', annotations: PROTECTED });
    await world.addPod({ name: 'job', node: 'web-2' });
    await world.taint('web-2', 'node-medic/bad=wait:NoSchedule');
    await medic.deliver(retirement(world, 'web-1', HOUR), retirement(world, 'web-2', HOUR));
    await medic.sweepFor(14);
    expect(disrupted()).toEqual([]);
    await medic.sweepFor(3);
    expect(disrupted()).toEqual(['shop']);
  });

  scenario("a surge that still has no replacement 30 minutes before AWS's date alarms", {}, async (stage) => {
    const { world, medic, group } = stage;
    group.bootTime = HOUR;
    await world.addPod({ name: 'shop', node: 'web-1' });
    await world.taint('web-1', mark('surge'));
    await medic.deliver(retirement(world, 'web-1', HOUR / 2));
    await medic.sweepFor(2);
    expect(medic.metric('OverdueNodes')).toBe(1);
  });
});
