import { describe, expect } from 'vitest';
import { SECOND } from '../../shared/basics/time.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const moving = (keys = {}, group = {}) =>
  removal({ moveServices: true, ...keys }, { groups: [{ name: 'web', size: 4, ...group }] });
const nodeOf = async (world, app) => (await world.podsOf(app))[0].spec.nodeName;

/** Gives a function that tells the fewest Ready pods that the app has had since. */
function watchReady(world, app) {
  let fewest = Number.POSITIVE_INFINITY;
  world.onTick = async () => {
    fewest = Math.min(fewest, (await world.readyPodsOf(app)).length);
  };
  return () => fewest;
}

describe('services', () => {
  scenario('are not worn down by an image on which new pods crash', moving(), async ({ world, medic, group }) => {
    await world.addDeployment({ name: 'shop', replicas: 4 });
    const fewestReady = watchReady(world, 'shop');
    world.breakPods({ failsWith: 'CrashLoopBackOff' });
    for (const name of await world.nodeNames()) await world.taint(name, mark('surge', 'PreferNoSchedule'));
    await medic.sweepFor(50);
    expect(fewestReady()).toBe(3);
    expect((await medic.ledger()).groups[group.id].failures.causes.join()).toMatch(
      /Deployment default\/shop has 3 of 4 pods Ready, and .* CrashLoopBackOff/,
    );
    expect(medic.metric('UnattendedPauses')).toBe(1);
  });

  scenario(
    'with one replica are never down, also under minAvailable: 1',
    moving(),
    async ({ world, medic, terminated, disrupted }) => {
      await world.addDeployment({ name: 'shop', replicas: 1, readyAfter: 21 * SECOND, minAvailable: 1 });
      const [node, fewestReady] = [await nodeOf(world, 'shop'), watchReady(world, 'shop')];
      await world.taint(node, mark('surge'));
      await medic.sweepUntil('the node goes', () => terminated().includes(node), 8);
      expect([fewestReady(), disrupted(), world.wire.callsTo('patch deployments').length]).toEqual([1, [], 1]);
    },
  );

  for (const mode of ['rotate', 'wait'])
    scenario(
      `move while a job on their node finishes, in ${mode}`,
      moving(),
      async ({ world, medic, group, terminated, disrupted }) => {
        await world.addDeployment({ name: 'shop', replicas: 2, readyAfter: 5 * SECOND });
        const [
          {
            metadata,
            spec: { nodeName: node },
          },
        ] = await world.podsOf('shop');
        await world.addPod({ name: 'job', node });
        await world.taint(node, mark(mode));
        await medic.sweepFor(8);
        expect([disrupted(), terminated(), await world.statusOf(node)]).toEqual([
          [metadata.name],
          [],
          expect.stringMatching(/^PodsRunning: .*default\/job/),
        ]);
        expect((await medic.ledger()).groups[group.id]?.slots ?? []).toHaveLength(mode === 'wait' ? 0 : 1);
        await world.finishPod('job');
        await medic.sweepUntil('the node goes', () => terminated().includes(node), 3);
      },
    );
});
