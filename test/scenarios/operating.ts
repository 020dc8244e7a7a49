import { describe, expect } from 'vitest';
import { loseReply } from '../../sandbox/wire.js';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

/** Text that was wrapped for a terminal, as one line. */
const unwrapped = (text) => text.replace(/\s+/g, ' ');

describe('a laptop whose clock is an hour fast', () => {
  const fastClock = `data:text/javascript,const{now}=Date;Date.now=()=>now()+${HOUR}`;
  const env = { NODE_OPTIONS: `--import=${fastClock}` };

  scenario("stores the API server's time, so later reports count", {}, async (stage) => {
    const { world, medic, kubeCommand, disrupted } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await medic.deliver(world.report('web-1'));
    for (const text of ['unmark web-1', 'mark web-2', 'pause']) await kubeCommand(text, { env });
    const stored = [Date.parse((await world.taintOn('web-2')).timeAdded), (await medic.ledger()).pauses[0].at];
    for (const time of stored) expect(Math.abs(time - world.clock.now())).toBeLessThan(MINUTE);
    await medic.resume();
    await world.advance(MINUTE);
    await medic.deliver(world.spotWarning('web-1'));
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });
});

describe('status', () => {
  scenario('says who reported a busy node, and why', {}, async ({ world, medic, kubeCommand }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    const event = world.report('web-1', { message: 'no /data' });
    await medic.deliver(event);
    await medic.sweepFor(3);
    expect((await kubeCommand('status -o json')).json.nodes[0].reports).toEqual([
      { source: 'acme.check', reason: 'MountFailing', message: 'no /data', time: event.time },
    ]);
    expect((await kubeCommand('status')).stdout).toMatch(
      /Reported by acme.check 3m\w* ago: MountFailing \(no \/data\)/,
    );
  });

  scenario(
    'shows the progress of several marks, what holds the slot, and how to let empty nodes go together',
    {},
    async (stage) => {
      const { world, medic, kubeCommand, terminated } = stage;
      const second = world.instanceOf('web-2').id;
      await kubeCommand('mark -l eks.amazonaws.com/nodegroup=web --yes');
      await medic.reap();
      const first = unwrapped((await kubeCommand('status')).stdout);
      expect(first).toMatch(/Replacing nodes \(\d+s so far\): 1 of 3 nodes done, 0 under way, 2 queued/);
      expect(first).not.toMatch(/\broll/i);
      expect(first).toContain('A slot is held by web-1');
      expect(first).toMatch(/waiting only for a slot: 2 nodes.*maxInFlight: 100%/);

      await medic.sweepUntil('the second node goes', () => terminated().length === 2);
      expect((await kubeCommand('status -o json')).json.groups).toMatchObject([
        { roll: { joined: 1, remaining: 1 }, slots: [{ instanceId: second, awaitsReplacement: true }] },
      ]);
    },
  );
});

describe('changing your mind', () => {
  scenario('unmark after the terminate call is too late', {}, async ({ world, medic, kubeCommand }) => {
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    await medic.reap();
    expect(await kubeCommand('unmark web-1 web-2 -o json')).toMatchObject({
      code: 1,
      json: { unmarked: ['web-2'], tooLate: ['web-1'] },
      stderr: expect.stringContaining('Too late for web-1'),
    });
  });

  scenario(
    'unmark after a terminate call with no reply promises nothing',
    {},
    async ({ world, medic, kubeCommand }) => {
      await world.taint('web-1');
      world.wire.intercept('autoscaling:TerminateInstanceInAutoScalingGroup', loseReply);
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      const { stdout } = await kubeCommand('unmark web-1');
      expect([stdout.startsWith('Too late'), stdout.includes('undoes')]).toEqual([true, false]);
    },
  );

  scenario('mark warns of new replacements, until they have settled', {}, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await world.taint('web-1');
    await medic.sweepFor(5);
    expect((await kubeCommand('mark web-2 web-4')).stderr).toMatch(/nodes of group web were just replaced.*: web-4\./);
    await medic.sweepFor(20);
    expect((await kubeCommand('mark web-2 web-4')).stderr).not.toContain('just replaced');
  });

  scenario('resume says when it shows, and status says where a removed node went', {}, async ({ kubeCommand }) => {
    await kubeCommand('pause web');
    expect((await kubeCommand('resume web')).stdout).toContain('until the next sweep');
    expect((await kubeCommand('resume web')).stdout).not.toContain('until the next sweep');
    expect(unwrapped((await kubeCommand('status web-9')).stderr)).toMatch(/no node named "web-9".*history/);
  });

  scenario('a bare resume asks on a terminal, and names the pauses', {}, async ({ medic, kubeCommand }) => {
    const env = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' };
    await kubeCommand('pause web --reason incident');
    expect(await kubeCommand('resume', { env, input: 'n\n' })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/group web, paused \w+ ago: incident/),
    });
    expect((await medic.ledger()).pauses).toHaveLength(1);
    await kubeCommand('resume', { env, input: 'y\n' });
    expect((await medic.ledger()).pauses).toEqual([]);
  });

  scenario("the advice after pausing everything leaves a group's own pause", {}, async ({ medic, kubeCommand }) => {
    await kubeCommand('pause web');
    expect((await kubeCommand('pause')).stdout).toContain('node-medic resume --keep-groups');
    await kubeCommand('resume --keep-groups');
    expect((await medic.ledger()).pauses).toMatchObject([{ group: 'web' }]);
  });

  scenario('the advice after pausing everything leaves a failing group paused', {}, async (stage) => {
    const { world, medic, group, kubeCommand } = stage;
    group.launchError = 'no capacity';
    await world.taint('web-1');
    await medic.sweepFor(35);
    const advice = /node-medic (resume.*)/.exec((await kubeCommand('pause')).stdout)[1];
    await world.taint('web-2');
    await medic.reap();
    expect(await world.statusOf('web-2')).toMatch(/^Paused: .*node-medic resume --keep-groups/);
    await kubeCommand(advice);
    await medic.reap();
    expect(await world.statusOf('web-2')).toMatch(/^ReplacementsFailing/);
  });
});
