import { setTimeout as delay } from 'node:timers/promises';
import { observePools } from '../../functions/pools/observe/observe.js';
import { readUnbound } from '../../functions/pools/observe/queue.js';
import { planPools } from '../../functions/pools/plan/plan.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { Medic } from '../../sandbox/medic.js';
import { interleave, invoke, median, ratio, report, spread } from './figures.js';
import { inParallel, setStage } from './stage.js';

const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
const POOLS = range(50).map((index) => ({
  name: `p${index}`,
  match: { name: `p${index}` },
  dedicated: true,
  exclusiveBy: 'job',
  onDemand: { max: 20 },
}));

/** The time includes the real scheduler's verdict on the pod. */
export async function poolReaction() {
  const stage = await setStage();
  const { world } = stage;
  const pools = [{ name: 'gpu', match: { name: 'gpu' }, onDemand: { max: 20, watch: true } }];
  await world.reconfigure({ pools });
  const group = await stage.addGroup('gpu', 1);
  group.max = 20;
  void stage.bundle('pools', { pools }).invoke();
  await delay(3000);
  let serial = 0;
  const addPod = () => world.create('pods', aPod({ name: `job${serial++}`, pool: 'gpu', requests: { cpu: '4' } }));
  await addPod();
  const scaleUp = async () => {
    await delay(1000);
    const before = group.desired;
    const startedAt = performance.now();
    await addPod();
    while (group.desired === before) await delay(5);
    return performance.now() - startedAt;
  };
  const times = (await interleave(7, { scaleUp })).scaleUp;
  report('Creating a pod to the scale-up call, with onDemand.watch', spread(times, 'ms'), median(times) < 2000);
  await stage.close();
}

/** A pod of about 3 KB. No scheduler runs, so the benchmark writes its verdict. Every ten pods are one job. */
async function addWaitingPod(world, index) {
  const job = Math.floor(index / 10);
  const pod: any = aPod({
    name: `w${index}`,
    pool: `p${job % 50}`,
    labels: { job: `j${job}` },
    requests: { cpu: '1' },
  });
  pod.spec.containers[0].env = range(20).map((each) => ({ name: `SETTING_${each}`, value: 'x'.repeat(40) }));
  await world.create('pods', pod);
  const conditions = [
    { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: '0/51 nodes are available' },
  ];
  await world.patch(`${pathOf('pods', 'default', `w${index}`)}/status`, { status: { conditions } });
}

/** The CPU of reading the queue and planning, from pods that are already in memory. */
async function planner(world, runtime) {
  const pods = await world.cluster.list('pods');
  const snapshot = await observePools(runtime, { groups: {}, standing: [] }, []);
  const kube: any = { list: (_path, _selectors, project) => ({ items: pods.map(project), resourceVersion: '' }) };
  return async () => {
    const before = process.cpuUsage();
    planPools({ ...snapshot, queue: (await readUnbound(kube, runtime.config.pools)).queue }, runtime.config);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  };
}

/** Runs the function, as its own wakes would, until it has changed every pod. */
async function untilPatched(bundle, pods) {
  const runs = [];
  let patched = 0;
  while (patched < pods) {
    const { peakMb, requests } = await invoke(bundle);
    const patches = requests.filter((request) => /^PATCH .*\/pods\//.test(request)).length;
    if (patches === 0) throw new Error(`a run made no headway after ${patched} pods`);
    patched += patches;
    runs.push(peakMb);
  }
  bundle.stop();
  return { peakMb: Math.max(...runs), runs: runs.length };
}

export async function poolLoad() {
  const stage = await setStage({ controllers: false });
  const { world } = stage;
  await world.reconfigure({ pools: POOLS });
  await stage.addGroup('web', 1);
  for (const { name } of POOLS) (await stage.addGroup(name, 1)).max = 20;
  const showMemory = (work, { peakMb, runs }) =>
    report(work, `${peakMb.toFixed(0)} MB; every pod patched in ${runs} runs`, peakMb < 200);

  await inParallel(range(2000), (index) => addWaitingPod(world, index));
  const small = await planner(world, new Medic(world, stage.awsUrl).runtime('admin'));
  await inParallel(range(18_000, 2000), (index) => addWaitingPod(world, index));
  const contenders = { small, large: await planner(world, new Medic(world, stage.awsUrl).runtime('admin')) };
  await interleave(2, contenders);
  const cpu = await interleave(7, contenders);
  const growth = ratio(cpu.large, cpu.small);
  report(
    'Planning for 2,000 and 20,000 pending pods: CPU',
    `${spread(cpu.small, 'ms')} to ${spread(cpu.large, 'ms')}: ${growth.toFixed(1)}x`,
    growth <= 12,
  );
  showMemory('20,000 pending pods in 50 pools', await untilPatched(stage.bundle('pools', { pools: POOLS }), 20_000));

  await inParallel(range(30_000), (index) => world.create('pods', aPod({ name: `r${index}`, node: 'web-1' })));
  const rules = { pods: [{ name: 'all', add: { labels: { team: 'ml' } } }] };
  await world.reconfigure(rules);
  showMemory('One rule over 50,000 pods', await untilPatched(stage.bundle('pools', rules), 50_000));
  await stage.close();
}
