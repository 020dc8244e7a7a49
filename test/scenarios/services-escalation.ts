import { describe, expect } from 'vitest';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const moving = (keys) => removal({ moveServices: true, ...keys }, { groups: [{ name: 'web', size: 4 }] });

/** A node with a job, and one of the two pods of the Deployment `shop`. */
async function addMixedNode(world, options = {}) {
  await world.addDeployment({ name: 'shop', replicas: 2, ...options });
  const node = (await world.podsOf('shop'))[0].spec.nodeName;
  await world.addPod({ name: 'job', node });
  return node;
}

describe('the time that a move takes', () => {
  const escalating = { onTimeout: 'escalate', waitTimeout: '1h' };

  scenario(
    'raises the alarm, but never gets a waiting job deleted by force',
    moving(escalating),
    async ({ world, medic }) => {
      await world.taint(await addMixedNode(world, { maxUnavailable: 0 }));
      await medic.sweepFor(18);
      expect(medic.metric('OverdueNodes')).toBe(1);
      await world.advance(45 * MINUTE);
      await medic.sweepFor(2);
      expect([world.wire.callsTo('delete pods'), await world.pod('job')]).toEqual([[], undefined]);
    },
  );

  for (const [how, beginToEvict] of [
    ['a new mark', (world, node) => world.taint(node, mark('drain'))],
    ['waitTimeout', (world) => world.advance(45 * MINUTE)],
  ] as const)
    scenario(`leaves a drain that begins by ${how} its whole drainTimeout`, moving(escalating), async (stage) => {
      const { world, medic } = stage;
      const node = await addMixedNode(world, { maxUnavailable: 0 });
      await world.finishPod('job');
      await world.taint(node);
      await medic.sweepFor(18);
      await beginToEvict(world, node);
      await medic.sweepFor(5);
      expect(world.wire.callsTo('delete pods')).toEqual([]);
      await medic.sweepUntil('the drain turns to force', () => world.wire.callsTo('delete pods').length > 0, 12);
    });

  scenario(
    'at a gate does not count towards waitTimeout, even when the slot is given back',
    moving({ ...escalating, gates: [{ name: 'team', at: 'beforeEmptying', timeout: '9h' }] }),
    async ({ world, medic, disrupted }) => {
      const node = await addMixedNode(world);
      await world.taint(node);
      await medic.sweepFor(1);
      await world.advance(2 * HOUR);
      await world.patchNode(node, { metadata: { labels: { 'gates.node-medic/team': 'open' } } });
      await medic.sweepFor(5);
      expect([disrupted(), await world.statusOf(node)]).toEqual([
        [expect.stringMatching(/^shop/)],
        expect.stringMatching(/^PodsRunning/),
      ]);
    },
  );

  scenario(
    'keeps the slot of a rebooted node, and pauses its group',
    moving({ reboot: { enabled: true } }),
    async ({ world, medic, group }) => {
      const node = await addMixedNode(world);
      await world.finishPod('job');
      world.breakPods({ failsWith: 'CrashLoopBackOff' });
      await world.taint(node, mark('reboot'));
      await medic.sweepFor(10);
      expect([await world.statusOf(node), (await medic.ledger()).groups[group.id].slots.length]).toEqual([
        undefined,
        1,
      ]);
      await medic.sweepFor(8);
      expect(medic.metric('UnattendedPauses')).toBe(1);
      await medic.resume();
      await medic.sweepFor(1);
      expect((await medic.ledger()).groups[group.id]?.slots ?? []).toEqual([]);
    },
  );
});
