// What health.stuckPods finds, and what it leaves alone.
import { describe, expect } from 'vitest';
import { MINUTE } from '../../shared/basics/time.js';
import { breakNode, finding, reportedNodes, STUCK, startPod, stuckPodReports } from '../support/stuck-pods.js';
import { scenario } from './scenario.js';

describe('a node on which new pods cannot start', () => {
  scenario('is reported, loses its stuck pods, and goes when its old job has finished', finding(), async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    await breakNode(stage);
    await medic.sweepFor(4);
    expect(await reportedNodes(world)).toEqual([]);
    await medic.sweep();
    expect((await world.node('web-1')).spec.unschedulable, 'in the first sweep after 5 minutes').toBe(true);
    await medic.sweepFor(2);
    expect([disrupted(), terminated()]).toEqual([STUCK, []]);
    expect((await world.eventsOn('web-1'))[0]).toContain(
      'PodsCannotStart from node-medic/stuck-pods (default/a, default/b, default/c cannot start because of FailedMount, though a like pod, default/fine, has since started on web-2)',
    );
    await world.finishPod('old');
    await medic.sweepUntil('the node goes', () => terminated().length > 0, 4);
    expect([disrupted(), terminated()]).toEqual([STUCK, ['web-1']]);
  });

  for (const failure of ['FailedAttachVolume', 'FailedCreatePodSandBox', 'CreateContainerError']) {
    scenario(`is reported for ${failure} in pods of different owners`, finding(), async (stage) => {
      await breakNode(stage, failure, () => (failure === 'FailedAttachVolume' ? {} : { storageClass: null }));
      await stage.medic.sweepFor(5);
      expect(await stuckPodReports(stage.world)).toEqual({
        'web-1': expect.objectContaining({ reason: 'PodsCannotStart', message: expect.stringContaining(failure) }),
      });
    });
  }

  scenario('is reported for one workload once a pod of that workload starts elsewhere', finding(), async (stage) => {
    const { world, medic } = stage;
    await breakNode(stage, 'FailedMount', () => ({ controller: 'shop' }));
    await medic.sweepFor(7);
    expect(await reportedNodes(world)).toEqual([]);
    await startPod(world, 'replica', 'web-3', { controller: 'shop' });
    await medic.sweepFor(4);
    expect(await reportedNodes(world)).toEqual(['web-1']);
  });
});

describe('no node is reported', () => {
  const expectNothing = async ({ world, medic, disrupted, terminated }, minutes = 7) => {
    await medic.sweepFor(minutes);
    expect([await reportedNodes(world), disrupted(), terminated()]).toEqual([[], [], []]);
  };

  const NOT_THE_NODES = {
    'wait for a Secret that does not exist': 'SecretNotFound',
    'wait for a ConfigMap that does not exist': 'ConfigMapNotFound',
    'wait for volumes that are in use elsewhere': 'MultiAttach',
    'find the subnet full': 'NoAddresses',
    'cannot pull their image': 'ImagePullBackOff',
    'have a container that is configured wrongly': 'CreateContainerConfigError',
  };
  for (const [what, failure] of Object.entries(NOT_THE_NODES)) {
    scenario(`when three pods ${what}`, finding(), async (stage) => {
      await breakNode(stage, failure);
      await expectNothing(stage);
    });
  }

  scenario('when a file server is down, and all its new pods went to one node', finding(), async (stage) => {
    stage.world.breakPods({ failsWith: 'FailedMount', storageClass: 'nfs' });
    for (const name of STUCK) await startPod(stage.world, name, 'web-1', { storageClass: 'nfs' });
    await startPod(stage.world, 'fine', 'web-2');
    await expectNothing(stage);
  });

  scenario('when three replicas with a bad network annotation land on one node', finding(), async (stage) => {
    const { world } = stage;
    world.breakPods({ failsWith: 'BadNetworkAnnotation', app: 'shop' });
    for (const name of STUCK) await startPod(world, name, 'web-1', { controller: 'shop', owner: 'ReplicaSet' });
    await stage.medic.sweepFor(1);
    await startPod(world, 'fine', 'web-2');
    await expectNothing(stage);
  });

  scenario('when two workloads that are broken in different ways land on one node', finding(), async (stage) => {
    const { world } = stage;
    world.breakPods({ failsWith: 'CreateContainerError', app: 'db' });
    world.breakPods({ failsWith: 'BadNetworkAnnotation', app: 'shop' });
    for (const name of STUCK) await startPod(world, name, 'web-1', { controller: 'db', owner: 'ReplicaSet' });
    await startPod(world, 'd', 'web-1', { controller: 'shop', owner: 'ReplicaSet' });
    await stage.medic.sweepFor(1);
    await startPod(world, 'fine', 'web-2');
    await expectNothing(stage);
  });

  scenario('when three pods pull a large image for 20 minutes', finding(), async (stage) => {
    for (const name of STUCK) await startPod(stage.world, name, 'web-1', { startsAfter: 20 * MINUTE });
    await startPod(stage.world, 'fine', 'web-2');
    await expectNothing(stage, 21);
  });

  scenario('when the mounts failed, but a like pod has started on the node since', finding(), async (stage) => {
    const { world } = stage;
    const mend = await breakNode(stage);
    world.breakPods({ failsWith: 'FailedMount', when: ({ metadata }) => STUCK.includes(metadata.name) });
    mend();
    await startPod(world, 'later', 'web-1');
    await expectNothing(stage);
  });

  scenario('when only two pods are stuck', finding(), async (stage) => {
    await breakNode(stage, 'FailedMount', (name) => (name === 'c' ? { storageClass: null } : {}));
    await expectNothing(stage);
  });

  scenario(
    'when the runtime fails everywhere, after three pods have pulled a large image',
    finding(),
    async (stage) => {
      const { world, medic } = stage;
      for (const name of STUCK) await startPod(world, name, 'web-1', { startsAfter: 3 * MINUTE });
      await startPod(world, 'fine', 'web-2');
      await medic.sweepFor(2);
      world.breakPods({ failsWith: 'CreateContainerError' });
      await expectNothing(stage);
    },
  );

  scenario('when a pod that had its volume before an outage starts during it', finding(), async (stage) => {
    const { world, medic } = stage;
    await startPod(world, 'slow', 'web-2', { startsAfter: 3 * MINUTE });
    await medic.sweepFor(1);
    world.breakPods({ failsWith: 'FailedMount', when: ({ metadata }) => metadata.name !== 'slow' });
    for (const name of STUCK) await startPod(world, name, 'web-1');
    await expectNothing(stage);
  });

  scenario(
    "when an outage has ended, and stuck pods only wait for the kubelet's next try",
    finding(),
    async (stage) => {
      const { world, medic } = stage;
      const mend = world.breakPods({ failsWith: 'FailedMount' });
      for (const name of STUCK) await startPod(world, name, 'web-1');
      await medic.sweepFor(7);
      mend();
      await startPod(world, 'fine', 'web-2');
      await medic.sweep();
      expect((await world.pod('a')).status.phase).toBe('Pending');
      await expectNothing(stage, 3);
    },
  );
});
