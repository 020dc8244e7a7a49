import { describe, expect } from 'vitest';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';
import { changesOf } from './watching.js';

describe('the stand-in for Karpenter', () => {
  const setting = { groups: [], nodePools: [{ name: 'kp', size: 2 }] };
  const shield = (name) => ({ metadata: { annotations: { [`karpenter.sh/${name}`]: 'true' } } });

  scenario('consolidates a cordoned node that has no shield', setting, async ({ world, endedByOthers }) => {
    await world.addApp({ name: 'app', replicas: 2, requests: { cpu: '3' } });
    await world.patchNode('kp-2', shield('do-not-disrupt'));
    for (const name of ['kp-1', 'kp-2']) await world.patchNode(name, { spec: { unschedulable: true } });
    await world.advance(5 * MINUTE);
    expect([endedByOthers(), await world.nodeNames()]).toEqual([['kp-1 consolidation'], ['kp-2', 'kp-3']]);
  });

  scenario('repairs a faulty node that has no shield', setting, async ({ world, endedByOthers }) => {
    await world.patchNode('kp-2', shield('do-not-repair'));
    for (const name of ['kp-1', 'kp-2']) await world.setCondition(name, 'AcceleratedHardwareReady', 'False');
    await world.advance(11 * MINUTE);
    expect(endedByOthers()).toEqual(['kp-1 repair']);
  });

  scenario('ends a deleted NodeClaim, and replaces no empty node', setting, async ({ world, terminated }) => {
    const [{ name, uid }] = (await world.node('kp-1')).metadata.ownerReferences;
    const remove = (preconditions) => world.call('DELETE', pathOf('nodeclaims', undefined, name), { preconditions });
    await expect(remove({ uid: 'another' })).rejects.toThrow('409');
    await remove({ uid });
    await world.advance(5 * MINUTE);
    expect([terminated(), await world.nodeNames()]).toEqual([['kp-1'], ['kp-2']]);
    expect(await world.cluster.list('nodeclaims')).toMatchObject([{ status: { nodeName: 'kp-2' } }]);
  });

  scenario('taints a node while it reboots it', setting, async ({ world }) => {
    await world.karpenter.reboot('kp-1');
    const look = async () =>
      `${(await world.taintOn('kp-1', 'karpenter.sh/rebooting'))?.effect} ${(await world.readyNodes()).includes('kp-1')}`;
    expect(await changesOf(world, look)).toEqual(['NoSchedule true', 'NoSchedule false', 'undefined true']);
  });

  scenario(
    'keeps the size of a static pool, and shrinks it past a shield',
    setting,
    async ({ world, endedByOthers }) => {
      for (const name of ['kp-1', 'kp-2']) await world.patchNode(name, shield('do-not-disrupt'));
      world.karpenter.pools[0].replicas = 1;
      await world.advance(MINUTE);
      expect(await world.cluster.list('nodepools')).toMatchObject([
        { metadata: { name: 'kp' }, spec: { replicas: 1 } },
      ]);
      await world.call('DELETE', pathOf('nodeclaims', undefined, 'claim-kp-2'));
      await world.advance(5 * MINUTE);
      expect([endedByOthers(), await world.nodeNames()]).toEqual([['kp-1 scale-down'], ['kp-3']]);
    },
  );

  scenario(
    'calls outdated nodes Drifted, and replaces them if its budget allows',
    setting,
    async ({ world, endedByOthers }) => {
      const [pool] = world.karpenter.pools;
      pool.image = 'ami-new';
      await world.advance(5 * MINUTE);
      const conditions = (await world.cluster.list('nodeclaims')).map(({ status }) => status.conditions.at(-1).type);
      expect([conditions, endedByOthers()]).toEqual([['Drifted', 'Drifted'], []]);
      await world.patchNode('kp-1', shield('do-not-disrupt'));
      pool.replacesDrifted = true;
      await world.advance(5 * MINUTE);
      expect(endedByOthers()).toEqual(['kp-2 drift']);
    },
  );
});
