import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { loseReply } from '../../sandbox/wire.js';
import { HOUR } from '../../shared/basics/time.js';
import { annotationsOf, mark, removal, traces } from '../support/marks.js';
import { REBOOT, rebooting, reboots, sick } from '../support/reboots.js';
import { scenario } from './scenario.js';

const NO_SCALE_DOWN = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

describe('reboot', () => {
  scenario('returns a GPU node, and replaces it after its limit for the day', rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    for (const count of [1, 2]) {
      await medic.deliver(sick(world));
      await medic.sweepFor(1);
      expect(await annotationsOf(world, 'web-1')).toHaveProperty([NO_SCALE_DOWN], 'true');
      await medic.sweepUntil('it is back', async () => (await traces(world, 'web-1')).length === 0, 8);
      expect((await world.node('web-1')).status.allocatable['nvidia.com/gpu']).toBe('1');
      await medic.sweepFor(2);
      expect([reboots(world), terminated()]).toEqual([count, []]);
    }
    await medic.deliver(sick(world));
    await medic.reap();
    expect([reboots(world), terminated()]).toEqual([2, ['web-1']]);
    expect(await world.statusOf('web-1')).toContain('maxPerDay');
  });

  scenario("waits for a job, holds its slot, and takes a person's mark off", rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.patchNode('web-1', { metadata: { annotations: { [NO_SCALE_DOWN]: 'true' } } });
    await world.taint('web-1', mark('reboot'));
    await medic.sweepFor(2);
    expect(reboots(world)).toBe(0);
    await world.finishPod('job');
    await medic.reap();
    await world.taint('web-2');
    await medic.sweepFor(3);
    expect([reboots(world), terminated()]).toEqual([1, []]);
    await medic.sweepFor(4);
    expect([await traces(world, 'web-1'), terminated()]).toEqual([[NO_SCALE_DOWN], ['web-2']]);
  });

  scenario(
    'that a node never comes back from counts against the pace, though its mark was taken off',
    rebooting({}, { size: 5, rebootTime: 3 * HOUR }),
    async ({ world, medic }) => {
      for (const name of ['web-1', 'web-2', 'web-3']) {
        await world.taint(name, mark('reboot'));
        await medic.sweepFor(2);
        if (name !== 'web-3') await world.untaint(name);
        await medic.sweepFor(25);
      }
      expect([reboots(world), await world.statusOf('web-3')]).toEqual([
        2,
        expect.stringMatching(/still lacks 2 nodes/),
      ]);
    },
  );

  scenario(
    "does not excuse another node's replacement that fails to join",
    rebooting({ maxInFlight: 2 }, { size: 5, rebootTime: 3 * HOUR, managed: false }),
    async ({ world, medic, group, terminated }) => {
      group.joins = false;
      await world.taint('web-1');
      await world.taint('web-2', mark('reboot'));
      await medic.sweepFor(1);
      await world.taint('web-3');
      await medic.sweepFor(18);
      expect([terminated(), (await medic.ledger()).groups.web.failures?.inARow]).toEqual([['web-1'], 1]);
    },
  );

  scenario('is asked again after a refusal, and never after a lost reply', rebooting(), async ({ world, medic }) => {
    world.wire.intercept(REBOOT, () => Promise.reject(new AwsError('RequestLimitExceeded', 'slow down', 503)));
    world.wire.intercept(REBOOT, loseReply);
    await world.taint('web-1', mark('reboot'));
    await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
    await medic.sweepFor(8);
    expect([reboots(world), await traces(world, 'web-1')]).toEqual([2, []]);
  });

  const health = {
    conditions: [
      { type: 'Ready', status: ['False', 'Unknown'], for: 0, mode: 'drain' },
      { type: 'Xid', status: 'True', for: '3m', remedy: 'reboot' },
    ],
  };
  const watched = { ...rebooting(), config: { ...rebooting().config, health } };
  scenario('is no report meanwhile, and is over only when the condition has cleared', watched, async (stage) => {
    const { world, medic, terminated } = stage;
    await world.setCondition('web-1', 'Xid', 'True');
    await medic.sweepUntil('it reboots', () => reboots(world) === 1, 5);
    await medic.sweepFor(10);
    expect(await world.statusOf('web-1')).toMatch(/^Rebooting: The node is back, but stays cordoned .*Xid=True/);
    await world.setCondition('web-1', 'Xid', 'False');
    await medic.sweepFor(1);
    expect([reboots(world), terminated(), await traces(world, 'web-1')]).toEqual([1, [], []]);
  });

  const timeouts = [
    ['a report', 'hold', ['web-1']],
    ['a person', 'hold', []],
    ['a person', 'escalate', ['web-1']],
  ];
  for (const [who, onTimeout, ended] of timeouts) {
    scenario(
      `that ${who} asked for and that times out, with onTimeout: ${onTimeout}`,
      rebooting({ onTimeout }, { rebootTime: 9 * HOUR }),
      async (stage) => {
        const { world, medic, terminated } = stage;
        await (who === 'a person' ? world.taint('web-1', mark('reboot')) : medic.deliver(sick(world)));
        await medic.sweepFor(19);
        expect(terminated()).toEqual([]);
        await medic.sweepFor(4);
        expect([reboots(world), terminated(), medic.metric('OverdueNodes')]).toEqual([1, ended, 1 - ended.length]);
      },
    );
  }

  scenario('is held unless it is enabled', {}, async ({ world, medic, disrupted, terminated }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1', mark('drain-reboot'));
    await medic.sweepFor(2);
    expect([disrupted(), terminated(), await world.statusOf('web-1')]).toEqual([
      [],
      [],
      expect.stringMatching(/^RemedyNotAllowed/),
    ]);
  });

  scenario('gives way to a report that asks for replace', rebooting(), async ({ world, medic, terminated }) => {
    await medic.deliver(sick(world), world.report('web-1', {}, 'Node Unhealthy', 'other.check'));
    await medic.reap();
    expect([reboots(world), terminated()]).toEqual([0, ['web-1']]);
  });

  scenario(
    'a rebooting machine keeps its slot though its mark is changed to wait',
    removal({ reboot: { enabled: true } }),
    async ({ world, medic, terminated }) => {
      await world.taint('web-1', mark('reboot'));
      await medic.reap();
      await world.addPod({ name: 'agent', node: 'web-1', toleratesAll: true });
      await world.untaint('web-1');
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.reap();
      expect(terminated()).toEqual([]);
      await medic.sweepUntil('the next node goes once it is back', () => terminated().includes('web-2'), 10);
    },
  );

  scenario('that AWS rejects for any cause is asked again, not replaced', rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    world.wire.intercept(REBOOT, () => Promise.reject(new AwsError('AuthFailure', 'not able to validate', 401)));
    await medic.deliver(world.report('web-1', { remedy: 'reboot' }));
    await expect(medic.reap()).rejects.toThrow('node web-1: not able to validate');
    await medic.sweepFor(2);
    expect([reboots(world), terminated()]).toEqual([2, []]);
  });

  scenario(
    'goes on when the default remedy changes',
    rebooting({ remedy: 'reboot' }),
    async ({ world, medic, terminated }) => {
      await world.taint('web-1');
      await medic.reap();
      await world.reconfigure({ removal: { reboot: { enabled: true }, remedy: 'replace' } });
      await medic.sweepFor(8);
      expect([reboots(world), terminated(), await traces(world, 'web-1')]).toEqual([1, [], []]);
    },
  );
});
