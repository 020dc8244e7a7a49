import { describe, expect } from 'vitest';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';
import { mark, removal, traces } from '../support/marks.js';
import { scenario } from './scenario.js';

describe("Karpenter's nodes", () => {
  const karpenter = (keys = {}, pool = {}) =>
    removal({ karpenter: true, ...keys }, { groups: [], nodePools: [{ name: 'kp', size: 3, ...pool }] });

  for (const autoMode of [false, true]) {
    scenario(
      `finish their jobs before the NodeClaim is deleted${autoMode ? ', in Auto Mode' : ''}`,
      karpenter({}, { autoMode }),
      async (stage) => {
        const { world, medic, terminated, disrupted, endedByOthers } = stage;
        await world.addPod({ name: 'job', node: 'kp-1' });
        await world.taint('kp-1');
        await medic.sweepFor(5);
        expect([terminated(), endedByOthers()]).toEqual([[], []]);
        const { metadata } = await world.call('GET', pathOf('nodeclaims', undefined, 'claim-kp-1'));
        await world.finishPod('job');
        await medic.sweepFor(3);
        expect([terminated(), disrupted(), (await medic.ledger()).groups['karpenter/kp']?.slots ?? []]).toEqual([
          ['kp-1'],
          [],
          [],
        ]);
        expect(world.wire.callsTo('delete nodeclaims').map(({ input }) => input.preconditions)).toEqual([
          { uid: metadata.uid },
        ]);
      },
    );
  }

  scenario('are skipped unless removal.karpenter is on', karpenter({ karpenter: false }), async ({ world, medic }) => {
    await world.taint('kp-1');
    await medic.reap();
    expect(await world.statusOf('kp-1')).toMatch(/^OtherManager: .*removal.karpenter/);
  });

  scenario('lose only our own shields when they are released', karpenter(), async ({ world, medic, command }) => {
    await world.patchNode('kp-1', { metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } });
    for (const node of ['kp-1', 'kp-2']) {
      await world.addPod({ name: `on-${node}`, node });
      await world.taint(node);
    }
    await medic.reap();
    expect(await traces(world, 'kp-2')).toEqual(
      expect.arrayContaining(['karpenter.sh/do-not-disrupt', 'karpenter.sh/do-not-repair']),
    );
    await world.untaint('kp-1');
    await medic.reap();
    await command('uninstall');
    expect([await traces(world, 'kp-1'), await traces(world, 'kp-2')]).toEqual([
      ['karpenter.sh/do-not-disrupt'],
      ['node-medic/bad'],
    ]);
  });

  const small = { allocatable: { cpu: '1', memory: '16Gi', pods: '110' }, limit: 0 };
  scenario('keep their slot while an evicted pod has no room, and then fail', karpenter({}, small), async (stage) => {
    const { world, medic, terminated } = stage;
    await world.addApp({ name: 'shop', replicas: 3, requests: { cpu: '1' } });
    for (const name of ['kp-1', 'kp-2']) await world.taint(name, mark('drain', 'PreferNoSchedule'));
    await medic.sweepUntil('the pool pauses', () => medic.metric('PausedGroups') === 1, 35);
    expect(terminated()).toEqual(['kp-1']);
  });

  scenario('that Karpenter is deleting take a slot', karpenter({}, { shutdownTime: 5 * MINUTE }), async (stage) => {
    const { world, medic, terminated } = stage;
    await world.call('DELETE', pathOf('nodeclaims', undefined, 'claim-kp-1'));
    for (const name of ['kp-1', 'kp-2']) await world.taint(name);
    await medic.sweepFor(3);
    expect([await world.statusOf('kp-1'), await world.statusOf('kp-2')]).toEqual([
      expect.stringMatching(/^Terminating/),
      expect.stringMatching(/^MaxInFlight/),
    ]);
    await medic.sweepFor(4);
    expect([terminated(), world.wire.callsTo('delete nodeclaims').length]).toEqual([['kp-1', 'kp-2'], 1]);
  });

  scenario(
    'have no Standby and no reboot, and their Spot warnings are not ours',
    karpenter({ reboot: { enabled: true } }, { size: 5 }),
    async (stage) => {
      const { world, medic, disrupted } = stage;
      const values = ['surge', 'drain-reboot', 'drain-quarantine', 'rotate'];
      for (const node of await world.nodeNames()) await world.addPod({ name: `on-${node}`, node });
      for (const [index, value] of values.entries()) await world.taint(`kp-${index + 1}`, mark(value));
      await medic.deliver(world.spotWarning('kp-5'));
      await medic.sweepFor(2);
      expect([disrupted(), ...(await Promise.all((await world.nodeNames()).map(world.statusOf)))]).toEqual([
        [],
        ...Array(3).fill(expect.stringMatching(/^RemedyNotAllowed/)),
        expect.stringMatching(/^PodsRunning: .*rotate/),
        undefined,
      ]);
    },
  );

  scenario(
    'are held, and keep their slots, while NodeClaims cannot be listed',
    karpenter({}, { shutdownTime: 5 * MINUTE }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      for (const name of ['kp-1', 'kp-2']) await world.taint(name);
      await medic.reap();
      world.wire.intercept('list nodeclaims', () => failure(403, 'Forbidden'));
      await expect(medic.reap()).rejects.toThrow(/403/);
      await medic.reap();
      expect(terminated()).toEqual(['kp-1']);
    },
  );

  scenario('are shielded for a job, though they are not cordoned', karpenter(), async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'kp-1' });
    await world.taint('kp-1', mark('rotate', 'PreferNoSchedule'));
    await medic.reap();
    expect((await world.node('kp-1')).metadata.annotations).toHaveProperty(['karpenter.sh/do-not-disrupt'], 'true');
  });

  scenario(
    "a person's quarantine is held, though a report asks for replace and quarantine.max is passed",
    {
      config: { removal: { karpenter: true, quarantine: { max: 1 } } },
      groups: [],
      nodePools: [{ name: 'kp', size: 4 }],
    },
    async ({ world, medic, terminated }) => {
      await world.taint('kp-2', 'node-medic/bad=quarantine:NoSchedule');
      await medic.sweepFor(1);
      await world.taint('kp-1', 'node-medic/bad=drain-quarantine:NoSchedule');
      await medic.deliver(world.report('kp-1', { mode: 'drain', remedy: 'replace' }));
      await medic.sweepFor(3);
      expect([terminated(), await world.statusOf('kp-1')]).toEqual([[], expect.stringMatching(/^RemedyNotAllowed/)]);
    },
  );

  scenario('are left alone while Karpenter reboots them', karpenter(), async ({ world, medic, terminated }) => {
    await world.taint('kp-1', 'karpenter.sh/rebooting=:NoSchedule');
    await world.taint('kp-1');
    await medic.sweepFor(3);
    expect([terminated(), await world.statusOf('kp-1')]).toEqual([
      [],
      expect.stringMatching(/^OtherManager: .*rebooting/),
    ]);
    await world.untaint('kp-1', 'karpenter.sh/rebooting');
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['kp-1']);
  });

  scenario(
    'of a static pool keep their slot until the replacement is Ready',
    karpenter({}, { replicas: 3, bootTime: 6 * MINUTE }),
    async ({ world, medic, terminated }) => {
      for (const name of ['kp-1', 'kp-2']) await world.taint(name);
      await medic.sweepFor(5);
      expect(terminated()).toEqual(['kp-1']);
      await medic.sweepUntil('the second goes', () => terminated().length === 2, 6);
      expect(await world.readyNodes()).toContain('kp-4');
    },
  );
});
