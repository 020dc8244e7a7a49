// On the real control plane these run against the real controllers, which holds the embedded ones to the same behaviour.
import { describe, expect } from 'vitest';
import { podPath } from '../../../sandbox/cluster/api.js';
import { pathOf } from '../../../sandbox/cluster/routes.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { scenario } from '../scenario.js';

const namesOf = (pods) => pods.map(({ metadata }) => metadata.name).sort();

const hasPods = (world, app, all, ready) =>
  world.until(`${app} has ${all} pods, ${ready} of them Ready`, async () => {
    const started = (await world.podsOf(app)).filter(({ status }) => status.containerStatuses);
    return started.length === all && (await world.readyPodsOf(app)).length === ready;
  });

const evict = async (world, pod) => {
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod.metadata.name } };
  return (await world.cluster.admin({ method: 'POST', path: `${podPath(pod)}/eviction`, body })).status;
};

describe('the controllers of workloads', () => {
  scenario("start a single replica's new pod first when its template changes", {}, async ({ world }) => {
    await world.addDeployment({ name: 'shop', readyAfter: 21 * SECOND, minAvailable: 1 });
    const [old] = await world.podsOf('shop');
    await world.restart('shop', { moved: 'once' });
    await hasPods(world, 'shop', 2, 1);
    await world.advance(20 * SECOND);
    expect(namesOf(await world.readyPodsOf('shop'))).toEqual([old.metadata.name]);
    await world.advance(SECOND);
    await hasPods(world, 'shop', 1, 1);
    expect(await world.pod(old.metadata.name)).toBeUndefined();

    await world.restart('shop', { moved: 'once' });
    expect((await world.deployment('shop')).metadata.generation).toBe(2);
  });

  scenario('stop a rollout at maxUnavailable when the new pods crash, and undo it', {}, async ({ world }) => {
    await world.addDeployment({ name: 'shop', replicas: 4 });
    const mend = world.breakPods({ failsWith: 'CrashLoopBackOff', app: 'shop' });
    await world.restart('shop', { moved: 'once' });
    await hasPods(world, 'shop', 5, 3);
    await world.advance(MINUTE);
    await world.until('the status has caught up', async () => (await world.deployment('shop')).status.replicas === 5);
    expect((await world.deployment('shop')).status).toMatchObject({
      observedGeneration: 2,
      updatedReplicas: 2,
      readyReplicas: 3,
    });

    const survivors = namesOf(await world.readyPodsOf('shop'));
    mend();
    await world.restart('shop', { moved: null });
    await hasPods(world, 'shop', 4, 4);
    expect(namesOf(await world.podsOf('shop'))).toEqual(expect.arrayContaining(survivors));
  });

  scenario('end the old pod first under Recreate, and do nothing while paused', {}, async ({ world }) => {
    await world.addDeployment({ name: 'shop', exitTakes: 10 * SECOND, controller: { strategy: { type: 'Recreate' } } });
    const [path, [old]] = [pathOf('deployments', 'default', 'shop'), await world.podsOf('shop')];
    await world.patch(path, { spec: { paused: true } });
    await world.restart('shop');
    await world.advance(MINUTE);
    expect(namesOf(await world.readyPodsOf('shop'))).toEqual([old.metadata.name]);
    await world.patch(path, { spec: { paused: false } });
    await hasPods(world, 'shop', 1, 0);
    await world.advance(11 * SECOND);
    await hasPods(world, 'shop', 1, 1);
  });

  scenario(
    "write a Deployment's status late, which outdates its resourceVersion",
    { timed: true },
    async ({ world }) => {
      await world.addDeployment({ name: 'shop', replicas: 2 });
      await world.advance(MINUTE);
      await world.patch(pathOf('deployments', 'default', 'shop'), { spec: { replicas: 1 } });
      await hasPods(world, 'shop', 1, 1);
      const { metadata, status } = await world.deployment('shop');
      expect([metadata.generation, status.observedGeneration, status.readyReplicas]).toEqual([2, 1, 2]);
      await world.advance(2 * SECOND);
      const patch = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { replicas: 3 } };
      await expect(world.patch(pathOf('deployments', 'default', 'shop'), patch)).rejects.toThrow('409');
    },
  );

  scenario("give a StatefulSet's pod a successor only when it has gone", {}, async ({ world }) => {
    await world.addStatefulSet({ name: 'db', replicas: 2, readyAfter: 5 * SECOND, exitTakes: 10 * SECOND });
    const old = await world.pod('db-0');
    await evict(world, old);
    await world.advance(9 * SECOND);
    expect(namesOf(await world.podsOf('db'))).toEqual(['db-0', 'db-1']);
    expect((await world.pod('db-0')).metadata.uid).toBe(old.metadata.uid);
    await world.advance(SECOND);
    await hasPods(world, 'db', 2, 1);
    expect((await world.pod('db-0')).metadata.uid).not.toBe(old.metadata.uid);
  });

  scenario('count only Ready pods towards a budget', {}, async ({ world }) => {
    await world.addDeployment({ name: 'shop', replicas: 3, readyAfter: MINUTE, maxUnavailable: 1 });
    const [first, second] = await world.podsOf('shop');
    await world.until('one may go', async () => (await evict(world, first)) === 201);
    await hasPods(world, 'shop', 3, 2);
    expect(await evict(world, second)).toBe(429);
    await world.advance(MINUTE);
    await world.until('the next may go', async () => (await evict(world, second)) === 201);
  });

  scenario("replace a DaemonSet's pod on a cordoned node, but not on a tainted one", {}, async ({ world }) => {
    for (const name of ['web-1', 'web-2']) await world.patchNode(name, { metadata: { labels: { logs: 'yes' } } });
    await world.addDaemonSet({ name: 'agent', spec: { nodeSelector: { logs: 'yes' } } });
    await world.taint('web-1');
    await world.patchNode('web-2', { spec: { unschedulable: true } });
    await world.advance(MINUTE);
    await hasPods(world, 'agent', 2, 2);
    for (const pod of await world.podsOf('agent')) await world.kubelet.finish(pod, 1);
    await world.until('only one is back', async () => {
      const pods = await world.readyPodsOf('agent');
      return pods.length === 1 && pods[0].spec.nodeName === 'web-2';
    });
    await world.untaint('web-1');
    await hasPods(world, 'agent', 2, 2);
  });

  scenario('run pods that crash only on nodes of a bad image', {}, async ({ world, group }) => {
    world.breakPods({ failsWith: 'CrashLoopBackOff', image: 'ami-bad' });
    world.autoScaling.newTemplateVersion(group, { image: 'ami-bad' });
    group.desired++;
    await world.advance(2 * MINUTE);
    for (const node of ['web-1', 'web-4']) await world.addPod({ name: node, node, labels: { app: 'shop' } });
    expect(namesOf(await world.readyPodsOf('shop'))).toEqual(['web-1']);
    expect((await world.pod('web-4')).status).toMatchObject({
      phase: 'Running',
      containerStatuses: [{ ready: false, state: { waiting: { reason: 'CrashLoopBackOff' } } }],
    });
  });
});
