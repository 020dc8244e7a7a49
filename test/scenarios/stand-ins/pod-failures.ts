import { describe, expect } from 'vitest';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { closeServer, listen } from '../../../sandbox/net.js';
import { faultServer } from '../../../sandbox/programs/faults.js';
import { HOUR, MINUTE } from '../../../shared/basics/time.js';
import { startPod } from '../../support/stuck-pods.js';
import { scenario } from '../scenario.js';

const select = async (world, resource, selector) =>
  (await world.call('GET', `${pathOf(resource)}?fieldSelector=${encodeURIComponent(selector)}`)).items;

const stuckPods = async (world) =>
  (await select(world, 'pods', 'status.phase=Pending,spec.nodeName!=')).map(({ metadata }) => metadata.name).sort();

async function addPodWithVolume(world, name, node, storageClass = 'ebs') {
  await world.addVolume(name, { storageClass });
  await world.addPod({ name, node, volume: name });
}

describe('pods under the stand-in kubelet', () => {
  scenario(
    'fail to mount on a bad node, if they are new, and start at the next try once it is mended',
    {},
    async ({ world }) => {
      await addPodWithVolume(world, 'old', 'web-1');
      const mend = world.breakPods({ failsWith: 'FailedMount', node: 'web-1' });
      await addPodWithVolume(world, 'new', 'web-1');
      await addPodWithVolume(world, 'elsewhere', 'web-2');
      await world.addPod({ name: 'plain', node: 'web-1' });
      await world.addPod({ name: 'unbound', requests: { cpu: '64' } });
      await world.advance(5 * MINUTE);
      const [event, ...others] = await select(world, 'events', 'reason=FailedMount,involvedObject.kind=Pod');
      expect([event.involvedObject.name, event.count, event.message, others]).toEqual([
        'new',
        6,
        expect.stringContaining('rpc error'),
        [],
      ]);
      expect(Date.parse(event.lastTimestamp) - Date.parse(event.firstTimestamp)).toBe(4.5 * MINUTE);
      mend();
      await world.advance(MINUTE);
      expect(await stuckPods(world)).toEqual(['new']);
      await world.advance(MINUTE);
      expect(await stuckPods(world)).toEqual([]);
    },
  );

  scenario("fail by their StorageClass, or all but those on the host's network", {}, async ({ world }) => {
    world.breakPods({ failsWith: 'FailedAttachVolume', storageClass: 'nfs' });
    await addPodWithVolume(world, 'ebs', 'web-1');
    await addPodWithVolume(world, 'nfs', 'web-1', 'nfs');
    world.breakPods({ failsWith: 'NoAddresses' });
    await world.addPod({ name: 'any', node: 'web-2' });
    await world.addPod({ name: 'host', node: 'web-2', spec: { hostNetwork: true } });
    expect(await stuckPods(world)).toEqual(['any', 'nfs']);
  });

  scenario('run a native sidecar while the main container cannot start', {}, async ({ world }) => {
    await world.addPod({ name: 'job', node: 'web-1', sidecar: true, failsWith: 'ImagePullBackOff' });
    expect((await world.pod('job')).status).toMatchObject({
      phase: 'Pending',
      initContainerStatuses: [{ name: 'proxy', state: { running: { startedAt: expect.any(String) } } }],
      containerStatuses: [{ state: { waiting: { reason: 'ImagePullBackOff' } } }],
    });
  });

  scenario('lose their Events an hour after the last try', {}, async ({ world }) => {
    world.eventExpiry.isOn = true;
    await world.addPod({ name: 'brief', node: 'web-1', failsWith: 'FailedMount', startsAfter: MINUTE });
    await world.addPod({ name: 'lasting', node: 'web-1', failsWith: 'FailedMount' });
    const names = async () =>
      (await select(world, 'events', 'reason=FailedMount')).map(({ involvedObject }) => involvedObject.name);
    await world.advance(HOUR - MINUTE);
    expect(await names()).toEqual(['brief', 'lasting']);
    await world.advance(5 * MINUTE);
    expect(await names()).toEqual(['lasting']);
  });

  scenario('turn unready when it dies, and are deleted 5 minutes later but stay', {}, async ({ world }) => {
    world.kubelet.evictsFromSilentNodes = true;
    for (const node of ['web-1', 'web-2']) {
      await world.addPod({ name: node, node, labels: { app: 'shop' } });
      await world.killKubelet(node);
    }
    await world.advance(4 * MINUTE);
    expect(await world.readyPodsOf('shop')).toEqual([]);
    await world.reviveKubelet('web-2');
    await world.advance(10 * MINUTE);
    expect(await world.readyPodsOf('shop')).toMatchObject([{ metadata: { name: 'web-2' } }]);
    expect((await world.pod('web-1')).metadata.deletionTimestamp).toBeDefined();
  });

  for (const [reason, status] of [
    [undefined, 422],
    ['Forbidden', 403],
  ]) {
    scenario(`cannot be evicted while an admission policy denies it with ${status}`, {}, async ({ world }) => {
      await world.addPod({ name: 'ledger-0', node: 'web-1' });
      const allow = await world.denyEvictions('audit', { pods: 'ledger-', message: 'ask finance first', reason });
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'ledger-0' } };
      const evict = () =>
        world.cluster.admin({ method: 'POST', path: `${pathOf('pods', 'default', 'ledger-0')}/eviction`, body });
      const message = `pods "ledger-0" is forbidden: ValidatingAdmissionPolicy 'audit' with binding 'audit' denied request: ask finance first`;
      expect(await evict()).toMatchObject({ status, body: { message } });
      await allow();
      expect((await evict()).status).toBe(201);
    });
  }
});

describe("the sandbox's own command", () => {
  scenario('breaks and mends what it is told to, and names what it does not know', {}, async ({ world, group }) => {
    const server = faultServer(world);
    const url = `http://127.0.0.1:${await listen(server)}`;
    const sandbox = async (text) =>
      (await fetch(url, { method: 'POST', body: JSON.stringify(text.split(' ')) })).text();
    const state = async () => [world.kubelet.faults.size, await world.readyNodes(), group.joins, group.templateVersion];
    const faults = ['mounts web-1', 'kubelet web-2 web-3', 'launches web', 'image web'];
    try {
      for (const fault of faults) await sandbox(`break ${fault}`);
      expect(await state()).toEqual([2, ['web-1'], false, 2]);
      for (const fault of faults) await sandbox(`mend ${fault}`);
      expect(await state()).toEqual([1, ['web-1', 'web-2', 'web-3'], true, 3]);
      expect(await sandbox('update wbe')).toBe('There is no group wbe. The groups are web.');
      world.instanceOf('web-1').tags = { 'cost-center': '42' };
      expect(await sandbox('instances web')).toMatch(/^i-\d+ {2}web-1 {2}InService {2}ami-\d+\n {4}cost-center=42\ni-/);
      expect(await sandbox('break mounts')).toMatch(/^Usage/);
    } finally {
      closeServer(server);
    }
  });
});

scenario(
  'an eviction with a resourceVersion is refused once the pod has changed, and else accepted',
  {},
  async ({ world }) => {
    world.breakPods({ failsWith: 'FailedMount', node: 'web-1' });
    await startPod(world, 'stuck', 'web-1');
    const path = pathOf('pods', 'default', 'stuck');
    const evictAs = async ({ metadata: { name, uid, resourceVersion } }) => {
      const deleteOptions = { preconditions: { uid, resourceVersion } };
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions };
      return (await world.cluster.admin({ method: 'POST', path: `${path}/eviction`, body })).status;
    };
    const before = await world.pod('stuck');
    const after = await world.patch(path, { metadata: { labels: { seen: 'yes' } } });
    expect([await evictAs(before), await evictAs(after)]).toEqual([409, 201]);
  },
);
