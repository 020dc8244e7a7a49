import { describe, expect } from 'vitest';
import { sqsBatch } from '../../sandbox/deployment.js';
import { MINUTE, SECOND, timestamp } from '../../shared/basics/time.js';
import { anAlert, fromSns } from '../support/alerts.js';
import { scenario } from './scenario.js';

const config = { health: { alerts: [{ name: 'NodeFilesystem*' }] } };

/** An alert that starts now. `resolved` ends it at the time of that call. */
function alertOnWeb1(world, labels = {}) {
  const timeNow = () => new Date(world.clock.now()).toISOString();
  const alert = anAlert({ node: 'web-1', ...labels }, { startsAt: timeNow() });
  return {
    firing: fromSns({ alerts: [alert] }),
    resolved: () => fromSns({ alerts: [{ ...alert, status: 'resolved', endsAt: timeNow() }] }),
  };
}

async function isMarkedAfter({ world, medic }, ...messages) {
  await medic.deliver(...messages);
  await medic.sweepFor(2);
  return (await world.taintOn('web-1')) !== undefined;
}

describe('Prometheus alerts', () => {
  scenario(
    'a resolved alert stays resolved when a late copy comes, and counts when it starts anew',
    { config },
    async (stage) => {
      const { world } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      const { firing, resolved } = alertOnWeb1(world);
      expect(await isMarkedAfter(stage, firing)).toBe(true);
      const firstEnd = resolved();
      expect(await isMarkedAfter(stage, firstEnd, firing)).toBe(false);
      expect(await isMarkedAfter(stage, alertOnWeb1(world).firing, firstEnd)).toBe(true);
    },
  );

  scenario('an alert whose end arrives first harms nothing', { config }, async ({ world, medic, terminated }) => {
    const { firing, resolved } = alertOnWeb1(world);
    await world.advance(MINUTE);
    await medic.deliver(resolved(), firing);
    await medic.sweepFor(2);
    expect(terminated()).toEqual([]);
  });

  scenario('a repeated alert writes nothing, and does not undo unmark', { config }, async (stage) => {
    const { world, medic, command, writesDuring } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    const { firing } = alertOnWeb1(world);
    expect(await isMarkedAfter(stage, firing)).toBe(true);
    expect(await writesDuring(() => medic.deliver(firing))).toEqual([]);
    await command('unmark web-1');
    expect(await isMarkedAfter(stage, firing)).toBe(false);
  });

  scenario('a node with two full disks stays marked until both alerts end', { config }, async (stage) => {
    await stage.world.addPod({ name: 'job', node: 'web-1' });
    const [root, scratch] = ['/', '/scratch'].map((mountpoint) => alertOnWeb1(stage.world, { mountpoint }));
    await isMarkedAfter(stage, root.firing, scratch.firing);
    expect(await isMarkedAfter(stage, root.resolved())).toBe(true);
    expect(await isMarkedAfter(stage, scratch.resolved())).toBe(false);
  });

  scenario(
    'an alert with no node is ignored with a reason, and prose is a dead letter',
    { config },
    async ({ medic }) => {
      const prose = fromSns('Alerts Firing:\nLabels:\n - node = web-1');
      await medic.deliver(fromSns({ alerts: [anAlert({ pod: 'a' })] }), prose);
      expect(medic.deadLetters).toEqual([JSON.stringify(prose)]);
      expect(JSON.stringify(medic.logs)).toMatch(/has no label node.*docs\/examples\/alertmanager.yml/);
    },
  );

  scenario(
    '33 alerts that have all resolved stay resolved when their message is retried',
    { config },
    async (stage) => {
      const { world, medic, disrupted, terminated } = stage;
      await world.addPod({ name: 'job', node: 'web-1' });
      const startsAt = timestamp(world.clock.now());
      const alerts = Array.from({ length: 33 }, (_, disk) => anAlert({ node: 'web-1', disk: `${disk}` }, { startsAt }));
      const firing = fromSns({ alerts });
      expect((await medic.invoke('intake', sqsBatch([firing]))).batchItemFailures).toHaveLength(1);
      await world.advance(30 * SECOND);
      const end = { status: 'resolved', endsAt: timestamp(world.clock.now()) };
      await medic.deliver(fromSns({ alerts: alerts.map((alert) => ({ ...alert, ...end })) }));
      expect(await isMarkedAfter(stage, firing)).toBe(false);
      expect([disrupted(), terminated(), medic.deadLetters]).toEqual([[], [], []]);
      expect(await isMarkedAfter(stage, alertOnWeb1(world).firing)).toBe(true);
    },
  );

  scenario('an alert with no start dates from its arrival, also when it is retried', { config }, async (stage) => {
    const { world, medic } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    const alert = anAlert({ node: 'web-1' }, { startsAt: undefined });
    const [record] = sqsBatch([fromSns({ alerts: [alert] })]).Records;
    const batch = { Records: [{ ...record, attributes: { SentTimestamp: String(world.clock.now()) } }] };
    await medic.invoke('intake', batch);
    await world.advance(10 * SECOND);
    await medic.deliver(fromSns({ alerts: [{ ...alert, status: 'resolved', endsAt: timestamp(world.clock.now()) }] }));
    await world.advance(20 * SECOND);
    await medic.invoke('intake', batch);
    await medic.sweepFor(2);
    expect(await world.taintOn('web-1')).toBeUndefined();
  });

  scenario('a malformed alert is a dead letter, and the others of its message count', { config }, async (stage) => {
    const { world, medic } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    const good = anAlert({ node: 'web-1' }, { startsAt: timestamp(world.clock.now()) });
    const message = fromSns({ alerts: [anAlert({ node: 'web-2' }, { startsAt: 'today' }), good, null] });
    expect(await isMarkedAfter(stage, message)).toBe(true);
    expect(medic.deadLetters).toEqual([JSON.stringify(message)]);
    expect(JSON.stringify(medic.logs)).toMatch(/alerts\[0\].startsAt: must be a time.*alerts\[2\]/);
  });

  const byInstance = { config: { health: { alerts: [{ name: 'NodeFilesystem*', nodeLabel: 'instance' }] } } };
  const addresses = [
    { type: 'InternalIP', address: '10.0.1.7' },
    { type: 'InternalIP', address: '2600:1f18::7' },
    { type: 'InternalDNS', address: 'ip-10-0-1-7.ec2.internal' },
  ];
  for (const [instance, isFound] of Object.entries({
    '10.0.1.7:9100': true,
    '[2600:1f18::7]:9100': true,
    '2600:1f18::7': true,
    'ip-10-0-1-7.ec2.internal:9100': true,
    '10.0.1.70:9100': false,
  }))
    scenario(
      `the label ${instance} names ${isFound ? 'the node with that address' : 'no node'}`,
      byInstance,
      async (stage) => {
        const { world, medic } = stage;
        await world.addPod({ name: 'job', node: 'web-1' });
        await world.api.patchNodeStatus('web-1', { addresses });
        const alerts = [anAlert({ instance }, { startsAt: timestamp(world.clock.now()) })];
        expect([await isMarkedAfter(stage, fromSns({ alerts })), medic.deadLetters]).toEqual([isFound, []]);
      },
    );

  scenario('an address that has passed to a new node names that one', byInstance, async (stage) => {
    const { world, medic, group } = stage;
    const fire = () =>
      medic.deliver(
        fromSns({ alerts: [anAlert({ instance: '10.0.1.7:9100' }, { startsAt: timestamp(world.clock.now()) })] }),
      );
    await world.api.patchNodeStatus('web-1', { addresses });
    await fire();
    group.desired = 4;
    await world.advance(2 * MINUTE);
    await world.api.patchNodeStatus('web-4', { addresses });
    await fire();
    expect((await world.node('web-4')).metadata.annotations).toHaveProperty(['node-medic/reports']);
  });
});
