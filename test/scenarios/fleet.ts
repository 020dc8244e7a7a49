import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { isHealthy, isReady } from '../../sandbox/cluster/matching.js';
import { anEvent, aPod } from '../../sandbox/cluster/objects.js';
import { first } from '../../sandbox/wire.js';
import { DAY, MINUTE } from '../../shared/basics/time.js';
import { TERMINATE } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const names = (group, size) => Array.from({ length: size }, (_, index) => `${group}-${index + 1}`);
const notReady = {
  health: { conditions: [{ type: 'Ready', status: ['False', 'Unknown'], for: '10m', mode: 'drain' }] },
};
const twoGroups = [
  { name: 'a', size: 6 },
  { name: 'b', size: 3 },
];

describe('fleet safety', () => {
  scenario(
    'whole-fleet-marked',
    { groups: [{ name: 'web', size: 30, allocatable: { cpu: '2', memory: '16Gi', pods: '110' } }] },
    async ({ world, medic, terminated, group }) => {
      const apps = ['shop', 'search', 'mail'];
      for (const name of apps) await world.addApp({ name, replicas: 20, minAvailable: 18, requests: { cpu: '1' } });
      for (const name of names('web', 30)) await world.taint(name, 'node-medic/bad=surge:PreferNoSchedule');
      const lowest = { nodes: 30, pods: 20 };
      world.onTick = async () => {
        const [nodes, pods] = [await world.cluster.list('nodes'), await world.cluster.list('pods')];
        lowest.nodes = Math.min(
          lowest.nodes,
          nodes.filter((node) => isReady(node) && !terminated().includes(node.metadata.name)).length,
        );
        for (const app of apps)
          lowest.pods = Math.min(
            lowest.pods,
            pods.filter((pod) => pod.metadata.labels.app === app && isHealthy(pod)).length,
          );
      };
      await medic.sweepUntil('all are replaced', () => terminated().length === 30, 90);
      await medic.sweepFor(2);
      expect(lowest.nodes).toBe(30);
      expect(lowest.pods).toBeGreaterThanOrEqual(18);
      expect([group.desired, group.instances.map(({ state }) => state)]).toEqual([30, Array(30).fill('InService')]);
    },
  );

  scenario(
    'replacements-keep-failing: they never join',
    { groups: twoGroups },
    async ({ world, medic, group, terminated }) => {
      group.joins = false;
      for (const name of [...names('a', 5), 'b-1']) await world.taint(name);
      await medic.sweepUntil('the group pauses', () => medic.metric('PausedGroups') === 1, 40);
      await medic.sweepFor(10);
      expect(terminated().sort()).toEqual(['a-1', 'b-1']);
      expect(await world.statusOf('a-3')).toMatch(/^ReplacementsFailing: .*node-medic resume a/);

      await medic.sweepFor(45);
      expect(terminated().sort()).toEqual(['a-1', 'a-2', 'b-1']);
      group.joins = true;
      await medic.resume('a');
      await medic.sweepUntil('the rest go', () => terminated().length === 6, 10);
      expect(medic.metric('PausedGroups')).toBe(0);
    },
  );

  scenario(
    'replacements-keep-failing: they turn bad at once',
    { groups: twoGroups },
    async ({ world, medic, terminated }) => {
      world.kubelet.onJoin = (name) => name.startsWith('a') && world.taint(name);
      for (const name of ['a-1', 'b-1']) await world.taint(name);
      await medic.sweepFor(12);
      expect([terminated().sort(), medic.metric('PausedGroups')]).toEqual([['a-1', 'a-7', 'b-1'], 1]);
    },
  );

  scenario(
    'replacements-keep-failing: a surge keeps its pods running',
    { groups: twoGroups },
    async ({ world, medic, group, terminated, disrupted }) => {
      group.joins = false;
      await world.addPod({ name: 'job', node: 'a-1' });
      await world.taint('a-1', 'node-medic/bad=surge:NoSchedule');
      await medic.sweepUntil('the group pauses', () => medic.metric('PausedGroups') === 1, 40);
      expect([terminated(), disrupted()]).toEqual([[], []]);
    },
  );

  scenario('autoscaler-takes-the-replacement', {}, async ({ world, medic, group, terminated }) => {
    group.bootTime = 10 * MINUTE;
    await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
    await medic.sweepFor(2);
    group.desired = 2;
    await medic.sweepFor(35);
    expect([terminated(), group.instances.map(({ state }) => state)]).toEqual([['web-1'], ['InService', 'InService']]);
    expect([medic.metric('PausedGroups'), (await medic.ledger()).groups]).toEqual([0, {}]);
  });

  scenario(
    'broken-checker',
    { groups: [{ name: 'web', size: 10 }] },
    async ({ world, medic, terminated, disrupted }) => {
      const reported = names('web', 8);
      for (const node of reported) await world.addPod({ name: `job-${node}`, node });
      await world.addPod({ name: 'second', node: 'web-1', labels: { app: 'second' } });
      await world.addBudget('second', 'second', 1);
      const report = (from, to) =>
        medic.deliver(...reported.slice(from, to).map((name) => world.report(name, { mode: 'drain' })));
      await report(0, 3);
      await medic.reap();
      expect(await world.statusOf('web-3')).toMatch(/^TooManyMarks/);
      await report(3, 6);
      await report(6, 8);
      const evictions = world.wire.callsTo('create pods/eviction').length;
      await medic.sweepFor(20);
      expect(world.wire.callsTo('create pods/eviction')).toHaveLength(evictions);
      expect([disrupted(), terminated(), medic.metric('OutageHeldNodes')]).toEqual([['job-web-1', 'second'], [], 8]);
      expect((await world.node('web-8')).metadata.annotations['node-medic/reports']).toContain('MountFailing');

      await world.taint('web-9');
      await medic.deliver(...reported.map((name) => world.report(name, {}, 'Node Healthy')));
      await medic.sweepFor(2);
      expect([terminated(), medic.metric('OutageHeldNodes'), await world.taintOn('web-1')]).toEqual([
        ['web-9'],
        0,
        undefined,
      ]);
    },
  );

  scenario(
    'zone-outage',
    {
      config: notReady,
      groups: [
        { name: 'a', size: 9, zones: ['x', 'y', 'z'] },
        { name: 'b', size: 6, zones: ['x', 'y', 'z'] },
      ],
    },
    async ({ world, medic, terminated }) => {
      // They do not all fail in the same minute.
      for (const name of ['a-1', 'a-4', 'a-7', 'b-1', 'b-4', 'a-2']) {
        await world.killKubelet(name);
        await world.advance(MINUTE);
      }
      await medic.sweepFor(15);
      expect([terminated(), medic.metric('OutageHeldNodes')]).toEqual([['a-2'], 5]);
      expect(await world.statusOf('b-4')).toMatch(/^Outage: .*zone x/);
    },
  );

  scenario(
    'a condition counts once it has lasted, and is withdrawn when it clears',
    { config: { health: { conditions: [{ type: 'KernelDeadlock', status: 'True', for: '5m' }] } } },
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.setCondition('web-1', 'KernelDeadlock', 'True');
      await medic.sweepFor(4);
      expect(await world.taintOn('web-1')).toBeUndefined();
      await medic.sweepFor(2);
      expect(await world.taintOn('web-1')).toBeDefined();
      await world.setCondition('web-1', 'KernelDeadlock', 'False');
      await medic.reap();
      expect(await world.taintOn('web-1')).toBeUndefined();
    },
  );

  scenario('distant-maintenance', {}, async ({ world, medic, disrupted, terminated }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
    const detail = {
      service: 'EC2',
      eventTypeCategory: 'scheduledChange',
      eventTypeCode: 'AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED',
      startTime: new Date(world.clock.now() + 21 * DAY).toUTCString(),
      affectedEntities: [{ entityValue: world.instanceOf('web-1').id }],
    };
    await medic.deliver(anEvent('aws.health', 'AWS Health Event', detail, world.clock.now()));
    await medic.sweepFor(3);
    expect(await world.eventsOn('web-1')).toEqual([expect.stringMatching(/^NodeProtected: .*RETIREMENT_SCHEDULED/)]);
    expect([disrupted(), terminated(), (await world.node('web-1')).spec.unschedulable]).toEqual([[], [], undefined]);
  });

  scenario(
    'pause takes effect before the next eviction or termination',
    { config: { removal: { maxInFlight: 2 } } },
    async ({ world, medic, disrupted, terminated }) => {
      for (let index = 0; index < 15; index++)
        await world.create('pods', aPod({ name: `pod-${index}`, node: 'web-1' }));
      await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
      await world.taint('web-2');
      world.wire.intercept(
        'create pods/eviction',
        first(() => medic.pause('web')),
      );
      await medic.sweepFor(20);
      expect([disrupted().length, terminated(), medic.metric('OverdueNodes')]).toEqual([10, [], 0]);
      expect(await world.statusOf('web-2')).toMatch(/^Paused: .*node-medic resume web/);
      await medic.resume('web');
      await medic.reap();
      expect(terminated().sort()).toEqual(['web-1', 'web-2']);
    },
  );

  scenario(
    'it stands back during an upgrade, an instance refresh or a suspended Launch',
    {},
    async ({ world, medic, group, terminated }) => {
      await world.taint('web-1');
      for (const [target, key, value, words] of [
        [group.nodegroup, 'status', 'UPDATING', /UPDATING/],
        [group, 'refreshing', true, /instance refresh/],
        [group, 'suspended', ['Launch'], /Launch/],
      ]) {
        const before = target[key];
        target[key] = value;
        await medic.sweepFor(1);
        expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(words)]);
        target[key] = before;
      }
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    'maxInFlightTotal, settleTime and maxPerHour pace removals',
    { config: { removal: { maxInFlightTotal: 1, settleTime: '5m', maxPerHour: 1 } }, groups: twoGroups },
    async ({ world, medic, terminated }) => {
      for (const name of ['a-1', 'a-2', 'b-1']) await world.taint(name);
      await medic.sweepFor(5);
      expect([terminated(), await world.statusOf('b-1')]).toEqual([
        ['a-1'],
        expect.stringMatching(/^MaxInFlightTotal/),
      ]);
      await medic.sweepFor(15);
      expect([terminated(), await world.statusOf('a-2')]).toEqual([
        ['a-1', 'b-1'],
        expect.stringMatching(/^MaxPerHour/),
      ]);
      await world.advance(40 * MINUTE);
      await medic.reap();
      expect(terminated()).toEqual(['a-1', 'b-1', 'a-2']);
    },
  );

  scenario(
    'a shortfall from before the removal does not hold its slot',
    { groups: [{ name: 'web', size: 5 }] },
    async ({ world, medic, terminated }) => {
      await world.killKubelet('web-5');
      await world.killKubelet('web-1');
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);
      await medic.sweepUntil('the second goes', () => terminated().length === 2, 3);
    },
  );

  scenario(
    'one pool can be a canary',
    {
      config: {
        removal: { enabled: false },
        pools: [{ name: 'canary', match: { name: 'b' }, removal: { enabled: true } }],
      },
      groups: twoGroups,
    },
    async ({ world, medic, terminated }) => {
      for (const name of ['a-1', 'b-1']) await world.taint(name);
      await medic.sweep();
      expect([terminated(), await world.statusOf('a-1')]).toEqual([['b-1'], expect.stringMatching(/^RemovalDisabled/)]);
    },
  );

  scenario(
    'an old node that dies during a surge does not keep it waiting for ever',
    { config: { health: { conditions: [{ type: 'Ready', status: 'Unknown', mode: 'drain' }] } } },
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
      await medic.reap();
      await world.killKubelet('web-2');
      await medic.sweepUntil('both are replaced', () => terminated().length === 2, 25);
      expect(terminated()).toEqual(['web-1', 'web-2']);
    },
  );

  for (const maxInFlight of [1, 2])
    scenario(
      `a replacement that never turns Ready goes in the surge's slot, with maxInFlight ${maxInFlight}`,
      removal({ maxInFlight }),
      async ({ world, medic, group, terminated, disrupted }) => {
        await world.addPod({ name: 'shop', node: 'web-1' });
        group.turnsReady = false;
        await world.taint('web-1', mark('surge'));
        await medic.sweepUntil('the replacement registers', () => world.node('web-4'));
        group.turnsReady = true;
        await world.taint('web-4', mark('surge'));
        await medic.reap();
        expect([terminated(), disrupted()]).toEqual([['web-4'], []]);
        await medic.sweepUntil('the old node goes', () => terminated().includes('web-1'), 10);
        expect(await world.readyNodes()).toContain('web-5');
      },
    );

  scenario('resume gives a missing replacement its whole joinTimeout again', {}, async ({ world, medic, group }) => {
    group.joins = false;
    await world.taint('web-1', mark('surge'));
    await medic.sweepFor(59);
    await medic.resume();
    await medic.sweepFor(15);
    expect((await medic.ledger()).groups[group.id].failures).toBeUndefined();
  });

  for (const mode of ['wait', 'surge'])
    scenario(`one replacement that never joins is counted once, in ${mode}`, {}, async ({ world, medic, group }) => {
      group.joins = false;
      await world.taint('web-1', `node-medic/bad=${mode}:NoSchedule`);
      await medic.sweepFor(65);
      expect((await medic.ledger()).groups[group.id].failures).toMatchObject({
        inARow: 1,
        causes: [expect.stringMatching(/no node joined/)],
      });
      expect(medic.metric('UnattendedPauses')).toBe(1);
    });

  scenario(
    'a node that is replaced because it could not shrink its group counts if no replacement joins',
    removal({ shrink: true, maxInFlight: 1 }, { groups: [{ name: 'web', size: 6, min: 6 }] }),
    async ({ world, medic, group, terminated }) => {
      group.joins = false;
      for (const name of names('web', 5)) await world.taint(name);
      await medic.sweepFor(90);
      expect([terminated().length, medic.metric('UnattendedPauses')]).toEqual([2, 1]);
    },
  );

  scenario(
    'shrinking does not take the last Ready nodes of a group whose new nodes do not join',
    removal({ shrink: true, maxInFlight: 1 }, { groups: [{ name: 'web', size: 4 }] }),
    async ({ world, medic, group, terminated }) => {
      group.joins = false;
      group.desired = 8;
      await world.advance(5 * MINUTE);
      for (const name of names('web', 4)) await world.taint(name);
      await medic.sweepFor(60);
      expect(terminated()).toEqual(['web-1', 'web-2']);
      expect(await world.statusOf('web-3')).toMatch(/^ReplacementsFailing: .*still lacks 2 nodes/);
      await medic.resume('web');
      await medic.sweepUntil('the rest go', () => terminated().length === 4, 40);
    },
  );

  scenario(
    'a scale-up that fails and is taken back does not pass for a replacement',
    removal({ maxInFlight: 1 }, { groups: [{ name: 'web', size: 5 }] }),
    async ({ world, medic, group, terminated }) => {
      group.launchError = 'no capacity';
      group.desired = 6;
      for (const name of names('web', 2)) await world.taint(name);
      await medic.sweepFor(3);
      group.desired = 5;
      await medic.sweepFor(8);
      expect([terminated(), await world.statusOf('web-2')]).toEqual([['web-1'], expect.stringMatching(/^MaxInFlight/)]);
      group.launchError = undefined;
      await medic.sweepUntil('web-2 goes', () => terminated().includes('web-2'), 6);
    },
  );

  scenario(
    'a slot frees at once if a scale-in leaves the group lacking nothing',
    removal({ maxInFlight: 1 }, { groups: [{ name: 'web', size: 5 }] }),
    async ({ world, medic, group, terminated }) => {
      group.launchError = 'no capacity';
      for (const name of names('web', 2)) await world.taint(name);
      await medic.sweepFor(3);
      expect(terminated()).toEqual(['web-1']);
      group.desired = 4;
      await medic.sweepUntil('web-2 goes', () => terminated().includes('web-2'), 3);
    },
  );

  scenario(
    'a node that was to shrink its group, and is quarantined instead, is owed a replacement',
    removal({ shrink: true, maxInFlight: 1 }, { groups: [{ name: 'web', size: 5, managed: false }] }),
    async ({ world, medic, group }) => {
      group.joins = false;
      await world.addPod({
        name: 'slow',
        node: 'web-1',
        spec: { terminationGracePeriodSeconds: 180 },
        exitTakes: 3 * MINUTE,
      });
      await world.taint('web-1', mark('drain'));
      await medic.sweepFor(1);
      expect((await medic.ledger()).groups.web.slots).toHaveLength(1);
      await world.taint('web-1', mark('drain-quarantine'));
      await medic.sweepFor(25);
      expect((await medic.ledger()).groups.web.failures?.inARow).toBe(1);
    },
  );

  scenario(
    'a slot forgets a refused shrink once its node is quarantined instead',
    removal({ shrink: true }, { groups: [{ name: 'web', size: 5, managed: false }] }),
    async ({ world, medic }) => {
      world.wire.intercept(TERMINATE, () => Promise.reject(new AwsError('AccessDenied', 'not now', 403)));
      await world.taint('web-1');
      await expect(medic.reap()).rejects.toThrow(/not now/);
      await world.taint('web-1', mark('quarantine'));
      await medic.reap();
      const [{ shrinks, uncounted }] = (await medic.ledger()).groups.web.slots;
      expect([world.instanceOf('web-1').state, shrinks, uncounted]).toEqual([
        expect.stringMatching(/Standby/),
        undefined,
        undefined,
      ]);
    },
  );

  scenario(
    'a replacement that is not Ready still counts as lacking after its own removal is called off',
    { groups: [{ name: 'web', size: 6 }] },
    async ({ world, medic, group, terminated }) => {
      group.turnsReady = false;
      for (const name of names('web', 3)) await world.taint(name);
      for (let round = 0; round < 8; round++) {
        await medic.sweepFor(1);
        await world.advance(60 * MINUTE);
      }
      const refuse = () => Promise.reject(new AwsError('AccessDenied', 'not now', 403));
      world.wire.intercept(TERMINATE, refuse);
      await world.taint('web-7');
      await expect(medic.reap()).rejects.toThrow(/not now/);
      await world.untaint('web-7');
      await medic.sweepFor(2);
      expect([terminated(), await world.statusOf('web-3')]).toEqual([
        ['web-1', 'web-2'],
        expect.stringMatching(/still lacks 2 nodes/),
      ]);
    },
  );

  scenario(
    'retries do not empty a group that cannot launch',
    { groups: [{ name: 'web', size: 6 }] },
    async ({ world, medic, group, terminated }) => {
      group.launchError = 'no capacity';
      for (const name of await world.nodeNames()) await world.taint(name);
      for (let round = 0; round < 40; round++) {
        await medic.sweepFor(1);
        await world.advance(60 * MINUTE);
      }
      expect([terminated(), medic.metric('UnattendedPauses')]).toEqual([['web-1', 'web-2'], 1]);
      expect(await world.statusOf('web-3')).toMatch(/^ReplacementsFailing: .*still lacks 2 nodes/);
      group.launchError = undefined;
      await medic.sweepUntil('the rest go', () => terminated().length === 6, 40);
    },
  );
});
