import { setTimeout as delay } from 'node:timers/promises';
import pMap from 'p-map';
import { sqsBatch } from '../../sandbox/deployment.js';
import { chunks } from '../../shared/basics/collections.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../shared/names/keys.js';
import { BARE } from './drain.js';
import { interleave, invoke, median, ratio, report, spread, timed } from './figures.js';
import { spotWarnings } from './spot.js';
import { inParallel, setStage } from './stage.js';

const startsNodeList = (request) => /^GET \/api\/v1\/nodes\?limit=\d+$/.test(request);
const field = (outcomes, name) => outcomes.map((outcome) => outcome[name]);
const peak = (outcomes) => Math.max(...field(outcomes, 'peakMb'));

async function clusterOf(size) {
  const stage = await setStage({ controllers: false });
  for (let index = 0; index < size / 250; index++) await stage.addGroup(`group${index}`, 250);
  return stage;
}

async function idleSweep(stage) {
  const [reaper, bare] = [stage.bundle('reaper'), stage.bundle('reaper', {}, BARE)];
  const contenders = { ours: () => invoke(reaper), bare: () => invoke(bare) };
  await interleave(2, contenders);
  const runs = await interleave(11, contenders);
  const [ours, theirs] = [field(runs.ours, 'ms'), field(runs.bare, 'ms')];
  const size = JSON.stringify(await stage.world.node('group0-1')).length / 1000;
  const podLists = runs.ours.flatMap(({ requests }) => requests).filter((request) => request.includes('/pods')).length;
  const scalingCalls = stage.world.wire.calls.filter(({ action }) => action.startsWith('autoscaling')).length;
  report(
    `Idle sweep of 5,000 nodes of ${size.toFixed(1)} KB`,
    `${spread(ours, 'ms')}; bare ${spread(theirs, 'ms')}: ${ratio(ours, theirs).toFixed(2)}x`,
    ratio(ours, theirs) <= 1.2,
  );
  report(
    '… peak memory',
    `${peak(runs.ours).toFixed(0)} MB; bare ${peak(runs.bare).toFixed(0)} MB`,
    peak(runs.ours) < 160,
  );
  report('… pod lists, Auto Scaling calls', `${podLists}, ${scalingCalls}`, podLists + scalingCalls === 0);
}

/** Every tenth node is marked, empty and terminated in the run. Afterwards it is as it was. */
function markedSweep(stage) {
  const { world } = stage;
  const reaper = stage.bundle('reaper', { removal: { quietPeriod: 0 } });
  const marked = world.autoScaling.instances().filter((_, index) => index % 10 === 0);
  const reset = {
    metadata: { annotations: null, labels: { [LOAD_BALANCER_EXCLUSION_LABEL]: null } },
    spec: { unschedulable: null, taints: null },
  };
  return async () => {
    await inParallel(marked, ({ nodeName }) => world.taint(nodeName));
    await delay(500);
    const outcome = await invoke(reaper);
    if (marked.some(({ state }) => state !== 'Terminating')) throw new Error('a marked node was not terminated');
    for (const instance of marked) Object.assign(instance, { state: 'InService', goneAt: undefined });
    await inParallel(marked, ({ nodeName }) => world.patchNode(nodeName, reset));
    for (const name of ['ledger', 'history']) await world.deleteLedger(name);
    return { ...outcome, calls: outcome.requests.length };
  };
}

async function growth(small, large) {
  const runs = await interleave(3, { small: markedSweep(small), large: markedSweep(large) });
  for (const [name, unit] of [
    ['ms', 'ms'],
    ['calls', 'calls'],
  ]) {
    const [before, after] = [field(runs.small, name), field(runs.large, name)];
    report(
      `500 to 5,000 nodes, 10% marked: ${name === 'ms' ? 'time' : name}`,
      `${spread(before, unit)} to ${spread(after, unit)}: ${ratio(after, before).toFixed(1)}x`,
      ratio(after, before) <= 11,
    );
  }
  report('… peak memory', `${peak(runs.large).toFixed(0)} MB`, peak(runs.large) < 256);
}

/** As the event source does it: batches of 10, four at a time, into cold functions. */
async function burst(stage) {
  const { world } = stage;
  const run = async () => {
    const intake = stage.bundle('intake');
    const reason = `Burst${Date.now()}`;
    const events = world.autoScaling
      .instances()
      .filter((_, index) => index % 5 === 0)
      .map(({ nodeName }) => world.report(nodeName, { reason }));
    let batches;
    const ms = await timed(async () => {
      batches = await pMap(chunks(events, 10), (batch) => invoke(intake, sqsBatch(batch)), { concurrency: 4 });
    });
    intake.stop();
    const recorded = (await world.cluster.list('nodes')).filter(({ metadata }) =>
      metadata.annotations?.['node-medic/reports']?.includes(reason),
    ).length;
    return {
      seconds: ms / 1000,
      recorded,
      lists: Math.max(...batches.map(({ requests }) => requests.filter(startsNodeList).length)),
      peakMb: peak(batches),
    };
  };
  const { runs } = await interleave(3, { runs: run });
  const [recorded, lists, seconds] = [
    Math.min(...field(runs, 'recorded')),
    Math.max(...field(runs, 'lists')),
    field(runs, 'seconds'),
  ];
  const measured = `${recorded} recorded in ${spread(seconds, 's')}; at most ${lists} node list per batch; ${peak(runs).toFixed(0)} MB`;
  report('1,000 events on 5,000 nodes', measured, recorded === 1000 && median(seconds) <= 30 && lists <= 1);
}

export async function scale() {
  const [small, large] = [await clusterOf(500), await clusterOf(5000)];
  await idleSweep(large);
  await growth(small, large);
  await small.close();
  await spotWarnings(large);
  await burst(large);
  await large.close();
}
