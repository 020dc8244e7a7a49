// A removal meets a second event: another mark, a hold, a refusal, a pod's sibling.

import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { loseRequest } from '../../sandbox/wire.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { TERMINATE } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { retirement } from './real-aws.js';
import { scenario } from './scenario.js';

const REBOOT = 'ec2:RebootInstances';
const CHECKER_TAINT = 'acme.example/broken';
const PROTECTED = { 'karpenter.sh/do-not-disrupt': 'true' };
const rebooting = (keys = {}) => removal({ reboot: { enabled: true }, ...keys });
const reboots = (world) => world.wire.callsTo(REBOOT).length;
const isBack = async (world) => !(await world.node('web-1')).spec.unschedulable;
const ofTen = { groups: [{ name: 'web', size: 10 }] };

describe('a change of course', () => {
  scenario('to reboot waits for the outcome of a terminate call, and reboots once', rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    world.wire.intercept(TERMINATE, loseRequest);
    await world.taint('web-1');
    await expect(medic.reap()).rejects.toThrow();
    await world.taint('web-1', mark('reboot'));
    await medic.sweepFor(2);
    expect([reboots(world), await world.statusOf('web-1')]).toEqual([0, expect.stringMatching(/^OutcomeUnknown/)]);
    await medic.sweepUntil('it is back', () => isBack(world), 10);
    expect([reboots(world), terminated()]).toEqual([1, []]);
  });

  scenario('to a remedy that is not allowed gives the slot back', {}, async ({ world, medic, terminated }) => {
    for (const node of ['web-1', 'web-2']) await world.addPod({ name: `on-${node}`, node });
    await world.addPod({ name: 'job', node: 'web-1', annotations: PROTECTED });
    await world.taint('web-1', mark('drain'));
    await medic.reap();
    await world.taint('web-1', mark('drain-reboot'));
    await world.taint('web-2', mark('drain'));
    await medic.sweepFor(3);
    expect(terminated()).toEqual(['web-2']);
  });

  scenario('away from a reboot dismisses the reports so far', rebooting(), async ({ world, medic, terminated }) => {
    await world.taint('web-1', mark('reboot'));
    await medic.deliver(world.report('web-1'));
    await medic.reap();
    await world.untaint('web-1');
    await medic.sweepFor(8);
    expect([reboots(world), terminated()]).toEqual([1, []]);
  });
});

describe("another tool's taint", () => {
  const taints = ['node-medic/bad', CHECKER_TAINT];

  scenario('does not end a quarantine', removal({ taints }), async ({ world, medic, terminated }) => {
    await medic.deliver(world.report('web-1', { remedy: 'quarantine' }));
    await medic.sweepFor(3);
    await world.taint('web-1', `${CHECKER_TAINT}=true:NoSchedule`);
    await medic.sweepFor(3);
    expect([terminated(), await world.statusOf('web-1')]).toEqual([[], expect.stringMatching(/^Quarantined/)]);
  });

  scenario('gets no more reboots than maxPerDay', rebooting({ taints, remedy: 'reboot' }), async (stage) => {
    const { world, medic, terminated } = stage;
    for (let round = 0; round < 3; round++) {
      await world.taint('web-1', `${CHECKER_TAINT}=true:NoSchedule`);
      await medic.sweepFor(6);
    }
    expect([reboots(world), terminated(), await world.statusOf('web-1')]).toEqual([
      2,
      [],
      expect.stringMatching(/^RemedyNotAllowed: .*maxPerDay/),
    ]);
  });
});

describe('a hold', () => {
  scenario('of two reported nodes does not keep a dead one out', ofTen, async ({ world, medic, terminated }) => {
    for (const name of ['web-1', 'web-2']) await medic.deliver(world.report(name, { mode: 'drain', remedy: 'reboot' }));
    await medic.sweepFor(1);
    await world.setCondition('web-3', 'Ready', 'False');
    await medic.deliver(world.report('web-3', { mode: 'drain' }));
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['web-3']);
  });

  scenario(
    'for a job keeps Karpenter off a node that is not cordoned',
    removal({ karpenter: true }, { groups: [], nodePools: [{ name: 'kp', size: 3 }] }),
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'kp-1' });
      await world.taint('kp-1', mark('rotate', 'PreferNoSchedule'));
      await medic.reap();
      expect((await world.node('kp-1')).metadata.annotations).toHaveProperty(['karpenter.sh/do-not-disrupt'], 'true');
    },
  );
});

scenario('a reboot that AWS rejects for any cause is asked again, not replaced', rebooting(), async (stage) => {
  const { world, medic, terminated } = stage;
  world.wire.intercept(REBOOT, () => Promise.reject(new AwsError('AuthFailure', 'not able to validate', 401)));
  await medic.deliver(world.report('web-1', { remedy: 'reboot' }));
  await expect(medic.reap()).rejects.toThrow();
  await medic.sweepFor(2);
  expect([reboots(world), terminated()]).toEqual([2, []]);
});

scenario("a pod that was already there is not taken for its sibling's successor", {}, async (stage) => {
  const { world, medic, terminated, disrupted } = stage;
  const worker = { node: 'web-1', toleratesAll: true };
  await world.addPod({ ...worker, name: 'first' });
  await world.addPod({
    ...worker,
    name: 'sibling',
    annotations: { 'karpenter.sh/do-not-disrupt': '5m' },
    exitTakes: SECOND,
  });
  await world.taint('web-1', mark('drain'));
  await medic.reap();
  await world.addPod({ ...worker, name: 'successor' });
  await medic.sweepUntil('it goes', () => terminated().length > 0, 10);
  expect(disrupted()).toEqual(['first', 'sibling', 'successor']);
});

scenario("a surge that still has no replacement 30 minutes before AWS's date alarms", {}, async (stage) => {
  const { world, medic, group } = stage;
  group.bootTime = HOUR;
  await world.addPod({ name: 'shop', node: 'web-1' });
  await world.taint('web-1', mark('surge'));
  await medic.deliver(retirement(world, 'web-1', HOUR / 2));
  await medic.sweepFor(2);
  expect(medic.metric('OverdueNodes')).toBe(1);
});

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

describe('uninstall finds an instance in Standby', () => {
  const surging = async ({ world, medic }) => {
    await world.taint('web-1', mark('surge'));
    await medic.reap();
    await world.advance(2 * MINUTE);
  };

  scenario('whose record was deleted, and returns it', {}, async (stage) => {
    const { world, command } = stage;
    await surging(stage);
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': null } } });
    await command('uninstall');
    expect(world.instanceOf('web-1').state).not.toMatch(/Standby/);
  });

  scenario('whose record was deleted in quarantine, and leaves it', {}, async ({ world, medic, command }) => {
    await world.taint('web-1', mark('quarantine'));
    await medic.sweepFor(3);
    await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': null } } });
    await command('uninstall');
    expect(world.instanceOf('web-1').state).toBe('Standby');
  });

  scenario('whose Node was deleted, and says how to end it', {}, async (stage) => {
    const { world, command } = stage;
    await surging(stage);
    const { id } = world.instanceOf('web-1');
    await world.call('DELETE', pathOf('nodes', undefined, 'web-1'));
    expect((await command('uninstall -o json')).json.changes).toContainEqual(
      expect.stringMatching(`${id}: leave it in Standby.*terminate-instance`),
    );
  });
});
