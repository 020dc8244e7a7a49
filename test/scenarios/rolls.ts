import { describe, expect } from 'vitest';
import { editNode, getNode } from '../../shared/kube/api.js';
import { rollAnnotation } from '../../shared/state/roll.js';
import { removal, traces } from '../support/marks.js';
import { scenario } from './scenario.js';

/** What `node-medic roll` writes. With `null` for a mode, what `roll --cancel` does. */
async function roll({ world, medic }, names, mode = 'rotate') {
  const { kube } = medic.runtime('admin');
  const asked = mode ? ({ time: world.clock.now(), mode } as any) : undefined;
  for (const name of names) {
    const node = await getNode(kube, name);
    await editNode(kube, node, { annotations: rollAnnotation.write(node, asked) });
  }
}

const cordoned = async (world) =>
  (await world.api.list('nodes')).filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name);
const web = (keys = {}, size = 6) => removal(keys, { groups: [{ name: 'web', size, managed: false }] });

describe('a roll', () => {
  for (const mode of ['rotate', 'wait', 'surge'])
    scenario(
      `takes one node first, and the rest after the soak, in ${mode}`,
      web({ maxInFlight: 3 }),
      async (stage) => {
        const { world, medic, terminated } = stage;
        await roll(stage, await world.nodeNames(), mode);
        await medic.sweepFor(14);
        expect([terminated(), await world.statusOf('web-2')]).toEqual([
          ['web-1'],
          expect.stringMatching(/^Soaking: .*web-7 is soaking until/),
        ]);
        expect(await world.taintOn('web-2')).toMatchObject({ effect: 'PreferNoSchedule' });
        expect(await cordoned(world)).toEqual([]);
        await medic.sweepUntil('all are replaced', () => terminated().length === 6, 20);
      },
    );

  scenario(
    'cordons a queued node that is reported, takes it first, and reopens one that recovers',
    web({ maxInFlight: 1 }, 10),
    async (stage) => {
      const { world, medic, terminated } = stage;
      for (const node of ['web-1', 'web-5', 'web-6']) await world.addPod({ name: `on-${node}`, node });
      await roll(stage, await world.nodeNames(), 'wait');
      await medic.sweepFor(2);
      await medic.deliver(world.report('web-5', { mode: 'drain' }), world.report('web-6'));
      await medic.sweepFor(1);
      expect([terminated(), await cordoned(world)]).toEqual([['web-5'], expect.arrayContaining(['web-1', 'web-6'])]);
      await medic.deliver(world.report('web-6', {}, 'Node Healthy'));
      await medic.sweepFor(5);
      expect([await cordoned(world), await world.statusOf('web-6')]).toEqual([
        ['web-1'],
        expect.stringMatching(/^Soaking/),
      ]);
    },
  );

  scenario('that is cancelled leaves a fault standing', web(), async (stage) => {
    const { world, medic } = stage;
    for (const node of ['web-1', 'web-2']) await world.addPod({ name: `on-${node}`, node });
    await roll(stage, await world.nodeNames(), 'wait');
    await medic.sweepFor(1);
    await medic.deliver(world.report('web-2'));
    await medic.sweepFor(1);
    await roll(stage, await world.nodeNames(), null);
    await medic.sweepFor(1);
    expect([await traces(world, 'web-1'), await traces(world, 'web-3'), await cordoned(world)]).toEqual([
      [],
      [],
      ['web-2'],
    ]);
  });
});
