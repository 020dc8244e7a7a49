import { describe, expect } from 'vitest';
import { loseRequest } from '../../sandbox/wire.js';
import { TERMINATE } from '../support/faults.js';
import { mark, removal } from '../support/marks.js';
import { PROTECTED } from '../support/pods.js';
import { scenario } from './scenario.js';

const REBOOT = 'ec2:RebootInstances';
const CHECKER_TAINT = 'acme.example/broken';
const rebooting = (keys = {}) => removal({ reboot: { enabled: true }, ...keys });
const reboots = (world) => world.wire.callsTo(REBOOT).length;
const isBack = async (world) => !(await world.node('web-1')).spec.unschedulable;

describe('a change of course', () => {
  scenario('to reboot waits for the outcome of a terminate call, and reboots once', rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    world.wire.intercept(TERMINATE, loseRequest);
    await world.taint('web-1');
    await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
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
