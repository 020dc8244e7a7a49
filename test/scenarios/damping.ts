import { describe, expect } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const damped = { config: { health: { checkers: [{ source: 'acme.*', for: '2m' }] } } };
const unhealthy = (world, source?) => world.report('web-1', { mode: 'drain' }, 'Node Unhealthy', source);
const healthy = (world) => world.report('web-1', {}, 'Node Healthy');

describe('damping', () => {
  scenario('a false report of 3 seconds does nothing', damped, async ({ world, medic, disrupted, kubeCommand }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await medic.deliver(unhealthy(world));
    await medic.reap();
    const { stdout } = await kubeCommand('status');
    expect(stdout).toContain('Not counted yet: MountFailing from acme.check is damped');
    expect(stdout.replace(/\s+/g, ' ')).toMatch(/on web-1\. Nothing is done unless it still stands at \d{4}-/);
    await world.advance(3 * SECOND);
    await medic.deliver(healthy(world));
    await medic.sweepFor(4);
    expect([disrupted(), await world.eventsOn('web-1')]).toEqual([[], []]);
  });

  scenario('a report that is repeated counts from its first time', damped, async ({ world, medic, terminated }) => {
    for (const expected of [[], [], ['web-1']]) {
      await medic.deliver(unhealthy(world));
      await medic.sweepFor(1);
      expect(terminated()).toEqual(expected);
    }
  });

  scenario('a withdrawal restarts the time, even if it comes late', damped, async ({ world, medic, terminated }) => {
    await medic.deliver(unhealthy(world));
    await world.advance(MINUTE);
    const late = healthy(world);
    await world.advance(MINUTE);
    await medic.deliver(unhealthy(world), late);
    await medic.sweepFor(2);
    expect(terminated()).toEqual([]);
    await medic.sweepFor(1);
    expect(terminated()).toEqual(['web-1']);
  });

  scenario(
    'a pattern that fits every source does not delay a Spot warning',
    { config: { health: { checkers: [{ source: '*', for: '1h' }] } } },
    async ({ world, medic, disrupted }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await medic.deliver(world.spotWarning('web-1'));
      await medic.reap();
      expect(disrupted()).toEqual(['job']);
    },
  );

  scenario(
    "a flap does not reset a mark's age, and an hour of health does",
    { config: { removal: { waitTimeout: '10m' } } },
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      const flap = async () => {
        await medic.deliver(world.report('web-1'));
        await medic.sweepFor(2);
        const status = await world.statusOf('web-1');
        await medic.deliver(healthy(world));
        await medic.sweepFor(2);
        return status.split(':')[0];
      };
      const reasons = [await flap(), await flap(), await flap(), await flap()];
      expect(reasons).toEqual(['PodsRunning', 'PodsRunning', 'PodsRunning', 'WaitTimeout']);
      await world.advance(HOUR);
      expect(await flap()).toBe('PodsRunning');
    },
  );
});

describe('mute', () => {
  scenario(
    'silences one source, cancels what rests on it, and ends by itself',
    {},
    async ({ world, medic, kubeCommand }) => {
      for (const node of ['web-1', 'web-2']) await world.addPod({ name: `job-${node}`, node });
      await medic.deliver(world.report('web-1'), world.report('web-2', {}, 'Node Unhealthy', 'other.check'));
      await medic.sweepFor(1);
      const tainted = async () => [Boolean(await world.taintOn('web-1')), Boolean(await world.taintOn('web-2'))];
      expect((await kubeCommand('mute acme.* --for 2h --reason broken')).stdout).toMatch(/Its reports on 1 node/);
      await medic.sweepFor(1);
      expect(await tainted()).toEqual([false, true]);
      expect((await kubeCommand('status -o json')).json).toMatchObject({
        mutes: [{ source: 'acme.*', reason: 'broken' }],
        uncounted: [{ node: 'web-1', state: 'muted' }],
      });
      await world.advance(2 * HOUR);
      await medic.sweepFor(1);
      expect(await tainted()).toEqual([true, true]);
    },
  );

  scenario(
    'is ended by unmute, and names the real sources if it fits none',
    {},
    async ({ world, medic, kubeCommand, terminated }) => {
      await medic.deliver(world.report('web-1'));
      expect((await kubeCommand('mute acme.chek --for 1h')).stdout).toMatch(/No node has a report.*\sacme.check/s);
      await kubeCommand('mute acme.check --for 1h');
      await medic.sweepFor(1);
      expect(terminated()).toEqual([]);
      expect((await kubeCommand('unmute acme.check -o json')).json).toMatchObject({
        unmuted: true,
        mutes: [{ source: 'acme.chek' }],
      });
      await medic.sweepFor(1);
      expect(terminated()).toEqual(['web-1']);
    },
  );

  scenario('never hides a Spot warning', {}, async ({ world, medic, kubeCommand, disrupted }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    expect(await kubeCommand('mute aws.ec2/spot --for 1h')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot be muted'),
    });
    expect((await kubeCommand('mute * --for 1h')).stdout).toContain('Spot warnings and scale-in are never muted');
    await medic.deliver(world.spotWarning('web-1'));
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });

  scenario(
    'that cannot be read stops the sweeps, and repair pauses',
    {},
    async ({ world, medic, kubeCommand, terminated }) => {
      await medic.deliver(world.report('web-1'));
      await kubeCommand('mute acme.check --for 1h');
      await world.patch('/api/v1/namespaces/node-medic/configmaps/controls', { data: { 'ledger.json': '{' } });
      await expect(medic.reap()).rejects.toThrow(/controls is damaged.*node-medic repair/);
      expect((await kubeCommand('status')).stdout).toContain('node-medic repair');
      await kubeCommand('repair');
      await medic.sweepFor(1);
      expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^Paused/)]);
    },
  );
});

describe('pause --for', () => {
  scenario(
    'ends by itself, even if the first release rewrites the ledger',
    {},
    async ({ world, medic, kubeCommand, terminated }) => {
      await kubeCommand('pause --for 2h');
      // These are all the fields of a pause that the first release keeps.
      expect(Object.keys((await medic.ledger()).pauses[0]).sort()).toEqual(['at']);
      await world.taint('web-1');
      await world.advance(2 * HOUR - 2 * MINUTE);
      await medic.sweepFor(1);
      expect([terminated(), await world.statusOf('web-1')]).toEqual([
        [],
        expect.stringMatching(/^Paused: .* until 20/),
      ]);
      await medic.sweepFor(3);
      expect([terminated(), (await medic.ledger()).pauses]).toEqual([['web-1'], []]);
    },
  );

  scenario('does not end a later pause that has no end', {}, async ({ world, medic, kubeCommand, terminated }) => {
    await kubeCommand('pause web --for 5m');
    await world.advance(MINUTE);
    await kubeCommand('pause web');
    await world.taint('web-1');
    await medic.sweepFor(7);
    expect(terminated()).toEqual([]);
    expect(await kubeCommand('pause --for 2')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('with a unit'),
    });
  });
});
