// Empties nodes that run services and jobs, beside kubectl drain. NODES=6 gives a smaller run.
import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { Bundle, environmentFor } from '../../sandbox/bundles.js';
import { startControlPlane } from '../../sandbox/cluster/control-plane.js';
import { isFinished, isHealthy } from '../../sandbox/cluster/matching.js';
import { aPod, aWorkload } from '../../sandbox/cluster/objects.js';
import { serve } from '../../sandbox/endpoints.js';
import { Medic } from '../../sandbox/medic.js';
import { World } from '../../sandbox/world.js';
import { findProgram } from '../../scripts/layers.mjs';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { invoke, report, timed } from './figures.js';
import { inParallel } from './stage.js';

const NODES = Number(process.env.NODES ?? 30);
const AT_ONCE = Math.ceil(NODES / 3);
/** With a bad image neither side can finish. This is our `joinTimeout` then, and kubectl's `--timeout`. */
const PATIENCE = '15s';
const CLI = fileURLToPath(new URL('../../dist/cli.mjs', import.meta.url));

const run = promisify(execFile);

const several = (length, make) => Array.from({ length: Math.ceil(length) }, (_, index) => make(index));

const DEPLOYMENTS = [
  ...several(NODES / 2, (index) => ({ name: `single-${index}`, replicas: 1 })),
  ...several(NODES / 3, (index) => ({ name: `plain-${index}`, replicas: 3 })),
  ...several(NODES / 3, (index) => ({ name: `budgeted-${index}`, replicas: 3, hasBudget: true })),
];

async function until(what, probe) {
  for (const deadline = Date.now() + 3 * MINUTE; !(await probe()); await delay(100))
    if (Date.now() > deadline) throw new Error(`expected within 3 minutes that ${what}`);
}

/** Follows every change to a pod, so that no gap falls between two looks. */
class Tally {
  readonly pods = new Map();
  readonly jobsEnded = new Set();
  readonly reachedZero = new Set();
  isCounting = false;
  private readonly downSince = new Map();
  private downMs = 0;

  readyOf = (app) => [...this.pods.values()].filter((pod) => pod.metadata.labels?.app === app && isHealthy(pod)).length;

  isAllReady = () => DEPLOYMENTS.every(({ name, replicas }) => this.readyOf(name) >= replicas);

  secondsDown = () => [...this.downSince.values()].reduce((sum, at) => sum + Date.now() - at, this.downMs) / SECOND;

  async follow(plane, stop) {
    for await (const { type, object: pod } of plane.admin.stream('/api/v1/pods?watch=true', stop)) {
      const { uid, labels: { app } = {} as any, deletionTimestamp } = pod.metadata;
      const wasRunning = this.pods.has(uid) && !isFinished(this.pods.get(uid));
      if (type === 'DELETED') this.pods.delete(uid);
      else this.pods.set(uid, pod);
      if (!app && deletionTimestamp && wasRunning) this.jobsEnded.add(uid);
      if (app && this.isCounting) this.note(app);
    }
  }

  private note(app) {
    const since = this.downSince.get(app);
    if (this.readyOf(app) === 0) {
      this.reachedZero.add(app);
      this.downSince.set(app, since ?? Date.now());
    } else if (since) {
      this.downMs += Date.now() - since;
      this.downSince.delete(app);
    }
  }
}

/** A job ends by itself once it is alone on its cordoned node, so that no time is spent waiting for jobs. */
async function finishLoneJobs(world, tally) {
  const running = [...tally.pods.values()].filter((pod) => !isFinished(pod));
  for (const job of running.filter(({ metadata }) => !metadata.labels?.app && !metadata.deletionTimestamp)) {
    const isAlone = running.every((pod) => pod === job || pod.spec.nodeName !== job.spec.nodeName);
    if (isAlone && (await world.node(job.spec.nodeName))?.spec.unschedulable) await world.kubelet.finish(job);
  }
}

async function addWorkloads(world, nodes) {
  await inParallel(DEPLOYMENTS, async ({ name, replicas, hasBudget }) => {
    await world.create('deployments', aWorkload({ name, replicas, readyAfter: 5 * SECOND }));
    if (hasBudget) await world.addBudget(name, name, { maxUnavailable: 1 });
  });
  const withJobs = nodes.filter((_, index) => index % 3 === 0);
  await inParallel(withJobs, (node) => world.create('pods', aPod({ name: `job-${node}`, node })));
}

async function roll({ world, plane, awsUrl, nodes, isBad }) {
  const reaper = new Bundle('reaper', environmentFor(world.config, awsUrl));
  const medic = new Medic(world, awsUrl);
  const gone = new Set();
  world.autoScaling.onTerminate = ({ nodeName }) => gone.add(nodeName);
  const isPaused = async () => Object.values((await medic.ledger()).groups).some(({ failures }) => failures?.retryAt);
  await run(process.execPath, [CLI, 'roll', 'old', '--mode', 'wait', '--yes', '--kubeconfig', plane.kubeconfig]);
  let isOver = false;
  const sweeping = (async () => {
    while (!isOver) await invoke(reaper);
  })();
  try {
    await Promise.race([sweeping, until('the roll ends', isBad ? isPaused : () => gone.size === nodes.length)]);
  } finally {
    isOver = true;
    reaper.stop();
  }
  return gone.size;
}

async function kubectlDrain({ world, plane, nodes, isBad }) {
  // A roll does the same, to keep pods from moving twice.
  await inParallel(nodes, (name) => world.taint(name, 'example.com/old:PreferNoSchedule'));
  const flags = ['--kubeconfig', plane.kubeconfig, '--cache-dir', `${plane.kubeconfig}.cache`];
  let emptied = 0;
  const drainOne = async (name) => {
    try {
      await run(findProgram('kubectl'), ['drain', ...flags, `--timeout=${isBad ? PATIENCE : '3m'}`, name]);
      emptied++;
    } catch (error) {
      if (!isBad || !/timeout|deadline/.test(error.stderr)) throw error;
    }
  };
  await pMap(nodes, drainOne, { concurrency: AT_ONCE });
  return emptied;
}

/** As many empty nodes stand ready as are to be emptied, and machines start and stop at once. */
async function measure(plane, title, empty, { isBad = false, keys = {} } = {}) {
  const removal = { moveServices: true, watch: true, soak: 0, maxInFlight: AT_ONCE, ...keys };
  const world = new World({ removal }, { plane, realTime: true });
  const { awsUrl, close } = await serve(world, plane.server);
  await world.cluster.clear();
  const instant = { size: NODES, max: NODES, bootTime: 0, shutdownTime: 0 };
  const [old] = await world.start({ name: 'old', ...instant });
  // EKS's own hook would only add its delay to each termination.
  old.hooks = [];
  const nodes = await world.nodeNames();
  const [tally, stop, stopTicking] = [new Tally(), new AbortController(), world.keepTicking(100)];
  tally.follow(plane, stop.signal).catch((error) => stop.signal.aborted || console.error(error));
  await addWorkloads(world, nodes);
  await until('the services are Ready', tally.isAllReady);
  world.autoScaling.addGroup({ name: 'new', ...instant });
  await until('the new nodes are Ready', async () => (await world.readyNodes()).length === 2 * NODES);
  if (isBad) world.breakPods({ failsWith: 'CrashLoopBackOff', when: ({ spec }) => !nodes.includes(spec.nodeName) });
  world.onTick = () => finishLoneJobs(world, tally);

  tally.isCounting = true;
  let emptied = 0;
  const ms = await timed(async () => {
    emptied = await empty({ world, plane, awsUrl, nodes, isBad });
    if (!isBad) await until('the services are Ready again', tally.isAllReady);
  });
  const { reachedZero, jobsEnded } = tally;
  const harm = `${reachedZero.size} of ${DEPLOYMENTS.length} Deployments had no Ready pod, for ${tally.secondsDown().toFixed(0)} s in all; ${jobsEnded.size} jobs ended`;
  const isMet = empty === roll ? reachedZero.size + jobsEnded.size === 0 : undefined;
  report(title, `${(ms / SECOND).toFixed(1)} s, ${emptied} of ${NODES} nodes emptied; ${harm}`, isMet);
  stop.abort();
  await stopTicking();
  close();
  return ms;
}

export async function services() {
  const plane = await startControlPlane();
  try {
    const theirs = await measure(plane, 'Good image: kubectl drain', kubectlDrain);
    for (const [title, keys] of [
      ['no quiet period', { quietPeriod: 0 }],
      ['the usual quiet period', {}],
    ] as const) {
      const ratio = (await measure(plane, `Good image: a roll with ${title}`, roll, { keys })) / theirs;
      report('… against kubectl drain', `${ratio.toFixed(2)}x`, ratio <= 2);
    }
    await measure(plane, 'Bad image: kubectl drain', kubectlDrain, { isBad: true });
    const keys = { quietPeriod: 0, joinTimeout: PATIENCE };
    await measure(plane, 'Bad image: a roll, until it pauses itself', roll, { isBad: true, keys });
  } catch (error) {
    // Stopping the control plane breaks the stand-ins' connections, and their errors would hide this one.
    console.error(error);
    process.exitCode = 1;
  } finally {
    await plane.stop();
  }
}
