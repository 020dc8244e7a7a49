import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { aPod } from '../../sandbox/cluster/objects.js';
import { findProgram } from '../../scripts/layers.mjs';
import { cpuSeconds, interleave, invoke, ratio, report, spread, timed } from './figures.js';
import { inParallel, setStage } from './stage.js';

export const BARE = fileURLToPath(new URL('bare.mjs', import.meta.url));

/** Pods exit the moment that they are told to. Gives a function that stops it. */
function exitPodsAtOnce({ plane, world }) {
  const stop = new AbortController();
  const exited = new Set();
  const watch = async () => {
    for await (const { object: pod } of plane.admin.stream('/api/v1/pods?watch=true&resourceVersion=0', stop.signal)) {
      if (!pod.metadata.deletionTimestamp || exited.has(pod.metadata.uid)) continue;
      exited.add(pod.metadata.uid);
      void world.kubelet.removePod(pod);
    }
  };
  watch().catch((error) => stop.signal.aborted || console.error(error));
  return () => stop.abort();
}

/** 100 nodes of 10 pods, 10 at a time. */
async function drainWith(graceSeconds, title) {
  const stage = await setStage();
  const { world, plane } = stage;
  const reaper = stage.bundle('reaper', { removal: { quietPeriod: 0, maxInFlight: 10 } });
  const bare = stage.bundle('reaper', {}, BARE);
  let round = 0;
  let terminated = 0;
  world.autoScaling.onTerminate = ({ group, nodeName }) => {
    terminated++;
    queueMicrotask(() => {
      world.autoScaling.tick();
      world.autoScaling.tick();
      void Promise.all([stage.removeNode(nodeName), stage.register(group.instances.at(-1))]);
    });
  };

  const cpu = {};
  const measure = (name, work, mark?) => async () => {
    await world.cluster.clear();
    world.autoScaling.groups = [];
    const group = Object.assign(await stage.addGroup(`round${++round}`, 100), {
      bootTime: 0,
      shutdownTime: 0,
    });
    const nodes = group.instances.map(({ nodeName }) => nodeName);
    const spec = { terminationGracePeriodSeconds: graceSeconds };
    const pods = nodes.flatMap((node) =>
      Array.from({ length: 10 }, (_, index) => aPod({ name: `${node}-${index}`, node, spec })),
    );
    await inParallel(pods, async (pod) =>
      world.kubelet.setStatus(await world.create('pods', pod), { phase: 'Running' }),
    );
    if (mark) await inParallel(nodes, (name) => world.taint(name, mark));
    const stopKubelet = exitPodsAtOnce(stage);
    await delay(1500);
    const before = cpuSeconds();
    const ms = await timed(() => work(nodes));
    cpu[name] = Object.entries(cpuSeconds()).map(([program, seconds]) => [program, seconds - (before[program] ?? 0)]);
    stopKubelet();
    if ((await world.cluster.list('pods')).length > 0) throw new Error('pods were left');
    return ms / 1000;
  };

  const counts = {};
  const times = await interleave(Number(process.env.ROUNDS ?? 3), {
    ours: measure(
      'ours',
      async () => {
        terminated = 0;
        counts.ours = (await invoke(reaper)).requests;
        if (terminated !== 100) throw new Error(`one run terminated ${terminated} nodes`);
      },
      'node-medic/bad=drain:PreferNoSchedule',
    ),
    bare: measure('bare', async (nodes) => {
      counts.bare = (await invoke(bare, { nodes })).requests;
    }),
    // A process for each node, so that each has kubectl's rate limit to itself.
    kubectl: measure('kubectl', (nodes) => {
      const flags = ['--kubeconfig', plane.kubeconfig, '--cache-dir', `${plane.kubeconfig}.cache`];
      const drainOne = (name: string) => promisify(execFile)(findProgram('kubectl'), ['drain', ...flags, name]);
      return pMap(nodes, drainOne, { concurrency: 10 });
    }),
  });
  const [toKubectl, toBare] = [ratio(times.ours, times.kubectl), ratio(times.ours, times.bare)];
  report(title, `${spread(times.ours, 's')}, ${counts.ours.length} calls`);
  report('… against kubectl drain', `${spread(times.kubectl, 's')}: ${toKubectl.toFixed(2)}x`, toKubectl < 1);
  report(
    '… against bare HTTPS',
    `${spread(times.bare, 's')}, ${counts.bare.length} calls: ${toBare.toFixed(2)}x`,
    toBare <= 1.2,
  );
  for (const [name, requests] of Object.entries<any>(counts)) {
    const kinds = requests.map((request) =>
      request.replace(/\?.*|\/api\/v1|\/namespaces\/[^/]+/g, '').replace(/\/round[^/]+/, '/*'),
    );
    report(
      `… calls of ${name}`,
      [...new Set(kinds)].map((kind) => `${kinds.filter((each) => each === kind).length} ${kind}`).join(', '),
    );
    const busy = cpu[name].filter(([, seconds]) => seconds >= 0.1);
    report(
      `… CPU of the last run of ${name}`,
      busy.map(([program, seconds]) => `${program} ${seconds.toFixed(1)} s`).join(', '),
    );
  }
  await stage.close();
}

export async function drain() {
  await drainWith(30, 'Drain and terminate 100 nodes');
  await drainWith(0, 'The same, with pods that have no grace period');
}
