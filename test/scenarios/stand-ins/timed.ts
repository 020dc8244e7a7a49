import { describe, expect } from 'vitest';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { Killed } from '../../../sandbox/timed/medic.js';
import { hang } from '../../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';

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
