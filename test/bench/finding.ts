// BENCH_NODES=200 npm run bench -- finding plays it at a smaller size.
import { aPod, aVolume } from '../../sandbox/cluster/objects.js';
import { FAILURES } from '../../sandbox/cluster/pod-failures.js';
import { runningStatus, waitingStatus } from '../../sandbox/cluster/pod-status.js';
import { eventually } from '../../sandbox/net.js';
import { TimedMedic } from '../../sandbox/timed/medic.js';
import { World } from '../../sandbox/world.js';
import { chunks } from '../../shared/basics/collections.js';
import { HOUR, MINUTE, SECOND, timestamp } from '../../shared/basics/time.js';
import { TIMEOUT_SECONDS } from '../../shared/names/functions.js';
import { STUCK, startPod } from '../support/stuck-pods.js';
import { interleave, invoke, ratio, report, spread } from './figures.js';
import { setStage } from './stage.js';

const NODES = Number(process.env.BENCH_NODES ?? 5000);
const [GROUP_SIZE, PODS_PER_NODE] = [Math.min(250, NODES), 10];
const FOR = 5 * MINUTE;

const ALL_ON = {
  health: { stuckPods: true, missingNodes: true },
  removal: { moveServices: true, maxAge: '30d', gates: [{ name: 'logs', at: 'beforeRemedy' }] },
};

const range = (length) => Array.from({ length }, (_, index) => index);
const field = (outcomes, name) => outcomes.map((outcome) => outcome[name]);
const number = (value) => value.toLocaleString('en-US');

/** Virtual time from the third stuck pod to the cordon, if that pod comes `offset` after a scheduled sweep. */
async function timeToCordon(offset) {
  const world = new World({ health: { stuckPods: true } });
  await world.start({ name: 'web', size: 6 });
  await startPod(world, 'old', 'web-1');
  new TimedMedic(world, {}).deploy().startSchedule();
  await world.advance(MINUTE + offset);
  world.breakPods({ failsWith: 'FailedMount', node: 'web-1' });
  for (const name of STUCK) await startPod(world, name, 'web-1');
  await startPod(world, 'fine', 'web-2');
  const stuckAt = world.clock.now();
  while (!(await world.node('web-1')).spec.unschedulable) {
    if (world.clock.now() - stuckAt > HOUR) throw new Error('the node was not cordoned');
    await world.advance(100);
  }
  world.timeline.stop();
  return world.clock.now() - stuckAt;
}

async function reaction() {
  const late = [];
  for (const seconds of [1, 15, 30, 45, 59]) late.push(((await timeToCordon(seconds * SECOND)) - FOR) / SECOND);
  // One sweep is the minute until it starts, and the seconds that it runs.
  report('Third stuck pod to the cordon', `for + ${spread(late, 's')} of virtual time`, Math.max(...late) <= 62);
}

/** Straight into etcd, since the API server would take minutes to create this many pods and set their status. */
async function store({ plane, world }, resource, kind, objects) {
  const base64 = (text) => Buffer.from(text).toString('base64');
  const put = ({ metadata, ...rest }) => {
    const stored = {
      ...rest,
      apiVersion: 'v1',
      kind,
      metadata: { ...metadata, namespace: 'default', uid: metadata.name },
    };
    return {
      requestPut: {
        key: base64(`/registry/${resource}/default/${metadata.name}`),
        value: base64(JSON.stringify(stored)),
      },
    };
  };
  for (const batch of chunks<any>(objects, 100)) {
    const reply = await fetch(`${plane.etcd}/v3/kv/txn`, {
      method: 'POST',
      body: JSON.stringify({ success: batch.map(put) }),
    });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`etcd refused ${resource}: ${text}`);
  }
  const last = `/api/v1/${resource}?resourceVersion=0&fieldSelector=metadata.name=${objects.at(-1).metadata.name}`;
  await eventually(
    `the API server has the ${resource}`,
    async () => (await world.call('GET', last)).items.length > 0,
    120,
  );
}

function aPodWith(statusOf, options) {
  const pod: any = aPod({ ownerName: options.name, ...options });
  return { ...pod, status: { phase: 'Pending', ...statusOf(pod) } };
}

const runningSince = (time, options) => aPodWith((pod) => runningStatus(pod, time, time, time), options);

async function idleSweep(stage, nodeNames) {
  const longAgo = Date.now() - HOUR;
  const podsOn = (node) =>
    range(PODS_PER_NODE).map((index) => runningSince(longAgo, { name: `${node}-${index}`, node }));
  await store(stage, 'pods', 'Pod', nodeNames.flatMap(podsOn));
  const [on, off] = [stage.bundle('reaper', ALL_ON), stage.bundle('reaper')];
  const contenders = { on: () => invoke(on), off: () => invoke(off) };
  await interleave(2, contenders);
  const runs = await interleave(7, contenders);
  const [withKeys, without] = [field(runs.on, 'ms'), field(runs.off, 'ms')];
  report(
    `Idle sweep of ${number(NODES)} nodes and ${number(NODES * PODS_PER_NODE)} pods, new keys on`,
    `${spread(withKeys, 'ms')}; off ${spread(without, 'ms')}: ${ratio(withKeys, without).toFixed(2)}x`,
    ratio(withKeys, without) <= 1.3,
  );
  for (const bundle of [on, off]) bundle.stop();
}

/** Three pods hang on each of a third of the nodes, so that all of those are suspect. Pods with no volume go on starting. */
async function storageOutage(stage, nodeNames) {
  const [since, lately] = [Date.now() - 10 * MINUTE, Date.now() - 4 * MINUTE];
  const stuck = range(NODES).map((index) => ({ name: `stuck-${index}`, node: nodeNames[Math.floor(index / 3)] }));
  const failureOf = ({ name }) => ({
    metadata: { name: `${name}.1` },
    involvedObject: { kind: 'Pod', namespace: 'default', name, uid: name },
    reason: 'FailedMount',
    message: FAILURES.FailedMount.message,
    firstTimestamp: timestamp(since),
    lastTimestamp: timestamp(Date.now()),
  });
  const claims = stuck.map(({ name }) => aVolume(name, { storageClass: 'ebs' }).claim);
  await store(stage, 'persistentvolumeclaims', 'PersistentVolumeClaim', claims);
  await store(stage, 'events', 'Event', stuck.map(failureOf));
  await store(stage, 'pods', 'Pod', [
    ...stuck.map((options) => aPodWith((pod) => waitingStatus(pod, since), { ...options, volume: options.name })),
    ...nodeNames.map((node) => runningSince(lately, { name: `${node}-new`, node })),
  ]);

  const reaper = stage.bundle('reaper', ALL_ON);
  const { runs } = await interleave(3, { runs: () => invoke(reaper) });
  const requests = field(runs, 'requests').flat();
  if (!requests.some((request) => request.includes('/persistentvolumeclaims'))) throw new Error('no node was suspect');
  const reports = requests.filter((request) => /^PATCH .*\/nodes\//.test(request)).length;
  const [seconds, peak] = [field(runs, 'ms').map((ms) => ms / SECOND), Math.max(...field(runs, 'peakMb'))];
  report(
    `… with ${number(NODES)} stuck pods in a storage outage`,
    `${reports} writes to nodes; ${spread(seconds, 's')}; ${peak.toFixed(0)} MB`,
    reports === 0 && peak < 256 && Math.max(...seconds) < TIMEOUT_SECONDS.reaper,
  );
}

export async function finding() {
  await reaction();
  const stage = await setStage({ controllers: false });
  await stage.world.reconfigure(ALL_ON);
  for (const index of range(NODES / GROUP_SIZE)) await stage.addGroup(`group${index}`, GROUP_SIZE);
  const nodeNames = field(stage.world.autoScaling.instances(), 'nodeName');
  await idleSweep(stage, nodeNames);
  await storageOutage(stage, nodeNames);
  await stage.close();
}
