import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { first, loseRequest } from '../../sandbox/wire.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { historyStore } from '../../shared/state/history.js';
import { TERMINATE } from '../support/faults.js';
import { mark, removal, traces } from '../support/marks.js';
import { addJobs, cordoned, reasonOf, roll, rollTimes, web } from '../support/rolls.js';
import { scenario } from './scenario.js';

const PROTECTED = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
const rebooting = { reboot: { enabled: true } };
const goes = ({ medic, terminated }, name, minutes = 30) =>
  medic.sweepUntil(`${name} is replaced`, () => terminated().includes(name), minutes);

describe("a roll's first node", () => {
  for (const also of ['', ', and so does reopening it'])
    scenario(
      `is reopened before the next is cordoned, if its calls keep failing${also}`,
      web({ soak: '0' }),
      async (stage) => {
        const { world, medic, terminated } = stage;
        const { id } = world.instanceOf('web-1');
        const refuse = () => Promise.reject(new AwsError('AccessDenied', 'not this one', 403));
        world.wire.intercept(({ action, input }) => action === TERMINATE && input.InstanceId === id, refuse, Infinity);
        const reopens = ({ action, name, input }) =>
          action === 'patch nodes' && name === 'web-1' && input.spec?.unschedulable === null;
        if (also) world.wire.intercept(reopens, loseRequest, 3);
        let closedThen;
        world.wire.intercept(
          ({ action, name, input }) => action === 'patch nodes' && name === 'web-2' && input.spec?.unschedulable,
          first(async () => (closedThen = await cordoned(world))),
        );
        await roll(stage, 'wait', ['web-1', 'web-2']);
        for (let minute = 0; minute < 6; minute++) await medic.sweepFor(1).catch(() => world.advance(MINUTE));
        expect([terminated(), closedThen]).toEqual([['web-2'], []]);
      },
    );

  scenario('holds up the next while the write that reopens it is refused', web({ soak: '0' }), async (stage) => {
    const { world, medic } = stage;
    await addJobs(world, 'web-1', 'web-2');
    await roll(stage, 'wait', ['web-1', 'web-2']);
    await medic.sweepFor(1);
    await roll(stage, null, ['web-1']);
    const refuse = async () => failure(401, 'Unauthorized');
    world.wire.intercept(({ action, name }) => action === 'patch nodes' && name === 'web-1', refuse);
    await expect(medic.reap()).rejects.toThrow(/401/);
    expect(await cordoned(world)).toEqual(['web-1']);
    await medic.reap();
    expect(await cordoned(world)).toEqual(['web-2']);
  });

  scenario(
    'keeps its slot while the write that cordons it is slow',
    { ...web({ soak: '0' }), timed: true },
    async (stage) => {
      const { world, medic } = stage;
      await addJobs(world, 'web-1', 'web-2');
      await roll(stage, 'wait', ['web-1', 'web-2']);
      const stall = () => {
        world.wire.intercept('list pods', async () => failure(401, 'Unauthorized'));
        return world.clock.sleep(7 * SECOND);
      };
      world.wire.intercept(({ action, input }) => action === 'patch nodes' && input.spec?.unschedulable, first(stall));
      await expect(medic.reap()).rejects.toThrow(/401/);
      expect(await cordoned(world)).toEqual(['web-1']);
    },
  );

  scenario('that can no longer be written does not stop the roll', web({ soak: '0' }), async (stage) => {
    const { world, medic, terminated } = stage;
    await addJobs(world, 'web-1');
    await roll(stage, 'wait', ['web-1', 'web-2']);
    await medic.sweepFor(1);
    await roll(stage, null, ['web-1']);
    world.wire.intercept(({ action, name }) => action === 'patch nodes' && name === 'web-1', loseRequest, Infinity);
    for (let minute = 0; minute < 6; minute++) await medic.sweepFor(1).catch(() => world.advance(MINUTE));
    expect(terminated()).toEqual(['web-2']);
  });

  scenario('starts at once with watch', web({ watch: true }), async (stage) => {
    const { world, medic } = stage;
    await roll(stage, 'wait', ['web-1']);
    const { annotations } = (await world.node('web-1')).metadata;
    await roll(stage, null);
    let cordonedSoon;
    world.after(20 * SECOND, () => world.patchNode('web-1', { metadata: { annotations } }));
    world.after(23 * SECOND, async () => (cordonedSoon = await cordoned(world)));
    await medic.reap();
    expect(cordonedSoon).toEqual(['web-1']);
  });

  for (const mode of ['rotate', 'wait', 'surge', 'drain'])
    scenario(`goes alone, and the rest after the soak, in ${mode}`, web({ maxInFlight: 3 }), async (stage) => {
      const { world, medic, terminated } = stage;
      await roll(stage, mode);
      await medic.sweepFor(14);
      expect([terminated(), await world.statusOf('web-2')]).toEqual([
        ['web-1'],
        expect.stringMatching(/^Soaking: .*web-7 is soaking until/),
      ]);
      expect([await world.taintOn('web-2'), await cordoned(world)]).toMatchObject([{ effect: 'PreferNoSchedule' }, []]);
      await medic.sweepUntil('all are replaced', () => terminated().length === 6, 20);
    });

  scenario('is not followed while its replacement is reported', web({ maxInFlight: 3 }), async (stage) => {
    const { world, medic, terminated } = stage;
    await roll(stage);
    await medic.sweepFor(8);
    await addJobs(world, 'web-7');
    await medic.deliver(world.report('web-7'));
    await medic.sweepFor(25);
    expect([terminated(), await world.statusOf('web-2')]).toEqual([
      ['web-1'],
      expect.stringMatching(/^Soaking: .*web-7 has yet to be/),
    ]);
  });

  for (const fault of ['joins', 'turnsReady'])
    scenario(
      `is not followed, nor emptied, while ${fault} is false for new nodes`,
      web({ maxInFlight: 3 }),
      async (stage) => {
        stage.group[fault] = false;
        await roll(stage);
        await stage.medic.sweepFor(50);
        expect([stage.terminated(), stage.world.wire.callsTo('autoscaling:EnterStandby').length]).toEqual([[], 1]);
      },
    );

  scenario(
    'is not followed while the service that it ran cannot start',
    web({ maxInFlight: 3, moveServices: true, soak: '5m' }, 4),
    async (stage) => {
      const { world, medic, group } = stage;
      await world.addDeployment({ name: 'shop', replicas: 4 });
      world.breakPods({ failsWith: 'CrashLoopBackOff', image: 'ami-bad' });
      world.autoScaling.newTemplateVersion(group, { image: 'ami-bad' });
      await roll(stage);
      await medic.sweepFor(70);
      expect([world.wire.callsTo('autoscaling:EnterStandby').length, (await world.readyPodsOf('shop')).length]).toEqual(
        [1, 3],
      );
    },
  );

  scenario('needs no stored state to be followed only after the soak', web({ maxInFlight: 3 }), async (stage) => {
    await addJobs(stage.world, 'web-1');
    await roll(stage);
    for (const minutes of [1, 6, 6]) {
      await stage.medic.sweepFor(minutes);
      await stage.world.deleteLedger();
    }
    await stage.medic.sweepFor(1);
    expect(await cordoned(stage.world)).toEqual(['web-1']);
  });
});

describe('a planned removal', () => {
  const settings = {
    wait: web({ maxInFlight: 2, soak: '0' }, 4),
    rotate: web({ maxInFlight: 2, soak: '0' }, 4),
    'wait with shrink': web({ maxInFlight: 2, shrink: true }, 4, { suspended: ['AZRebalance'] }),
    'rotate on Karpenter': removal(
      { maxInFlight: 2, soak: '0', karpenter: true },
      { groups: [], nodePools: [{ name: 'web', size: 4 }] },
    ),
  };
  for (const [title, setting] of Object.entries(settings))
    scenario(`is cordoned only at its turn, and keeps its slot while jobs run, in ${title}`, setting, async (stage) => {
      const { world, medic, terminated, disrupted } = stage;
      await addJobs(world, 'web-1', 'web-2');
      await roll(stage, title.split(' ')[0], ['web-1', 'web-2', 'web-3', 'web-4']);
      await medic.sweepFor(20);
      expect([await cordoned(world), terminated(), await reasonOf(world, 'web-3')]).toEqual([
        ['web-1', 'web-2'],
        [],
        'MaxInFlight',
      ]);
      await world.finishPod('on-web-1');
      await goes(stage, 'web-4');
      expect(disrupted()).toEqual([]);
    });

  for (const mode of ['wait', 'rotate'])
    scenario(
      `counts its deadline from its turn, in ${mode}`,
      web({ soak: '0', waitTimeout: '20m', onTimeout: 'escalate' }, 2),
      async (stage) => {
        const { world, medic, disrupted } = stage;
        await addJobs(world, 'web-1', 'web-2');
        await roll(stage, mode);
        await medic.sweepUntil(
          'the second node has its turn',
          async () => (await cordoned(world)).includes('web-2'),
          40,
        );
        await medic.sweepFor(18);
        expect(disrupted()).toEqual(['on-web-1']);
        await goes(stage, 'web-2', 10);
      },
    );

  scenario('takes the oldest node first, and nodes with protected pods last', web({ soak: '0' }, 1), async (stage) => {
    const { world, medic, group, terminated } = stage;
    for (const name of ['z-second', 'a-third']) {
      Object.assign(group, { nextNodeName: name, desired: group.desired + 1 });
      await world.advance(HOUR);
    }
    group.nextNodeName = undefined;
    await world.addPod({ name: 'kept', node: 'web-1', annotations: PROTECTED });
    await roll(stage, 'drain');
    await medic.sweepFor(20);
    expect([terminated(), await reasonOf(world, 'web-1')]).toEqual([['z-second', 'a-third'], 'PodProtected']);
  });

  scenario(
    'keeps to windows, and stays open until one opens',
    web({ freezes: [{ from: '2020-01-01', to: '2099-01-01' }] }),
    async (stage) => {
      await roll(stage);
      await stage.medic.sweepFor(3);
      expect([await reasonOf(stage.world, 'web-1'), await cordoned(stage.world)]).toEqual(['OutsideWindow', []]);
    },
  );

  scenario('replaces a node that a report wants rebooted', web(rebooting), async (stage) => {
    await roll(stage);
    await stage.medic.deliver(stage.world.report('web-4', { remedy: 'reboot' }));
    await goes(stage, 'web-4', 10);
    expect(stage.world.wire.callsTo('ec2:RebootInstances')).toEqual([]);
  });

  for (const cause of ['a report', 'a person'])
    scenario(`still replaces a node that ${cause} has had rebooted`, web(rebooting, 3), async (stage) => {
      const { world, medic } = stage;
      if (cause === 'a person') await world.taint('web-2', mark('reboot'));
      else await medic.deliver(world.report('web-2', { remedy: 'reboot' }));
      await medic.sweepUntil('it reboots', () => world.wire.callsTo('ec2:RebootInstances').length > 0);
      await roll(stage, 'rotate', ['web-2']);
      await goes(stage, 'web-2');
    });

  scenario(
    'replaces the node, though the configured remedy is another',
    web({ remedy: 'quarantine' }, 2),
    async (stage) => {
      await roll(stage, 'wait', ['web-1']);
      await goes(stage, 'web-1', 3);
    },
  );

  scenario(
    'of nodes that joined 6 minutes ago is no failed replacement',
    web({ maxInFlight: 3, soak: '2m' }, 3),
    async (stage) => {
      const { world, medic, group, terminated } = stage;
      for (const name of await world.nodeNames()) await world.taint(name);
      await medic.sweepUntil('the replacements join', async () => (await world.readyNodes()).includes('web-6'));
      await medic.sweepFor(6);
      await roll(stage);
      await medic.sweepUntil('they are rolled', async () => {
        expect((await medic.ledger()).groups[group.id]?.failures).toBeUndefined();
        return terminated().length === 6;
      });
    },
  );

  scenario('of replacements that are still booting waits for a slot', web({ maxInFlight: 1 }, 3), async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.turnsReady = false;
    await world.taint('web-1');
    await medic.sweepUntil('the replacement registers', () => world.node('web-4'));
    await roll(stage, 'wait', ['web-4']);
    await medic.sweepFor(2);
    expect([terminated(), await cordoned(world)]).toEqual([['web-1'], []]);
  });

  scenario('is cancelled by taking its taint off', web({}, 3), async (stage) => {
    const { world, medic } = stage;
    await addJobs(world, 'web-1');
    await roll(stage);
    await medic.sweepFor(1);
    await world.untaint('web-3');
    await medic.sweepFor(2);
    expect([await traces(world, 'web-3'), Object.keys(await rollTimes(world))]).toEqual([[], ['web-1', 'web-2']]);
  });
});

describe('a repair during a roll', () => {
  async function queue(stage, mode = 'wait') {
    await addJobs(stage.world, 'web-1', 'web-5', 'web-6');
    await roll(stage, mode);
    await stage.medic.sweepFor(2);
  }

  scenario(
    'cordons a queued node at once, so that no job lands on it, and puts it first',
    web({ maxInFlight: 1, soak: '0' }, 10),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await queue(stage);
      await medic.deliver(world.report('web-6', { reason: 'GpuFault' }));
      await medic.sweepFor(1);
      expect([await cordoned(world), (await world.taintOn('web-6')).effect]).toEqual([
        ['web-1', 'web-6'],
        'NoSchedule',
      ]);
      for (const node of ['web-1', 'web-6']) await world.finishPod(`on-${node}`);
      await goes(stage, 'web-2');
      expect(terminated().slice(0, 3)).toEqual(expect.arrayContaining(['web-1', 'web-6']));
      expect(terminated().indexOf('web-6')).toBeLessThan(terminated().indexOf('web-2'));
    },
  );

  scenario(
    'that is withdrawn reopens the node, which rejoins the queue',
    web({ maxInFlight: 3 }, 10),
    async (stage) => {
      const { world, medic } = stage;
      await queue(stage);
      await medic.deliver(world.report('web-6'));
      await medic.sweepFor(1);
      await medic.deliver(world.report('web-6', {}, 'Node Healthy'));
      await medic.sweepFor(2);
      expect([await cordoned(world), await reasonOf(world, 'web-6'), (await world.taintOn('web-6')).effect]).toEqual([
        ['web-1'],
        'Soaking',
        'PreferNoSchedule',
      ]);
    },
  );

  scenario(
    'that is withdrawn in Standby keeps its slot, and waits for no other node',
    web({ maxInFlight: 1 }, 10, { bootTime: 12 * MINUTE }),
    async (stage) => {
      const { world, medic } = stage;
      await queue(stage, 'rotate');
      await medic.deliver(world.report('web-6', { mode: 'rotate' }));
      await medic.sweepUntil('web-6 is in Standby', () => world.instanceOf('web-6').state.includes('Standby'), 1);
      const before = world.wire.callsTo('patch nodes').length;
      await medic.deliver(world.report('web-6', {}, 'Node Healthy'));
      await medic.sweepFor(1);
      const reasons = world.wire
        .callsTo('patch nodes')
        .slice(before)
        .filter(({ name }) => name === 'web-6')
        .map(({ input }) => input.metadata.annotations?.['node-medic/status']?.split(':')[0]);
      expect(reasons).not.toContain('MaxInFlight');
      expect(await reasonOf(world, 'web-6')).toBe('AwaitingReplacement');
    },
  );

  for (const [awaited, mode, group] of [
    ['a job', 'wait', {}],
    ['a replacement', 'rotate', { bootTime: 12 * MINUTE }],
  ] as const)
    scenario(
      `overtakes a node that waits for ${awaited}, one at a time`,
      web({ maxInFlight: 1 }, 10, group),
      async (stage) => {
        const { world, medic, terminated } = stage;
        await queue(stage, mode);
        await medic.deliver(world.report('web-5', { mode: 'drain' }), world.report('web-6', { mode: 'drain' }));
        await medic.sweepFor(1);
        expect([terminated(), await reasonOf(world, 'web-6')]).toEqual([['web-5'], 'MaxInFlight']);
        await goes(stage, 'web-6');
        expect(terminated()).toEqual(['web-5', 'web-6']);
      },
    );

  scenario('is held by the cap as if the roll were not there', web({}, 10), async (stage) => {
    const { world, medic } = stage;
    await queue(stage);
    await addJobs(world, 'web-7');
    await medic.deliver(...['web-5', 'web-6', 'web-7'].map((name) => world.report(name)));
    await medic.sweepFor(2);
    expect([await cordoned(world), medic.metric('OutageHeldNodes')]).toEqual([['web-1', 'web-5', 'web-6'], 0]);
    expect(await world.taintOn('web-7')).toMatchObject({ effect: 'PreferNoSchedule' });
  });

  scenario('is held by the outage guard, which stops the roll too', web({ soak: '0' }), async (stage) => {
    const { world, medic, terminated } = stage;
    await queue(stage);
    await medic.deliver(...['web-3', 'web-4', 'web-5', 'web-6'].map((name) => world.report(name)));
    await world.finishPod('on-web-1');
    await medic.sweepFor(10);
    expect([await cordoned(world), await reasonOf(world, 'web-3')]).toEqual([[], 'Outage']);
    expect(terminated().filter((name) => name > 'web-2')).toEqual([]);
  });

  scenario('that is withdrawn gives its extra slot back', web({ maxInFlight: 1, soak: '0' }, 10), async (stage) => {
    const { world, medic, group } = stage;
    await queue(stage);
    await world.addApp({
      name: 'db',
      replicas: 1,
      minAvailable: 1,
      spec: { nodeSelector: { 'kubernetes.io/hostname': 'web-6' } },
    });
    await world.finishPod('on-web-6');
    const slots = async () => (await medic.ledger()).groups[group.id].slots.length;
    await medic.deliver(world.report('web-6', { mode: 'drain' }));
    await medic.sweepFor(2);
    expect(await slots()).toBe(2);
    await medic.deliver(world.report('web-6', {}, 'Node Healthy'));
    await medic.sweepFor(2);
    expect([await slots(), await cordoned(world)]).toEqual([1, ['web-1']]);
  });

  scenario(
    'that trips the outage guard keeps even unreported nodes from starting',
    web({ soak: '0' }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await medic.deliver(...['web-3', 'web-4', 'web-5', 'web-6'].map((name) => world.report(name)));
      await medic.sweepFor(1);
      await roll(stage, 'wait');
      await medic.sweepFor(5);
      expect([terminated(), await cordoned(world), await reasonOf(world, 'web-1')]).toEqual([[], [], 'Outage']);
    },
  );

  scenario('stands when the roll is cancelled', web(), async (stage) => {
    const { world, medic } = stage;
    await queue(stage);
    await medic.deliver(world.report('web-5'));
    await medic.sweepFor(1);
    await roll(stage, null);
    await medic.sweepFor(1);
    expect([await traces(world, 'web-1'), await traces(world, 'web-3'), await cordoned(world)]).toEqual([
      [],
      [],
      ['web-5'],
    ]);
    await world.finishPod('on-web-5');
    await goes(stage, 'web-5', 3);
    const { entries } = await historyStore(medic.runtime('admin').kube).read();
    expect(entries.at(-1).causes.map(({ source }) => source)).toEqual(['acme.check']);
  });

  scenario(
    "closes a node under a person's PreferNoSchedule mark, whose mode still wins",
    web({ maxInFlight: 1 }, 10),
    async (stage) => {
      const { world, medic, disrupted } = stage;
      await addJobs(world, 'web-1', 'web-2', 'web-3');
      for (const name of ['web-1', 'web-2', 'web-3']) await world.taint(name, mark('rotate', 'PreferNoSchedule'));
      await medic.sweepFor(2);
      await medic.deliver(world.report('web-3', { mode: 'drain' }));
      await medic.sweepFor(2);
      expect(await cordoned(world)).toEqual(['web-1', 'web-3']);
      await medic.deliver(world.report('web-3', {}, 'Node Healthy'));
      await medic.sweepFor(2);
      expect([await cordoned(world), disrupted()]).toEqual([['web-1'], []]);
    },
  );
});
