import { setTimeout as delay } from 'node:timers/promises';
import { sqsBatch } from '../../sandbox/medic.js';
import { interleave, invoke, median, report, spread } from './figures.js';
import { setStage } from './stage.js';

const QUIET_MS = 2000;
const ROUNDS = 7;

/** From an event, or a taint under watch, to the terminate call, in a cluster of 100 nodes with warm functions. */
export async function latency() {
  const stage = await setStage();
  const { world } = stage;
  const group = await stage.addGroup('web', 100);
  const removal = { quietPeriod: `${QUIET_MS}ms`, maxInFlight: 100 };
  const victims = group.instances.map(({ nodeName }) => nodeName);
  const overhead = async (trigger) => {
    await delay(500);
    const terminated = new Promise<number>((resolve) => {
      world.autoScaling.onTerminate = () => resolve(performance.now());
    });
    const startedAt = performance.now();
    await trigger(victims.pop());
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
  await stage.close();
}
