import { describe, expect } from 'vitest';
import { isReady } from '../../sandbox/cluster/matching.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { annotationsOf, mark, removal } from '../support/marks.js';
import { rebooting, reboots } from '../support/reboots.js';
import { scenario } from './scenario.js';

const NO_SCALE_DOWN = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

describe("a mark's value", () => {
  scenario('false is held with a warning', {}, async ({ world, medic, terminated }) => {
    await world.taint('web-1', mark('false'));
    await medic.sweepFor(2);
    expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^MarkedFalse/)]);
  });

  scenario('of two parts counts only if both are known', rebooting(), async ({ world, medic, disrupted }) => {
    for (const node of ['web-1', 'web-2']) await world.addPod({ name: `on-${node}`, node });
    await world.taint('web-1', mark('drain-rebot'));
    await world.taint('web-2', mark('Drain-Reboot'));
    await medic.reap();
    expect([disrupted(), reboots(world)]).toEqual([['on-web-2'], 1]);
  });
});

describe('rotate', () => {
  const ci = removal({ maxInFlight: 2 }, { groups: [{ name: 'ci', size: 10 }] });
  scenario('rolls a CI group with no job lost and no dip in capacity', ci, async (stage) => {
    const { world, medic, group, terminated, disrupted, endedByOthers } = stage;
    for (const [index, node] of (await world.nodeNames()).entries()) {
      await world.addPod({ name: `job-${node}`, node, runsFor: (10 + 2 * index) * MINUTE });
      await world.taint(node, mark('rotate', 'PreferNoSchedule'));
    }
    const seen = { fewestOpen: 10, mostInStandby: 0, finished: new Set() };
    world.onTick = async () => {
      const open = (await world.cluster.list('nodes')).filter((node) => isReady(node) && !node.spec.unschedulable);
      seen.fewestOpen = Math.min(seen.fewestOpen, open.length);
      seen.mostInStandby = Math.max(
        seen.mostInStandby,
        group.instances.filter(({ state }) => state.endsWith('Standby')).length,
      );
      for (const { metadata, status } of await world.cluster.list('pods'))
        if (status.phase === 'Succeeded') seen.finished.add(metadata.name);
    };
    await medic.sweepUntil('all are replaced', () => terminated().length === 10, 45);
    expect([disrupted(), endedByOthers(), group.desired]).toEqual([[], [], 10]);
    expect({ ...seen, finished: seen.finished.size }).toEqual({ fewestOpen: 10, mostInStandby: 2, finished: 10 });
  });

  scenario(
    'counts waitTimeout from its replacement',
    removal({ waitTimeout: '5m' }),
    async ({ world, medic, group }) => {
      group.bootTime = 8 * MINUTE;
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1', mark('rotate'));
      await medic.sweepFor(12);
      expect(await world.statusOf('web-1')).toMatch(/^PodsRunning/);
      await medic.sweepFor(3);
      expect(await world.statusOf('web-1')).toMatch(/^WaitTimeout/);
    },
  );

  scenario('lets other removals pass while it waits, one at a time', {}, async ({ world, medic, terminated }) => {
    for (const node of await world.nodeNames()) await world.addPod({ name: `on-${node}`, node });
    await world.taint('web-1', mark('rotate'));
    await medic.sweepFor(3);
    for (const name of ['web-2', 'web-3']) await world.taint(name, mark('drain'));
    await medic.reap();
    expect(terminated()).toEqual(['web-2']);
    await medic.sweepFor(4);
    expect(terminated()).toEqual(['web-2', 'web-3']);
  });

  scenario('is wait with shrink', removal({ shrink: true }), async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1', mark('rotate'));
    await medic.sweepFor(2);
    expect([world.instanceOf('web-1').state, await world.statusOf('web-1')]).toEqual([
      'InService',
      expect.stringMatching(/^PodsRunning/),
    ]);
  });
});

describe('quarantine', () => {
  const anHour = removal({ quarantine: { for: '1h', max: 1 } }, { groups: [{ name: 'web', size: 5, zones: ['a'] }] });
  const isKept = async (world) =>
    world.instanceOf('web-1').state === 'Standby' && (await world.node('web-1')).spec.unschedulable;

  scenario(
    'keeps a node for its time while its replacement serves, whatever its checker says',
    anHour,
    async (stage) => {
      const { world, medic, group, terminated } = stage;
      await medic.deliver(world.report('web-1', { remedy: 'quarantine' }));
      await medic.sweepFor(3);
      await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
      await world.taint('web-2');
      await medic.sweepFor(3);
      expect([await isKept(world), terminated(), group.desired]).toEqual([true, ['web-2'], 5]);
      expect(await annotationsOf(world, 'web-1')).toHaveProperty([NO_SCALE_DOWN], 'true');
      await world.advance(52 * MINUTE);
      await medic.reap();
      expect(await world.statusOf('web-1')).toMatch(/^Quarantined/);
      await medic.sweepFor(4);
      expect([terminated(), group.launched]).toEqual([['web-2', 'web-1'], 7]);
    },
  );

  const endings = {
    'protect keeps it longer': [
      (world) =>
        world
          .patchNode('web-1', { metadata: { annotations: { 'node-medic/protect': 'true' } } })
          .then(() => world.advance(2 * HOUR)),
      'Standby',
    ],
    'marking it replace ends it': [(world) => world.taint('web-1', mark('replace')), undefined],
    'taking the mark off returns it': [(world) => world.untaint('web-1'), 'InService'],
  };
  for (const [what, [act, state]] of Object.entries<any>(endings)) {
    scenario(what, anHour, async ({ world, medic }) => {
      await world.taint('web-1', mark('quarantine'));
      await medic.sweepFor(3);
      await act(world);
      await medic.sweepFor(3);
      expect(world.instanceOf('web-1')?.state).toBe(state);
    });
  }

  scenario(
    'past its limit is held, unless only reports ask and one of them asks for replace',
    anHour,
    async ({ world, medic, terminated }) => {
      await medic.deliver(
        ...['web-1', 'web-2'].map((name) =>
          world.report(name, { remedy: 'quarantine' }, 'Node Unhealthy', 'acme.audit'),
        ),
      );
      await medic.sweepFor(4);
      expect([terminated(), await world.statusOf('web-2')]).toEqual([
        [],
        expect.stringMatching(/^RemedyNotAllowed: .*quarantine.max/),
      ]);
      await medic.deliver(world.report('web-1'), world.report('web-2'));
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-2']);
    },
  );

  scenario(
    'counts towards neither the cap on taints nor an outage',
    removal({ quarantine: { max: 3 } }),
    async (stage) => {
      const { world, medic } = stage;
      for (const name of ['web-1', 'web-2', 'web-3']) {
        await medic.deliver(world.report(name, { remedy: 'quarantine' }));
        await medic.sweepFor(3);
      }
      expect(await world.statusOf('web-3')).toMatch(/^Quarantined/);
    },
  );

  scenario('outlasts uninstall, which says so', anHour, async ({ world, medic, command }) => {
    await world.taint('web-1', mark('quarantine'));
    await medic.sweepFor(3);
    expect((await command('uninstall -o json')).json.changes).toContainEqual(
      expect.stringMatching(/web-1: .*cordoned.*quarantine/),
    );
    expect(await isKept(world)).toBe(true);
  });

  scenario(
    'a node that is replaced for lack of a place in quarantine does not take that of a stuck drain',
    removal({ quarantine: { max: 1 } }),
    async ({ world, medic, terminated }) => {
      const spec = { nodeSelector: { 'kubernetes.io/hostname': 'web-1' } };
      await world.addApp({ name: 'db', replicas: 1, minAvailable: 1, spec });
      const report = world.report('web-2', { remedy: 'replace' });
      await world.advance(5 * SECOND);
      await world.taint('web-1', mark('drain-quarantine'));
      await medic.deliver(
        world.report('web-2', { mode: 'drain', remedy: 'quarantine' }, 'Node Unhealthy', 'acme.audit'),
      );
      await medic.reap();
      await medic.deliver(report);
      await medic.reap();
      expect([terminated(), await world.statusOf('web-1')]).toEqual([
        ['web-2'],
        expect.stringMatching(/^EvictionRefused/),
      ]);
    },
  );

  scenario(
    'a protected node takes no place in quarantine from another',
    removal({ quarantine: { max: 1 } }),
    async (stage) => {
      const { world, medic } = stage;
      await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
      await world.taint('web-1', mark('quarantine'));
      await medic.sweepFor(1);
      await world.taint('web-2', mark('quarantine'));
      await medic.sweepFor(2);
      expect(await world.statusOf('web-2')).toMatch(/^Quarantined/);
    },
  );

  scenario('goes on when the Node is deleted and its kubelet registers again', {}, async (stage) => {
    const { world, medic, group, terminated } = stage;
    await world.taint('web-1', mark('quarantine'));
    await medic.sweepFor(5);
    const { metadata, spec, status } = await world.node('web-1');
    await world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
    await medic.sweepFor(1);
    await world.create('nodes', {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: 'web-1', labels: metadata.labels },
      spec: { providerID: spec.providerID },
      status,
    });
    await medic.sweepFor(10);
    expect([world.instanceOf('web-1').state, group.desired, (await world.node('web-1')).spec.unschedulable]).toEqual([
      'Standby',
      3,
      true,
    ]);
    expect(await world.statusOf('web-1')).toMatch(/^Quarantined/);
    await world.advance(24 * HOUR - 10 * MINUTE);
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['web-1']);
  });

  scenario(
    'goes on when the default remedy changes, and ends when the mark does',
    removal({ remedy: 'quarantine' }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await world.taint('web-1');
      await medic.sweepFor(4);
      await world.reconfigure({ removal: { remedy: 'replace' } });
      await medic.sweepFor(4);
      expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^Quarantined/)]);
      await world.taint('web-1', mark('replace'));
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario(
    "a person's never gives way to a report",
    removal({ quarantine: { max: 1 } }, { groups: [{ name: 'web', size: 6 }] }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await world.taint('web-1', mark('quarantine'));
      await medic.sweepFor(4);
      await world.taint('web-2', mark('drain-quarantine'));
      await medic.deliver(world.report('web-2', { remedy: 'replace' }));
      await medic.sweepFor(4);
      expect([terminated(), await world.statusOf('web-2')]).toEqual([[], expect.stringMatching(/^RemedyNotAllowed/)]);
    },
  );
});

describe('release 0.1 holds a node whose record has a version above 1', () => {
  for (const [value, version] of Object.entries({ wait: 1, surge: 1, rotate: 2, reboot: 2, quarantine: 2 })) {
    scenario(`so a node marked ${value} has version ${version} at every step`, rebooting(), async (stage) => {
      const { world, medic } = stage;
      const seen = new Set();
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1', mark(value));
      world.after(3 * MINUTE, () => world.call('DELETE', pathOf('pods', 'default', 'job')));
      for (let minute = 0; minute < 8; minute++) {
        await medic.sweepFor(1);
        const record = (await world.node('web-1'))?.metadata.annotations?.['node-medic/removal'];
        if (record) seen.add(JSON.parse(record).version);
      }
      expect([...seen]).toEqual([version]);
    });
  }
});
