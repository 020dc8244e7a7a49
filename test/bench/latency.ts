import { setTimeout as delay } from 'node:timers/promises';
import { aPod } from '../../sandbox/cluster/objects.js';
import { sqsBatch } from '../../sandbox/deployment.js';
import { interleave, invoke, median, report, spread } from './figures.js';
import { setStage } from './stage.js';

const QUIET_MS = 2000;
const ROUNDS = 5;

/** To the terminate call, in a cluster of 100 nodes with warm functions. `loadBalancerDelay` equals the quiet period. */
export async function latency() {
  const stage = await setStage();
  const { world } = stage;
  const group = await stage.addGroup('web', 100);
  const removal = { quietPeriod: `${QUIET_MS}ms`, maxInFlight: 100 };
  const victims = group.instances.map(({ nodeName }) => nodeName);
  const overhead = async (trigger, prepare = (_name) => delay(500)) => {
    const victim = victims.pop();
    await prepare(victim);
    const terminated = new Promise<number>((resolve) => {
      world.autoScaling.onTerminate = () => resolve(performance.now());
    });
    const startedAt = performance.now();
    await trigger(victim);
    return (await terminated) - startedAt - QUIET_MS;
  };
  const show = (work, times) => report(work, `quiet period + ${spread(times, 'ms')}`, median(times) <= 500);

  const [intake, reaper] = [stage.bundle('intake', { removal }), stage.bundle('reaper', { removal })];
  await invoke(reaper);
  world.bus.onEvent = (event) => event['detail-type'] === 'Wake' && void reaper.invoke();
  const byEvent = () => overhead((name) => invoke(intake, sqsBatch([world.report(name)])));
  await byEvent();
  show('Event to terminate call', (await interleave(ROUNDS, { byEvent })).byEvent);

  await delay(1000);
  void stage.bundle('reaper', { removal: { ...removal, watch: true } }).invoke();
  const byTaint = () => overhead((name) => world.taint(name));
  await byTaint();
  show('Taint to terminate call, with watch', (await interleave(ROUNDS, { byTaint })).byTaint);

  const markBusy = async (name) => {
    await world.kubelet.setStatus(await world.create('pods', aPod({ name, node: name })), { phase: 'Running' });
    await world.taint(name);
    await delay(QUIET_MS + 500);
  };
  const byPodsEnd = () => overhead((name) => world.finishPod(name), markBusy);
  const { byPodsEnd: times } = await interleave(ROUNDS, { byPodsEnd });
  const measured = `loadBalancerDelay + ${spread(times, 'ms')}`;
  report("Last pod's end to terminate call, with watch", measured, median(times) <= 1000);
  await stage.close();
}
