import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { loseReply, loseRequest } from '../../sandbox/wire.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { historyStore } from '../../shared/state/history.js';
import { TERMINATE } from '../support/faults.js';
import { removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const HISTORY = '/api/v1/namespaces/node-medic/configmaps/history';

/** As `node outcome`, with a question mark while it is unconfirmed. */
const stored = async (medic) =>
  (await historyStore(medic.runtime('admin').kube).read()).entries.map(
    ({ node, outcome, unconfirmed }) => `${node} ${outcome}${unconfirmed ? '?' : ''}`,
  );

const onBus = (world) => world.bus.published.filter((event) => event['detail-type'] === 'Node History');

describe('history', () => {
  scenario(
    'says what went, when and why, in 80 columns',
    { groups: [{ name: 'web', size: 3, managed: false, showsImageId: true }] },
    async ({ world, medic, kubeCommand, terminated }) => {
      await world.addApp({ name: 'app', replicas: 3 });
      const instanceId = world.instanceOf('web-1').id;
      await kubeCommand('mark web-1 web-2 --mode drain --reason CVE-2027-1 --yes');
      await medic.sweepUntil('both go', () => terminated().length === 2);
      await world.advance(2 * HOUR);
      await medic.deliver(world.report('web-3', { mode: 'drain', message: 'scratch is read-only '.repeat(9) }));
      await medic.sweepFor(3);

      const { entries } = (await kubeCommand('history -o json')).json;
      expect(entries.map(({ node }) => node)).toEqual(terminated());
      expect(entries.find(({ node }) => node === 'web-1')).toEqual({
        node: 'web-1',
        instanceId,
        group: 'web',
        outcome: 'terminated',
        confirmed: true,
        mode: 'drain',
        remedy: 'replace',
        causes: [{ source: 'node-medic/bad', reason: 'Marked' }],
        note: 'CVE-2027-1',
        startedAt: expect.stringMatching(/^\d{4}-.*Z$/),
        markedAt: expect.stringMatching(/^20.*Z$/),
        endedAt: expect.stringMatching(/^20.*Z$/),
        podsEvicted: expect.any(Number),
        zone: 'us-east-1a',
        instanceType: expect.stringMatching(/^\w+\.\w+$/),
        image: expect.stringMatching(/^ami-/),
      });
      expect(onBus(world).map(({ detail }) => detail)).toEqual(
        entries.map((entry) => ({ ...entry, cluster: 'sandbox' })),
      );
      expect(medic.logs.filter(({ text }) => text === 'Node history')).toMatchObject(entries);

      const { stdout } = await kubeCommand('history');
      expect(stdout).toMatch(
        /20\d\d-\d\d-\d\d \d\d:\d\d +terminated +web-1\n.*group web.*\n.*until its turn.*\n.*Marked.*\n +Note: CVE-2027-1/,
      );
      expect(stdout).toContain('Cause: MountFailing (acme.check): scratch is read-only');
      expect(stdout.split('\n').filter((line) => line.length > 80)).toEqual([]);

      const found = async (flags) =>
        (await kubeCommand(`history ${flags} -o json`)).json.entries.map(({ node }) => node);
      expect(await found('--since 1h')).toEqual(['web-3']);
      expect(await found(`--node ${instanceId}`)).toEqual(['web-1']);
      expect(await found('--group gpu')).toEqual([]);
      expect((await kubeCommand('history --by reason')).stdout).toMatch(
        /2 +Marked \(2 terminated\)\n +1 +MountFailing/,
      );
    },
  );

  scenario(
    'has one record for each cancellation, and none for a report that was only held',
    {},
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(1);
      await world.untaint('web-1');
      await medic.sweepFor(1);
      for (const paused of [false, true]) {
        if (paused) await medic.pause();
        for (const type of ['Node Unhealthy', 'Node Healthy']) {
          await medic.deliver(world.report('web-1', {}, type));
          await medic.sweepFor(1);
        }
      }
      expect(await stored(medic)).toEqual(['web-1 cancelled', 'web-1 cancelled']);
      expect(onBus(world).map(({ detail }) => detail.causes[0].reason)).toEqual(['Unmarked', 'Recovered']);
    },
  );

  scenario('records a machine that went although the reply to terminate was lost', {}, async ({ world, medic }) => {
    await world.taint('web-1');
    world.wire.intercept(TERMINATE, loseReply);
    await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
    expect(await stored(medic)).toEqual([expect.stringMatching(/^web-1 terminated/)]);
    // The Node outlives the group's memory of its instance.
    const { id } = world.instanceOf('web-1');
    world.wire.intercept('autoscaling:DescribeAutoScalingGroups', async (_, perform) => {
      const reply = await perform();
      for (const group of reply.AutoScalingGroups)
        group.Instances = group.Instances.filter(({ InstanceId }) => InstanceId !== id);
      return reply;
    });
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(/^Terminating: Our terminate call got no answer, but it worked/);
    expect([await stored(medic), onBus(world).length]).toEqual([['web-1 terminated'], 1]);
  });

  scenario(
    'keeps no record of a call that was refused, or that never arrived',
    {},
    async ({ world, medic, terminated }) => {
      await world.taint('web-1');
      world.wire.intercept(TERMINATE, () => Promise.reject(new AwsError('AccessDenied', 'no', 403)));
      await expect(medic.reap()).rejects.toThrow('node web-1: no');
      expect(await stored(medic)).toEqual([]);
      world.wire.intercept(TERMINATE, loseRequest);
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      expect(await stored(medic)).toEqual(['web-1 terminated?']);
      await world.untaint('web-1');
      await world.advance(6 * MINUTE);
      await medic.sweepFor(2);
      expect([terminated(), await stored(medic)]).toEqual([[], ['web-1 cancelled']]);
    },
  );

  scenario(
    'keeps the record of a lost reply while the machine waits in our own hook, with its mark off',
    { config: { health: { drainOnScaleIn: true } }, groups: [{ name: 'web', size: 3, managed: false }] },
    async ({ world, medic }) => {
      await world.taint('web-1');
      world.wire.intercept(TERMINATE, loseReply);
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      await world.untaint('web-1');
      await medic.sweepFor(10);
      expect(await stored(medic)).toEqual(['web-1 terminated']);
    },
  );

  scenario('terminates nothing that it cannot record', {}, async ({ world, medic, terminations }) => {
    await world.taint('web-1');
    const isHistoryWrite = ({ action, input }) =>
      /(create|update) configmaps/.test(action) && input.metadata.name === 'history';
    world.wire.intercept(isHistoryWrite, loseRequest, Number.POSITIVE_INFINITY);
    await expect(medic.reap()).rejects.toThrow('configmaps failed: socket hang up');
    expect(terminations()).toEqual([]);
  });

  scenario(
    'has exactly one record, from the terminate call on, wherever a run dies',
    { timed: true, groups: [{ name: 'web', size: 40 }], config: { removal: { maxInFlight: 40, quietPeriod: 0 } } },
    async ({ world, medic, terminated }) => {
      for (let calls = 1; calls <= 32; calls++) {
        const node = `web-${calls}`;
        await world.taint(node);
        await medic.run('reaper', {}, calls).catch(({ message }) => expect(message).toBe('reaper was killed'));
        await world.advance(MINUTE);
        if (terminated().includes(node)) expect((await stored(medic)).join()).toContain(`${node} terminated`);
        await medic.sweepUntil(`${node} goes`, () => terminated().includes(node), 10);
      }
      await medic.sweepFor(2);
      expect(await stored(medic)).toEqual(terminated().map((node) => `${node} terminated`));
    },
  );

  scenario('records a Spot node that AWS ends before it is empty', {}, async ({ world, medic, kubeCommand }) => {
    await world.addPod({ name: 'guarded', node: 'web-1', labels: { app: 'guarded' } });
    await world.addBudget('guarded', 'guarded', 1);
    await medic.deliver(world.spotWarning('web-1'));
    await medic.sweepFor(2);
    expect((await kubeCommand('history -o json')).json.entries).toEqual([]);
    world.autoScaling.beginTermination(world.instanceOf('web-1'), 'crash');
    await medic.sweepFor(2);
    expect(onBus(world)).toMatchObject([
      { detail: { outcome: 'interrupted', causes: [{ reason: 'SpotInterruption' }] } },
    ]);
  });

  scenario('that is damaged is set aside, and stops no removal', {}, async ({ world, medic, terminated }) => {
    await world.taint('web-1');
    await medic.sweepFor(3);
    await world.patch(HISTORY, { data: { 'ledger.json': 'oops' } });
    await world.taint('web-2');
    await medic.sweepFor(2);
    expect([terminated(), await stored(medic)]).toEqual([['web-1', 'web-2'], ['web-2 terminated']]);
    expect((await world.cluster.list('configmaps')).map(({ data }) => data['ledger.json'])).toContain('oops');
  });

  scenario('is not written in a dry run', { config: { dryRun: true, notices: true } }, async ({ world, medic }) => {
    await world.taint('web-1');
    await medic.sweepFor(2);
    expect([await stored(medic), world.sns.published]).toEqual([[], []]);
  });

  const remedies = { config: { removal: { maxInFlight: 2, reboot: { enabled: true }, quarantine: { for: '1h' } } } };

  scenario('has one record for each reboot, for a quarantine, and for its end', remedies, async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    for (let reboots = 0; reboots < 2; reboots++) {
      await medic.deliver(world.report('web-1', { mode: 'drain', remedy: 'reboot' }));
      await medic.sweepFor(7);
    }
    await world.taint('web-2', 'node-medic/bad=quarantine:NoSchedule');
    await medic.sweepFor(5);
    await world.advance(HOUR);
    await medic.sweepFor(2);
    expect(await stored(medic)).toEqual(['web-1 rebooted', 'web-1 rebooted', 'web-2 quarantined', 'web-2 terminated']);
    expect(onBus(world).map(({ detail }) => `${detail.remedy} ${detail.podsEvicted}`)).toEqual([
      'reboot 1',
      'reboot 0',
      'quarantine 0',
      'replace 0',
    ]);
  });

  scenario(
    'confirms a reboot or a quarantine whose reply was lost by what follows',
    remedies,
    async ({ world, medic }) => {
      for (const action of ['ec2:RebootInstances', 'autoscaling:EnterStandby']) world.wire.intercept(action, loseReply);
      await world.taint('web-1', 'node-medic/bad=reboot:NoSchedule');
      await world.taint('web-2', 'node-medic/bad=quarantine:NoSchedule');
      await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
      expect(await stored(medic)).toContain('web-1 rebooted?');
      await medic.sweepFor(7);
      expect(await stored(medic)).toEqual(['web-1 rebooted', 'web-2 quarantined']);
    },
  );

  scenario('records a machine that is ended in Standby after its Node was deleted', {}, async ({ world, medic }) => {
    const { id } = world.instanceOf('web-1');
    await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
    await medic.reap();
    await world.call('DELETE', '/api/v1/nodes/web-1');
    await medic.sweepFor(10);
    expect(await stored(medic)).toEqual([`${id} terminated`]);
  });

  scenario(
    "records the removal of Karpenter's node",
    { config: { removal: { karpenter: true } }, nodePools: [{ name: 'general', size: 2 }] },
    async ({ world, medic }) => {
      const node = (await world.nodeNames()).find((name) => !name.startsWith('web'));
      await world.taint(node);
      await medic.sweepFor(3);
      expect(onBus(world)).toMatchObject([{ detail: { node, group: 'general', outcome: 'terminated' } }]);
    },
  );

  scenario(
    'a slow terminate step keeps its record while later passes plan otherwise',
    { timed: true },
    async (stage) => {
      const { world, medic, terminated } = stage;
      const recordsTheCall = ({ action, input }) =>
        action === 'patch nodes' && /terminateAskedAt/.test(JSON.stringify(input));
      world.wire.intercept(recordsTheCall, async (_call, perform) => {
        await world.addPod({ name: 'agent', node: 'web-1', toleratesAll: true });
        await world.clock.sleep(6 * SECOND);
        return perform();
      });
      await medic.deliver(world.spotWarning('web-1'));
      await medic.sweepFor(2);
      expect([terminated(), await stored(medic)]).toEqual([['web-1'], ['web-1 terminated']]);
    },
  );

  scenario(
    'a NodeClaim whose deletion lost its reply, and was then refused, has its record',
    removal({ karpenter: true }, { timed: true, nodePools: [{ name: 'kp', size: 2 }] }),
    async ({ world, medic }) => {
      world.wire.intercept('delete nodeclaims', loseReply);
      world.wire.intercept('delete nodeclaims', () => failure(401, 'Unauthorized'));
      await world.taint('kp-1');
      await expect(medic.reap()).rejects.toThrow('401');
      await medic.sweepFor(3);
      expect(await stored(medic)).toEqual(['kp-1 terminated']);
    },
  );

  scenario(
    'has an event for each of 900 nodes that go at once with long notes',
    removal(
      { maxInFlight: '100%', quietPeriod: 0 },
      { timed: true, groups: [{ name: 'web', size: 900, managed: false }] },
    ),
    async ({ world, medic, terminated }) => {
      const metadata = { annotations: { 'node-medic/note': 'ディスクの障害'.repeat(60) } };
      const spec = { taints: [{ key: 'node-medic/bad', effect: 'NoSchedule' }] };
      for (const name of await world.nodeNames()) await world.patchNode(name, { metadata, spec });
      await medic.reap();
      expect([
        terminated().length,
        new Set(onBus(world).map(({ detail }) => detail.node)).size,
        onBus(world).length,
      ]).toEqual([900, 900, 900]);
    },
  );

  scenario(
    'names the launch template where Auto Scaling names no image',
    { groups: [{ name: 'web', size: 3, managed: false }] },
    async ({ world, medic }) => {
      await world.taint('web-1');
      await medic.reap();
      expect(onBus(world).map(({ detail }) => detail.image)).toEqual([expect.stringMatching(/web.*:1$/)]);
    },
  );

  scenario(
    'is narrowed by dates, counts by group, and tells the queue from the drain',
    {},
    async ({ world, medic, kubeCommand }) => {
      const today = () => new Date(world.clock.now()).toISOString().slice(0, 10);
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(1);
      await world.advance(2 * HOUR);
      await world.finishPod('job');
      await medic.reap();
      const first = today();
      await world.advance(48 * HOUR);
      await world.taint('web-2');
      await medic.sweepFor(2);
      const nodesIn = async (flags) =>
        (await kubeCommand(`history ${flags} -o json`)).json.entries.map(({ node }) => node);
      expect([
        await nodesIn(`--since ${first} --until ${first}`),
        await nodesIn('--until 1d'),
        await nodesIn('--since 1d'),
      ]).toEqual([['web-1'], ['web-1'], ['web-2']]);
      expect((await kubeCommand('history --by group -o json')).json.summary).toMatchObject([
        { value: 'web', count: 2 },
      ]);
      expect((await kubeCommand('history --node web-1')).stdout.replace(/\s+/g, ' ')).toMatch(
        /2h1m until its turn, then wait for 1\ds/,
      );
      expect(await kubeCommand('history --since 01/02/2027')).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/begin with its year/),
      });
    },
  );
});
