import { describe, expect } from 'vitest';
import { mark } from '../support/marks.js';
import { scenario } from './scenario.js';

describe('beside Cluster Autoscaler', () => {
  const web = (min) => ({ groups: [{ name: 'web', size: 3, min }] });

  scenario('a node that waits for a job is shielded, and loses the shield with its mark', web(2), async (stage) => {
    const { world, medic, endedByOthers } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    for (const node of ['web-2', 'web-3']) await world.addPod({ name: `on-${node}`, node, owner: null });
    await world.taint('web-1');
    world.addClusterAutoscaler();
    await medic.sweepFor(25);
    expect([endedByOthers(), (await world.pod('job')).metadata.deletionTimestamp]).toEqual([[], undefined]);
    await world.untaint('web-1');
    await medic.sweepUntil('the autoscaler takes the node', () => endedByOthers().length > 0, 15);
  });

  scenario(
    'a rotation whose empty replacement is removed neither stalls nor counts a failure',
    web(2),
    async (stage) => {
      const { world, medic, group, terminated, endedByOthers } = stage;
      for (const node of ['web-1', 'web-2', 'web-3']) await world.addPod({ name: `on-${node}`, node, owner: null });
      await world.taint('web-1', mark('rotate'));
      world.addClusterAutoscaler();
      await medic.sweepFor(50);
      expect([endedByOthers(), await world.statusOf('web-1')]).toEqual([
        ['web-4 autoscaler'],
        expect.stringMatching(/^PodsRunning/),
      ]);
      await world.finishPod('on-web-1');
      await medic.sweepFor(2);
      expect([terminated(), (await medic.ledger()).groups[group.id]?.failures]).toEqual([['web-1'], undefined]);
    },
  );
});
