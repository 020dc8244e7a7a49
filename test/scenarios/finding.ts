import { describe, expect } from 'vitest';
import { mark } from '../support/marks.js';
import { scenario } from './scenario.js';

const finding = { config: { health: { stuckPods: true, missingNodes: true } }, groups: [{ name: 'web', size: 6 }] };

describe('stuck pods', () => {
  scenario('get their node reported, are evicted, and the old job finishes', finding, async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    const addPod = async (name, node) => {
      await world.addVolume(name, { storageClass: 'ebs' });
      await world.addPod({ name, node, volume: name, owner: 'ReplicaSet' });
    };
    await world.addPod({ name: 'old', node: 'web-1' });
    await medic.sweepFor(1);
    world.breakPods({ failsWith: 'FailedMount', node: 'web-1' });
    for (const name of ['a', 'b', 'c']) await addPod(name, 'web-1');
    await medic.sweepFor(1);
    await addPod('fine', 'web-2');
    await medic.sweepFor(6);
    expect([disrupted(), terminated()]).toEqual([['a', 'b', 'c'], []]);
    expect((await world.eventsOn('web-1'))[0]).toMatch(
      /^Reported: .*PodsCannotStart from node-medic\/stuck-pods .*FailedMount.*default\/a.*default\/fine.* web-2/,
    );
    await world.finishPod('old');
    await medic.sweepUntil('the node goes', () => terminated().includes('web-1'), 4);
  });
});

describe('a replacement that never joins', () => {
  scenario('is ended, and the rotation goes on once the group is mended and resumed', finding, async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.joins = false;
    await world.taint('web-1', mark('rotate'));
    await medic.sweepFor(36);
    expect([terminated(), (await medic.ledger()).groups[group.id].failures.inARow]).toEqual([['web-7'], 2]);
    group.joins = true;
    await medic.resume();
    await medic.sweepUntil('the old node goes', () => terminated().includes('web-1'), 8);
    expect(terminated()).toEqual(['web-7', 'web-8', 'web-1']);
  });
});
