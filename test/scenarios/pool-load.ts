import { describe, expect } from 'vitest';
import { aPod, aWorkload } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { addGpuPod, onDemand, setting } from '../support/pools.js';
import { scenario } from './scenario.js';

const range = (length) => Array.from({ length }, (_, index) => index);
const labelled = (world, key) => world.cluster.list('pods').filter(({ metadata }) => metadata.labels?.[key]).length;
const ledgerOf = async (world) =>
  (await world.call('GET', pathOf('configmaps', 'node-medic', 'pools'))).data['ledger.json'];

describe('pools under load', () => {
  scenario(
    'every one of 600 waiting pods is told',
    { ...setting(onDemand({ max: 1 })), timed: true },
    async ({ world, medic }) => {
      for (const index of range(600))
        await world.create('pods', aPod({ name: `p${index}`, pool: 'gpu', requests: { cpu: '4' } }));
      // Each minute has its own part of the queue. Sweeps here drift, and from a minute's end they would skip one.
      await world.advance(MINUTE - (world.clock.now() % MINUTE));
      await medic.sweepFor(2);
      expect(new Set(world.cluster.list('events').map(({ involvedObject }) => involvedObject.name)).size).toBe(600);
    },
  );

  const everyPod = { config: { pods: [{ name: 'all', add: { labels: { seen: 'yes' } } }] }, groups: [] };
  scenario(
    'a rule makes headway in each run, a page at a time',
    { ...everyPod, timed: { kube: 2000 } },
    async ({ world, medic }) => {
      for (const index of range(900)) await world.create('pods', aPod({ name: `p${index}`, node: 'gone' }));
      await medic.tendPools();
      const calls = world.wire.calls.map(({ action }) => action).filter((action) => action.endsWith(' pods'));
      expect(calls.slice(0, 2)).toEqual(['list pods', 'patch pods']);
      expect(labelled(world, 'seen')).toBeGreaterThan(300);
      expect(labelled(world, 'seen')).toBeLessThan(900);
      for (const _ of range(2)) await medic.tendPools();
      expect([labelled(world, 'seen'), world.wire.callsTo('patch pods').length]).toEqual([900, 900]);
    },
  );

  const rules = range(100).map((index) => ({
    name: `r${index}`,
    namespaceSelector: { matchLabels: { team: 'yes' } },
    podSelector: { matchLabels: { app: `a${index}` } },
    add: { labels: { seen: 'yes' } },
  }));
  scenario(
    '100 rules and 300 namespaces take a list for each namespace, over several runs',
    { config: { pods: rules }, groups: [], timed: { kube: 400 } },
    async ({ world, medic }) => {
      for (const index of range(300)) {
        await world.create('namespaces', { metadata: { name: `n${index}`, labels: { team: 'yes' } } });
        await world.create(
          'pods',
          aPod({ name: 'p', namespace: `n${index}`, node: 'gone', labels: { app: `a${index % 100}` } }),
        );
      }
      for (let run = 0; run < 5 && labelled(world, 'seen') < 300; run++) await medic.tendPools();
      expect(labelled(world, 'seen')).toBe(300);
      expect(world.wire.callsTo('list pods').length).toBeLessThan(320);
    },
  );

  const groups = range(200).map((index) => ({ name: `g${index}`, size: 1 }));
  scenario(
    'one pool among 200 groups asks EKS about one',
    { config: { pools: [{ name: 'one', match: { name: 'g7' }, dedicated: true }] }, groups, timed: true },
    async ({ world, medic }) => {
      await medic.tendPools();
      expect([
        world.wire.callsTo('eks:DescribeNodegroup').length,
        await world.taintOn('g7-1', 'node-medic/pool'),
      ]).toEqual([1, expect.anything()]);
    },
  );

  const all = { name: 'all', match: { name: '*' }, prefer: ['*'], onDemand: { max: 300 } };
  scenario(
    'the ledger stays small with 200 groups of 100 labels',
    { config: { pools: [all] }, groups, timed: true },
    async ({ world, medic, group }) => {
      const labels = Object.fromEntries(
        range(100).map((index) => [`feature.example.com/some-long-label-name-${index}`, 'x'.repeat(20)]),
      );
      for (const node of world.cluster.list('nodes'))
        world.cluster.put('nodes', {
          ...node,
          metadata: { ...node.metadata, labels: { ...node.metadata.labels, ...labels } },
        });
      await medic.tendPools();
      expect((await ledgerOf(world)).length).toBeLessThan(500_000);
      expect(JSON.parse(await ledgerOf(world)).groups[group.id].template.allocatable.cpu).toBe(4000);
    },
  );

  scenario(
    'a conflict rereads one node, not the list',
    setting({ dedicated: true }, { size: 1 }),
    async ({ world, medic }) => {
      world.wire.intercept(
        'patch nodes',
        first(() => world.patchNode('gpu-a-1', { metadata: { annotations: { other: 'tool' } } })),
      );
      await medic.tendPools();
      expect([world.wire.callsTo('list nodes').length, await world.taintOn('gpu-a-1', 'node-medic/pool')]).toEqual([
        1,
        expect.anything(),
      ]);
    },
  );

  scenario(
    "a group's slow nodes do not keep it from growing",
    { ...setting(onDemand({ max: 200 }), { size: 100, max: 200, allocatable: { cpu: '1', pods: '10' } }), timed: true },
    async ({ world, medic, group }) => {
      for (const node of world.cluster.list('nodes'))
        await world.patchNode(node.metadata.name, { spec: { unschedulable: true } });
      await addGpuPod(world, 'a', { requests: { cpu: '1' } });
      world.wire.intercept(
        'patch nodes',
        first(() => world.clock.sleep(8000)),
        Infinity,
      );
      let sizeInTime;
      world.after(30_000, () => {
        sizeInTime = group.desired;
      });
      await medic.tendPools();
      expect(sizeInTime).toBe(101);
    },
  );
});

describe('doctor', () => {
  const config = { pods: [{ name: 'tier', add: { labels: { tier: 'batch' } } }] };
  scenario('names a rule whose label a controller selects against', { config }, async ({ world, command }) => {
    const app: any = aWorkload({ name: 'app', replicas: 0 });
    app.spec.selector.matchExpressions = [{ key: 'tier', operator: 'DoesNotExist' }];
    await world.create('replicasets', app);
    await world.create('replicasets', aWorkload({ name: 'fine', replicas: 0 }));
    const { findings } = (await command('doctor -o json')).json;
    expect(findings.filter(({ check }) => check === 'SelectorClash')).toMatchObject([
      { message: expect.stringMatching(/Rule tier .* ReplicaSet default\/app .*!tier/) },
    ]);
  });
});
