// What a rebooted node must show before it takes pods again.
import { describe, expect } from 'vitest';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { MINUTE, SECOND, timestamp } from '../../shared/basics/time.js';
import { anAlert, fromSns } from '../support/alerts.js';
import { mark, traces } from '../support/marks.js';
import { GPU, hasBootedAgain, rebooting, reboots, sick } from '../support/reboots.js';
import { scenario } from './scenario.js';

const isCordoned = async (world) => (await world.node('web-1')).spec.unschedulable === true;

const returns = async ({ world, medic, terminated }, minutes = 25) => {
  const isOver = async () => terminated().length > 0 || (await traces(world, 'web-1')).length === 0;
  await medic.sweepUntil('the reboot is over', isOver, minutes);
  expect([reboots(world), terminated()]).toEqual([1, []]);
};

/** Has a checker ask for a reboot, unless `ask` does, and gives when the node is Ready again. */
async function rebootUntilReady({ world, medic }, ask = () => medic.deliver(sick(world))) {
  const isBack = await hasBootedAgain(world);
  await ask();
  await medic.sweepUntil('it reboots', () => reboots(world) === 1, 8);
  for (let step = 0; step < 60 && !(await isBack()); step++) await world.advance(10 * SECOND);
  expect(await isBack()).toBe(true);
}

const withHealth = (health, keys = {}) => ({ ...rebooting(keys), config: { ...rebooting(keys).config, health } });

describe('a rebooted node gets its GPUs back', () => {
  const askers = {
    'a checker': ({ world, medic }) => medic.deliver(sick(world)),
    'a person': ({ world }) => world.taint('web-1', mark('reboot')),
  };
  for (const [who, ask] of Object.entries(askers)) {
    scenario(`though its plugin does not tolerate the mark of ${who}`, rebooting(), async (stage) => {
      const { world, medic, group } = stage;
      await world.addGpuOperator([group]);
      await ask(stage);
      await medic.sweepFor(2);
      await returns(stage);
      expect((await world.node('web-1')).status.allocatable).toEqual(GPU);
    });
  }

  scenario("and is cordoned again when the driver's manager uncordons it", rebooting(), async (stage) => {
    const { world, medic, group } = stage;
    await world.addGpuOperator([group], { managesDriver: true });
    await rebootUntilReady(stage);
    for (let step = 0; step < 12 && (await isCordoned(world)); step++) await world.advance(5 * SECOND);
    expect(await isCordoned(world)).toBe(false);
    await medic.reap();
    expect([await isCordoned(world), (await world.taintOn('web-1')).effect]).toEqual([true, 'PreferNoSchedule']);
    await returns(stage);
  });

  scenario('and with watch is cordoned again at once', rebooting({ watch: true }), async ({ world, medic }) => {
    let isCordonedSoon;
    await medic.deliver(sick(world));
    world.after(30 * SECOND, () => world.patchNode('web-1', { spec: { unschedulable: null } }));
    world.after(33 * SECOND, async () => (isCordonedSoon = await isCordoned(world)));
    await medic.reap();
    expect([reboots(world), isCordonedSoon]).toEqual([1, true]);
  });

  const mig = { allocatable: { cpu: '4', memory: '16Gi', pods: '110', 'nvidia.com/mig-1g.5gb': '56' } };
  scenario('and needs none under a name that has vanished', rebooting({}, mig), async (stage) => {
    await stage.world.addStaleResource('web-1', { 'nvidia.com/mig-7g.40gb': '8' });
    await rebootUntilReady(stage);
    await returns(stage);
  });

  for (const left of ['7', '0']) {
    const eight = rebooting({}, { allocatable: { ...GPU, 'nvidia.com/gpu': '8' } });
    scenario(`or is replaced, if it shows ${left} of 8`, eight, async (stage) => {
      const { world, medic, terminated } = stage;
      await rebootUntilReady(stage);
      await world.advance(5 * MINUTE);
      await world.api.patchNodeStatus('web-1', { allocatable: { 'nvidia.com/gpu': left } });
      await medic.sweepUntil('it is replaced', () => terminated().length > 0, 20);
      expect((await world.eventsOn('web-1')).at(-1)).toContain('it lacks nvidia.com/gpu');
    });
  }
});

describe('a fault after a reboot', () => {
  const conditions = [{ type: 'AcceleratedHardwareReady', status: 'False', for: '5m', remedy: 'reboot' }];

  for (const [what, recursAfter] of [
    ['is still bad', 0],
    ['is bad again, for less than its `for`', 10 * SECOND],
  ] as const) {
    scenario(`keeps a job off if the condition ${what}`, withHealth({ conditions }), async (stage) => {
      const { world, medic, terminated } = stage;
      await rebootUntilReady(stage, () => world.monitoringAgent.detectXid('web-1', 63, { recursAfter }));
      await world.addPod({ name: 'training', spec: { nodeSelector: { 'kubernetes.io/hostname': 'web-1' } } });
      await medic.sweepFor(12);
      expect([(await world.pod('training')).spec.nodeName, terminated()]).toEqual([undefined, []]);
      await medic.sweepUntil('it is replaced', () => terminated().length > 0, 8);
      expect((await world.eventsOn('web-1')).at(-1)).toMatch(
        /Past reboot.timeout .*still reported for AcceleratedHardwareReady/,
      );
      expect([reboots(world), (await world.pod('training')).spec.nodeName]).toEqual([1, undefined]);
    });
  }

  scenario('does not count while it is muted', withHealth({ conditions }), async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await rebootUntilReady(stage, () => world.monitoringAgent.detectXid('web-1', 63, { recursAfter: 0 }));
    await medic.sweepFor(4);
    expect(await isCordoned(world)).toBe(true);
    expect(await kubeCommand('mute node?conditions --for 2h')).toMatchObject({ code: 0 });
    await returns(stage, 2);
  });

  scenario('counts if a checker reports it after the boot, before the GPUs are back', rebooting(), async (stage) => {
    const { world, medic, terminated } = stage;
    await rebootUntilReady(stage);
    expect((await world.node('web-1')).status.allocatable['nvidia.com/gpu']).not.toBe('1');
    await medic.deliver(world.report('web-1', { reason: 'EccErrors', remedy: 'reboot' }, 'Node Unhealthy', 'acme.ecc'));
    await medic.sweepFor(8);
    expect(await world.statusOf('web-1')).toMatch(/^Rebooting: .*stays cordoned .*EccErrors/);
    await medic.sweepUntil('it is replaced', () => terminated().length > 0, 15);
  });

  scenario("is not a checker's report from while the node was down", rebooting(), async (stage) => {
    const { world, medic } = stage;
    await medic.deliver(sick(world));
    await medic.sweepFor(2);
    expect(await world.readyNodes()).not.toContain('web-1');
    await medic.deliver(world.report('web-1', { reason: 'NoPing' }, 'Node Unhealthy', 'acme.ping'));
    await returns(stage);
    await medic.sweepFor(2);
    expect(await traces(world, 'web-1')).toEqual([]);
  });
});

describe('an alarm or an alert', () => {
  const health = {
    alerts: [{ name: 'NodeDown' }, { name: 'GpuErrors', remedy: 'reboot' }],
    alarms: [{ prefix: 'gpu-', remedy: 'reboot' }],
  };
  /** Each gives a function that makes the event for its start or its end. */
  const alert = (world, alertname = 'GpuErrors') => {
    const startsAt = timestamp(world.clock.now());
    const fields = (isOver) => ({
      startsAt,
      ...(isOver && { status: 'resolved', endsAt: timestamp(world.clock.now()) }),
    });
    return (isOver) => fromSns({ alerts: [anAlert({ alertname, node: 'web-1' }, fields(isOver))] });
  };
  const alarm = (world) => (isOver) => {
    const metrics = [{ metricStat: { metric: { dimensions: { InstanceId: world.instanceOf('web-1').id } } } }];
    const detail = { alarmName: 'gpu-errors', state: { value: isOver ? 'OK' : 'ALARM' }, configuration: { metrics } };
    return anEvent('aws.cloudwatch', 'CloudWatch Alarm State Change', detail, world.clock.now());
  };

  // A node without GPUs is back as soon as it is Ready, so the alert outlasts its reboot.
  const plain = { config: withHealth(health).config };
  scenario("that a person's reboot sets off is waited for, and ends no machine", plain, async (stage) => {
    const { world, medic } = stage;
    const isBack = await hasBootedAgain(world);
    await world.taint('web-1', mark('reboot'));
    await medic.sweepFor(2);
    const nodeDown = alert(world, 'NodeDown');
    await medic.deliver(nodeDown(false));
    await medic.sweepUntil('it is Ready', isBack, 6);
    await medic.sweepFor(2);
    await medic.deliver(nodeDown(true));
    await returns(stage, 2);
  });

  for (const [name, signal] of Object.entries({ alert, alarm })) {
    scenario(`holds the node past reboot.timeout until the ${name} clears`, withHealth(health), async (stage) => {
      const { world, medic } = stage;
      const event = signal(world);
      await rebootUntilReady(stage, () => medic.deliver(event(false)));
      await world.advance(30 * MINUTE);
      await medic.sweepFor(2);
      expect([await isCordoned(world), medic.metric('OverdueNodes')]).toEqual([true, 1]);
      expect(await world.statusOf('web-1')).toMatch(/^RebootTimeout: .*still reported/);
      await medic.deliver(event(true));
      await returns(stage, 1);
    });
  }
});
