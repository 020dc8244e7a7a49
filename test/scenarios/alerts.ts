import { describe, expect } from 'vitest';
import { MINUTE } from '../../shared/basics/time.js';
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
});
