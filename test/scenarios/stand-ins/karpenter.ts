import { describe, expect } from 'vitest';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';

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
});
