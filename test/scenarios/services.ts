import { describe, expect } from 'vitest';
import { SECOND } from '../../shared/basics/time.js';
import { mark } from '../support/marks.js';
import { addShop, moving, restartCalls, scale, watchReady } from '../support/services.js';
import { scenario } from './scenario.js';

describe('services', () => {
  scenario('are not worn down by an image on which new pods crash', moving(), async ({ world, medic, group }) => {
    await world.addDeployment({ name: 'shop', replicas: 4 });
    const fewestReady = watchReady(world, 'shop');
    world.breakPods({ failsWith: 'CrashLoopBackOff' });
    for (const name of await world.nodeNames()) await world.taint(name, mark('surge', 'PreferNoSchedule'));
    await medic.sweepUntil('the group is paused', () => medic.metric('UnattendedPauses'), 50);
    await medic.sweepFor(2);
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
      const [node, fewestReady] = [(await world.podsOf('shop'))[0].spec.nodeName, watchReady(world, 'shop')];
      await world.taint(node, mark('surge'));
      await medic.sweepUntil('the node goes', () => terminated().includes(node), 8);
      expect([fewestReady(), disrupted(), restartCalls(world)]).toEqual([1, [], 1]);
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

describe('a single replica', () => {
  const MOVED_FROM = 'node-medic/moved-from';

  scenario(
    'stays, and keeps its node, while its new pod is not Ready',
    moving(),
    async ({ world, medic, terminated, disrupted }) => {
      await addShop(world, { replicas: 1 });
      const [[old], fewestReady] = [await world.podsOf('shop'), watchReady(world, 'shop')];
      const mend = world.breakPods({ failsWith: 'NeverReady' });
      await world.taint('web-1');
      await medic.sweepFor(3);
      expect(await world.statusOf('web-1')).toMatch(
        /^WorkloadNotReady: After our restart, Deployment default\/shop .* runs but is not Ready/,
      );
      expect((await world.deployment('shop')).spec.template.metadata.annotations[MOVED_FROM]).toBe(old.metadata.uid);
      expect(terminated()).toEqual([]);
      mend();
      await medic.sweepUntil('the node goes', () => terminated().length > 0, 8);
      expect([fewestReady(), disrupted(), restartCalls(world)]).toEqual([1, [], 1]);
    },
  );

  scenario('is not restarted while a rollout is under way', moving(), async ({ world, medic, terminated }) => {
    await addShop(world, { replicas: 1 });
    const mend = world.breakPods({ failsWith: 'NeverReady' });
    await world.taint('web-1');
    await world.restart('shop');
    await medic.sweepFor(2);
    expect(await world.statusOf('web-1')).toMatch(/^WorkloadNotReady: A rollout is under way/);
    mend();
    await medic.sweepUntil('the node goes', () => terminated().length > 0, 8);
    expect(restartCalls(world)).toBe(0);
  });

  scenario(
    'is not restarted again when a reconciler takes our annotation off',
    moving(),
    async ({ world, medic, disrupted }) => {
      await addShop(world, { replicas: 1 });
      const mend = world.breakPods({ failsWith: 'NeverReady' });
      await world.taint('web-1');
      await medic.sweepUntil('it is restarted', () => restartCalls(world) > 0);
      await world.restart('shop', { [MOVED_FROM]: null });
      await world.until('the new pod has gone', async () => (await world.podsOf('shop')).length === 1);
      mend();
      await medic.sweepFor(3);
      expect([restartCalls(world), disrupted()]).toEqual([1, []]);
    },
  );

  scenario('that is scaled up in mid-move is not worn down', moving(), async ({ world, medic, terminated }) => {
    await addShop(world, { replicas: 1, readyAfter: 90 * SECOND });
    const fewestReady = watchReady(world, 'shop');
    await world.taint('web-1');
    await medic.reap();
    await scale(world, 'shop', 3);
    await medic.sweepUntil('the node goes', () => terminated().length > 0, 8);
    expect([fewestReady(), restartCalls(world)]).toEqual([1, 1]);
  });
});
