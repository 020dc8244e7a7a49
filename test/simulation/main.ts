// npm run simulate [-- --histories N] [--seed N] [--guards] [--traces]
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { bundleSimulation, firstFailureWithout, GUARDS } from './guards.js';
import { describeFailure, playHistory } from './history.js';
import { digestOf } from './trace.js';

const BATCH = 500;

const { values } = parseArgs({
  options: {
    histories: { type: 'string', default: '100000' },
    seed: { type: 'string' },
    guards: { type: 'boolean' },
    traces: { type: 'boolean' },
  },
});

/** The workers take no stack traces, which are slow. Replaying a seed gives them. */
async function simulate(histories) {
  const source = `const { parentPort } = require('node:worker_threads');
    Error.stackTraceLimit = 0;
    const simulation = import(${JSON.stringify(pathToFileURL(await bundleSimulation()).href)});
    parentPort.on('message', async ([from, count]) => parentPort.postMessage(await (await simulation).playHistories(from, count)));`;
  const totals = { histories: 0, calls: 0, terminateCalls: 0 };
  const startedAt = Date.now();
  let next = 1;
  const work = async () => {
    const worker = new Worker(source, { eval: true, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 96 } });
    while (next <= histories && !process.exitCode) {
      worker.postMessage([next, Math.min(BATCH, histories - next + 1)]);
      next += BATCH;
      const [{ failure, ...counts }] = await once(worker, 'message');
      for (const key in totals) totals[key] += counts[key];
      if (failure) {
        console.error(describeFailure(failure));
        process.exitCode = 1;
      } else if (totals.histories % 10_000 === 0) console.error(`${totals.histories} histories…`);
    }
    await worker.terminate();
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  const size = `${totals.histories} histories, ${totals.calls} calls, ${totals.terminateCalls} terminate calls, ${Math.round((Date.now() - startedAt) / 1000)} s`;
  console.log(`${process.exitCode ? 'FAILED' : 'No guarantee was broken'}: ${size}`);
}

if (values.seed) {
  const { violation, story } = await playHistory(Number(values.seed));
  console.log([...story(), violation ?? 'No guarantee was broken.'].join('\n'));
  process.exitCode = violation ? 1 : 0;
} else if (values.traces) {
  const simulation = await import(await bundleSimulation());
  for (let seed = 1; seed <= Number(values.histories); seed++)
    console.log(seed, digestOf((await simulation.playHistory(seed)).calls));
} else if (values.guards) {
  const simulation = await import(await bundleSimulation({ switchable: true }));
  for (const guard of Object.keys(GUARDS)) {
    const failure = await firstFailureWithout(guard, simulation);
    console.log(`Without ${guard}: ${failure ? `seed ${failure.seed}: ${failure.violation}` : 'NOT NOTICED'}`);
    if (!failure) process.exitCode = 1;
  }
} else {
  await simulate(Number(values.histories));
}
