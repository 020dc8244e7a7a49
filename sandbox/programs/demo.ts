// npm start: the real handlers against the embedded cluster, on a clock that skips the waiting.
import { MINUTE } from '../../shared/basics/time.js';
import { pathOf } from '../cluster/routes.js';
import { story } from './story.js';

console.log('node-medic, on a stand-in cluster and a stand-in AWS. Times are simulated.');

await story(
  '1. Storage fails on one node: its old job runs on, but new pods hang',
  {
    config: { health: { stuckPods: true } },
    group: { name: 'web', size: 3 },
    shown: ['Reported', 'Terminated'],
  },
  async ({ world, medic, say }) => {
    const startJob = async (name: string, node: string): Promise<void> => {
      await world.addVolume(name, { storageClass: 'ebs' });
      await world.addPod({ name, node, volume: name, ownerName: name });
    };
    await startJob('training', 'web-1');
    await medic.sweepFor(1);
    world.breakPods({ failsWith: 'FailedMount', node: 'web-1' });
    for (const name of ['a', 'b', 'c']) await startJob(name, 'web-1');
    await startJob('d', 'web-2');
    say('new pods: three on web-1, and one on web-2');
    const evicted = () => world.wire.callsTo('create pods/eviction').map(({ name }) => name);
    await medic.sweepUntil('the stuck pods are evicted', () => evicted().length > 0);
    say(`${evicted().join(', ')} are evicted, so that they can run elsewhere; the old job runs on`);
    await medic.sweepFor(10);
    await world.finishPod('training');
    say('the old job ends');
    await medic.sweepUntil('the replacement is Ready', async () => (await world.readyNodes()).includes('web-4'));
  },
);

await story(
  '2. A CI group is rotated, and its jobs finish',
  { group: { name: 'ci', size: 2 }, shown: ['Terminated'] },
  async ({ world, medic, group, say }) => {
    const old = await world.nodeNames();
    let fewest = old.length;
    world.onTick = async () => {
      fewest = Math.min(fewest, (await world.readyNodes()).length);
    };
    for (const [index, node] of old.entries()) {
      await world.addPod({ name: `build-${index}`, node, runsFor: (index + 1) * 20 * MINUTE });
      await world.taint(node, 'node-medic/bad=rotate:PreferNoSchedule');
    }
    say('kubectl taint nodes --all node-medic/bad=rotate:PreferNoSchedule; their jobs need 20m and 40m');
    await medic.sweepUntil('all are new', () => !group.instances.some(({ nodeName }) => old.includes(nodeName)), 60);
    say(`${world.wire.callsTo('create pods/eviction').length} pods evicted; never fewer than ${fewest} Ready nodes`);
  },
);

await story(
  '3. A GPU fault is cured by a reboot',
  {
    config: { removal: { reboot: { enabled: true } } },
    group: { name: 'gpu', size: 3, allocatable: { cpu: '8', pods: '110', 'nvidia.com/gpu': '1' } },
    shown: ['Reported', 'Rebooting', 'Rebooted'],
  },
  async ({ world, medic }) => {
    await medic.deliver(world.report('gpu-1', { reason: 'NvidiaXID63Error', remedy: 'reboot' }));
    await medic.sweep();
    await medic.sweepUntil('the mark is gone', async () => !(await world.taintOn('gpu-1')));
  },
);

await story('4. A broken checker is stopped', { group: { name: 'web', size: 10 } }, async ({ world, medic, say }) => {
  await world.addApp({ name: 'shop', replicas: 10 });
  const reported = (await world.nodeNames()).slice(0, 8);
  say(`events: Node Unhealthy, mode drain, for ${reported.length} of 10 nodes`);
  await medic.deliver(...reported.map((name) => world.report(name, { mode: 'drain' })));
  await medic.sweepFor(5);
  const evictions = world.wire.callsTo('create pods/eviction').length;
  say(`${medic.metric('OutageHeldNodes')} nodes held, which raises the alarm; ${evictions} pods evicted`);
});

const pool = { name: 'gpu', match: { name: 'gpu' }, onDemand: { max: 2, idleTimeout: '5m' }, claims: {} };

await story(
  '5. Two teams claim a machine from Kubernetes, one after the other',
  { config: { pools: [pool] }, group: { name: 'gpu' }, shown: ['ScaledUp', 'Claimed', 'Terminated'] },
  async ({ world, medic, group, say }) => {
    world.autoScaling.addGroup({ name: 'web', size: 1 });
    for (const namespace of ['vision', 'speech']) {
      const claim = { metadata: { name: 'train', namespace }, spec: { pool: 'gpu' } };
      const spec = { nodeSelector: { 'node-medic/claim': `train.${namespace}` } };
      await world.addNamespace(namespace);
      await world.create('poolclaims', claim);
      await world.addPod({ name: 'job', namespace, spec, runsFor: 10 * MINUTE });
      say(`team ${namespace} applies a PoolClaim, and a pod that selects it`);
      await medic.sweepUntil(
        'the job ends',
        async () => (await world.pod('job', namespace))?.status.phase === 'Succeeded',
      );
      await world.call('DELETE', pathOf('poolclaims', namespace, 'train'));
      say(`its job has run on ${(await world.pod('job', namespace))?.spec.nodeName}, and it deletes the claim`);
    }
    await medic.sweepUntil('the pool is empty', () => group.instances.length === 0);
  },
);
