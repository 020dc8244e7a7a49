import { expect } from 'vitest';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { DAY } from '../../../shared/basics/time.js';

export interface AlarmCase {
  alarm: string;
  cause: string;
  config?: object;
  groups?: object[];
  provoke(stage: any): Promise<unknown>;
  /** Goes on from what the alarm's command printed, and checks that it helped. */
  helped(stage: any, output: string): unknown;
}

export const ALARM_CONFIG = { removal: { waitTimeout: '1m' }, pools: [{ name: 'web', match: { name: 'web' } }] };

const writeLedger = (world, name, text) =>
  world.patch(pathOf('configmaps', 'node-medic', name), { data: { 'ledger.json': text } });

async function repairs({ terminal, medic, world }, output) {
  const repaired = await terminal.follow(output, 'repair');
  if (repaired.includes('resume')) await terminal.follow(repaired, 'resume');
  // The authorizer learns of a role a moment later.
  await world.until('sweeps succeed', () =>
    medic.sweep().then(
      () => true,
      () => false,
    ),
  );
  expect(await terminal.paste('node-medic doctor --cluster sandbox')).not.toMatch(/^error/m);
}

const clears =
  (metric, words) =>
  async ({ terminal, medic }, output) => {
    expect(medic.metric(metric)).toBeGreaterThan(0);
    await terminal.follow(output, words);
    await medic.sweepUntil('the alarm clears', () => medic.metric(metric) === 0, 10);
  };

export const ALARM_CASES: AlarmCase[] = [
  {
    alarm: 'NoSweep',
    cause: 'a damaged ledger',
    provoke: ({ world }) => writeLedger(world, 'ledger', '{'),
    helped: repairs,
  },
  {
    alarm: 'NoSweep',
    cause: 'a lock that is dated next year',
    async provoke({ world, medic }) {
      const lock = { holder: 'someone', until: world.clock.now() + 365 * DAY };
      await writeLedger(world, 'ledger', JSON.stringify({ version: 1, ...(await medic.ledger()), lock }));
    },
    helped: repairs,
  },
  {
    alarm: 'NoPoolSweep',
    cause: 'a deleted role',
    provoke: ({ world }) => world.call('DELETE', pathOf('clusterroles', undefined, 'node-medic:pools')),
    helped: repairs,
  },
  {
    alarm: 'NoPoolSweep',
    cause: 'a damaged ledger',
    provoke: ({ world }) => writeLedger(world, 'pools', '[]'),
    helped: repairs,
  },
  {
    alarm: 'DeadLetters',
    cause: 'a report that names no node',
    provoke: ({ world, medic }) => medic.deliver(world.report('web-1', { instanceId: undefined })),
    helped: (_, output) => expect(output).toMatch(/event.json:\d+:\d+: detail.*(node|instanceId)/),
  },
  {
    alarm: 'Overdue',
    cause: 'a pod that never ends',
    async provoke({ world, medic }) {
      await world.addPod({ name: 'job-on-web-1', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(3);
    },
    helped: clears('OverdueNodes', 'mark web-1'),
  },
  {
    alarm: 'Paused',
    cause: 'a forgotten pause',
    async provoke({ world, medic }) {
      await medic.pause('web');
      await world.advance(2 * DAY);
      await medic.sweep();
    },
    helped: clears('PausedGroups', 'resume web'),
  },
  {
    alarm: 'CannotLaunch',
    cause: 'a lack of capacity',
    config: { pools: [{ name: 'gpu', match: { name: 'gpu' }, dedicated: true, onDemand: { max: 2 } }] },
    groups: [
      { name: 'web', size: 1 },
      { name: 'gpu', launchError: 'No g5.xlarge capacity' },
    ],
    async provoke({ world, medic }) {
      await world.addPod({ name: 'waiting', pool: 'gpu' });
      await medic.sweepUntil('the alarm fires', () => medic.metric('CannotLaunchPools') > 0);
    },
    helped: (_, output) => expect(output.replace(/\s+/g, ' ')).toMatch(/gpu: CannotLaunch.*No g5.xlarge capacity/),
  },
  {
    alarm: 'FaultyRecords',
    cause: 'a damaged annotation',
    async provoke({ world, medic }) {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweep();
      await world.patchNode('web-1', { metadata: { annotations: { 'node-medic/reports': '{' } } });
      await medic.sweep();
    },
    async helped({ world, medic }, output) {
      const [, node, annotation] = /^\s*kubectl annotate node (\S+) (\S+)-$/m.exec(output);
      await world.patchNode(node, { metadata: { annotations: { [annotation]: null } } });
      await medic.sweepUntil('the alarm clears', () => medic.metric('FaultyRecords') === 0, 2);
    },
  },
  {
    alarm: 'Outage',
    cause: 'a broken checker',
    async provoke({ world, medic }) {
      await medic.deliver(...(await world.nodeNames()).map((name) => world.report(name, { mode: 'drain' })));
      await medic.sweep();
    },
    helped: clears('OutageHeldNodes', 'node-medic'),
  },
];
