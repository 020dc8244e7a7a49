import { describe, expect } from 'vitest';
import { aNode } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { mark } from '../support/marks.js';
import { scenario } from './scenario.js';

const setting = (removal = {}, group = {}) => ({
  config: { health: { missingNodes: true }, removal: { joinTimeout: '5m', ...removal } },
  groups: [{ name: 'web', size: 6, max: 20, ...group }],
});

/** The group grows by instances that never join. Later ones do. */
async function launchStrays({ medic, group }, count = 1) {
  Object.assign(group, { joins: false, desired: group.desired + count });
  const noted = async () => (await medic.ledger()).groups[group.id]?.missingNodes?.length === count;
  await medic.sweepUntil('they are noted', noted, 4);
  group.joins = true;
  return group.instances.at(-1);
}

const heldBy = async ({ medic, group }) =>
  (await medic.ledger()).groups[group.id].missingNodes.map((each) => each.heldBy);

describe('an instance with no Node', () => {
  scenario('is ended after joinTimeout, with no decrement, and has a history record', setting(), async (stage) => {
    const { world, medic, terminations, kubeCommand } = stage;
    const { id } = await launchStrays(stage);
    await medic.sweepFor(4);
    expect(terminations()).toEqual([]);
    await medic.sweepFor(6);
    expect(terminations()).toMatchObject([{ InstanceId: id, ShouldDecrementDesiredCapacity: false }]);
    expect(await world.readyNodes()).toHaveLength(7);
    expect(JSON.stringify((await kubeCommand('history -o json')).json)).toMatch(new RegExp(`${id}.*NodeMissing`));
  });

  scenario('stays if it joins late', setting(), async (stage) => {
    const { world, medic, terminations, group } = stage;
    const { id } = await launchStrays(stage);
    await medic.sweepFor(3);
    await world.create('nodes', aNode({ name: 'late', instanceId: id }));
    await medic.sweepFor(4);
    expect([terminations(), (await medic.ledger()).groups[group.id]?.missingNodes]).toEqual([[], undefined]);
  });

  scenario('gets a whole joinTimeout from when its Node was deleted', setting(), async (stage) => {
    const { world, medic, terminated } = stage;
    await medic.sweepFor(6);
    await world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
    await medic.sweepFor(5);
    expect(terminated()).toEqual([]);
  });

  /** Each starts a hold, and gives what ends it. */
  const HOLDS = {
    'it is protected from scale-in': (_, instance) => {
      instance.isProtected = true;
      return () => Object.assign(instance, { isProtected: false });
    },
    'some Node has no instance id yet': async ({ world }) => {
      await world.create('nodes', aNode({ name: 'new', spec: { providerID: undefined } }));
      return () => world.call('DELETE', pathOf('nodes', undefined, 'new'));
    },
    'removals are paused': ({ medic }) => medic.pause('web').then(() => () => medic.resume()),
    'node-medic/missing-nodes is muted': ({ kubeCommand }) =>
      kubeCommand('mute node-medic/missing-nodes --for 1h').then(
        () => () => kubeCommand('unmute node-medic/missing-nodes'),
      ),
    'it waits for a slot': async ({ world }) => {
      await world.addApp({
        name: 'db',
        minAvailable: 1,
        spec: { nodeSelector: { 'kubernetes.io/hostname': 'web-1' } },
      });
      await world.taint('web-1', mark('drain'));
      return () => world.untaint('web-1');
    },
  };
  for (const [why, hold] of Object.entries<any>(HOLDS)) {
    scenario(`stays while ${why}`, setting({ maxInFlight: 1 }), async (stage) => {
      const { medic, terminated } = stage;
      const release = await hold(stage, await launchStrays(stage));
      await medic.sweepFor(6);
      expect([terminated(), await heldBy(stage)]).toEqual([[], [why]]);
      await release();
      await medic.sweepUntil('it is ended', () => terminated().includes('web-7'), 3);
    });
  }

  scenario('stays while most of its group has no Node', setting({}, { size: 2 }), async (stage) => {
    await launchStrays(stage, 3);
    await stage.medic.sweepFor(6);
    expect([stage.terminated(), await heldBy(stage)]).toEqual([[], Array(3).fill(expect.stringContaining('outage'))]);
  });

  scenario('goes one at a time with maxInFlight 1', setting({ maxInFlight: 1 }), async (stage) => {
    const { medic, terminated } = stage;
    await launchStrays(stage, 2);
    await medic.sweepUntil('one is ended', () => terminated().length > 0, 6);
    expect(terminated()).toHaveLength(1);
    await medic.sweepUntil('both are ended', () => terminated().length === 2, 8);
  });

  scenario(
    'stays if it is warm or in Standby',
    setting({}, { warmPool: { size: 1 }, managed: false }),
    async (stage) => {
      const { medic, group, terminations } = stage;
      group.suspended.push('AZRebalance');
      const instance = group.instances.find(({ nodeName }) => nodeName === 'web-1');
      Object.assign(instance, { state: 'Standby' });
      group.desired--;
      await stage.world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
      await medic.sweepFor(8);
      expect(group.instances.map(({ state }) => state)).toEqual(expect.arrayContaining(['Standby', 'Warmed:Stopped']));
      expect(terminations()).toEqual([]);
    },
  );

  const dry = { ...setting(), config: { ...setting().config, dryRun: true } };
  scenario('stays in a dry run', dry, async ({ medic, group, writesDuring }) => {
    Object.assign(group, { joins: false, desired: 7 });
    expect(await writesDuring(() => medic.sweepFor(9))).toEqual([]);
  });
});

describe('a replacement that never joins', () => {
  scenario('goes in the slot that waits for it, and counts once', setting({ maxInFlight: 1 }), async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.joins = false;
    await world.taint('web-1', mark('rotate'));
    await medic.sweepFor(4);
    group.joins = true;
    await medic.sweepUntil('it is ended', () => terminated().length > 0, 6);
    expect((await medic.ledger()).groups[group.id].slots).toMatchObject([{ instanceId: world.instanceOf('web-1').id }]);
    await medic.sweepUntil('the old node goes', () => terminated().includes('web-1'), 6);
    expect([terminated(), (await medic.ledger()).groups[group.id].failures.inARow]).toEqual([['web-7', 'web-1'], 1]);
  });

  scenario(
    'is ended, and the rotation goes on once the group is mended and resumed',
    setting({ joinTimeout: '15m' }),
    async (stage) => {
      const { world, medic, group, terminated } = stage;
      group.joins = false;
      await world.taint('web-1', mark('rotate'));
      await medic.sweepFor(36);
      expect([terminated(), (await medic.ledger()).groups[group.id].failures.inARow]).toEqual([['web-7'], 2]);
      group.joins = true;
      await medic.resume();
      await medic.sweepUntil('the old node goes', () => terminated().includes('web-1'), 8);
      expect(terminated()).toEqual(['web-7', 'web-8', 'web-1']);
    },
  );

  const keyOff = { config: { removal: { joinTimeout: '5m' } } };
  scenario('stays with the key off, and status names it with two commands', keyOff, async (stage) => {
    const { world, medic, group, terminated, kubeCommand } = stage;
    group.joins = false;
    await world.taint('web-1', mark('rotate'));
    await medic.sweepFor(4);
    expect((await kubeCommand('status -o json')).json.missingNodes, 'it may be booting').toEqual([]);
    await medic.sweepFor(6);
    const { id } = world.instanceOf('web-4');
    expect([terminated(), (await kubeCommand('status -o json')).json.missingNodes]).toMatchObject([
      [],
      [{ instanceId: id, group: 'web', heldBy: 'health.missingNodes is off' }],
    ]);
    const { code, stdout } = await kubeCommand('status --check');
    expect(code).toBe(1);
    expect(stdout).toContain(`aws ec2 get-console-output --instance-id ${id} --latest --output text\n`);
    expect(stdout).toContain(
      `aws autoscaling terminate-instance-in-auto-scaling-group --instance-id ${id} --no-should-decrement-desired-capacity\n`,
    );
  });
});
