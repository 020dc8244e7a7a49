// These need a slow network or minutes of waiting, so they run on the timed model: the figures are virtual time.
import { TimedMedic } from '../../sandbox/timed/medic.js';
import { World } from '../../sandbox/world.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { addPods, apiServerAway, EVICT, stopwatch, TERMINATE } from '../support/faults.js';
import { report } from './figures.js';

const seconds = (ms) => `${(ms / SECOND).toFixed(1)} s of virtual time`;

async function inModel({ size = 3, config = {}, latency = {} }, play) {
  const world = new World(config);
  await world.start({ name: 'web', size });
  await play(world, new TimedMedic(world, latency));
  world.timeline.stop();
}

const serverAway = (away) =>
  inModel({}, async (world, medic) => {
    await addPods(world, 'web-1', 1);
    const timesOf = stopwatch(world);
    apiServerAway(world, away);
    medic.deploy().startSchedule().send(world.spotWarning('web-1'));
    await world.advance(away + MINUTE);
    const late = timesOf(EVICT)[0] - away;
    report(`The API server's return after ${away / SECOND} s to the Spot eviction`, seconds(late), late <= 5 * SECOND);
  });

const manyWarnings = () =>
  inModel({ size: 300, latency: { kube: 200, pageOfNodes: 200, aws: 200 } }, async (world, medic) => {
    const names = await world.nodeNames();
    for (const name of names) await addPods(world, name, 30, name, { exitTakes: 2 * MINUTE });
    const timesOf = stopwatch(world);
    medic.deploy().send(...names.map(world.spotWarning));
    const evicted = () => new Set(world.wire.callsTo(EVICT).map(({ name }) => name)).size;
    for (let second = 0; second < 120 && evicted() < 9000; second++) await world.advance(SECOND);
    const last = timesOf(EVICT).at(-1);
    const measured = `${evicted()} pods evicted in ${seconds(last)}`;
    report(
      '300 Spot warnings at once, 30 pods each, 200 ms a call',
      measured,
      evicted() === 9000 && last <= 45 * SECOND,
    );
  });

/** The worst moment: the lease has just been renewed, and outlasts the next scheduled run. */
const killedRun = () =>
  inModel({ config: { removal: { quietPeriod: '30s' } } }, async (world, medic) => {
    await world.taint('web-1');
    medic.deploy().startSchedule();
    await world.advance(16 * SECOND);
    medic.kill('reaper');
    const timesOf = stopwatch(world);
    await world.advance(5 * MINUTE);
    const [resumed] = timesOf(TERMINATE);
    report('A killed run to the next terminate call', seconds(resumed), resumed <= 2 * MINUTE);
  });

const slowExit = () =>
  inModel({}, async (world, medic) => {
    await world.addPod({ name: 'slow', node: 'web-1', exitTakes: 30 * SECOND });
    await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
    await medic.reap();
    if (world.wire.callsTo(TERMINATE).length !== 1) throw new Error('the node was not terminated');
    const calls = world.wire.calls.filter(({ action }) => action.startsWith('autoscaling:')).length;
    report('Auto Scaling calls of a drain whose pod takes 30 s to exit', `${calls}`, calls <= 5);
  });

export async function badDays() {
  for (const away of [2, 10, 40]) await serverAway(away * SECOND);
  await manyWarnings();
  await killedRun();
  await slowExit();
}
