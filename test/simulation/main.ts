// npm run simulate [-- --from N] [--histories N] [--features a,b] [--seed N] [--finding] [--guards] [--traces]
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { bundleSimulation, firstFailureWithout } from './bundle.js';
import { FEATURES } from './features/index.js';
import { GUARDS } from './guards.js';
import { addTo, blankTally, describeTally } from './tally.js';
import { digestOf } from './trace.js';

const BATCH = 50;
/** A seed has 32 bits. */
const LAST_SEED = 2 ** 32 - 1;

function refuse(message): never {
  console.error(message);
  process.exit(2);
}

function readFlags() {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
  try {
    const options = { from: text, histories: text, features: text, workers: text, seed: text };
    return parseArgs({ options: { ...options, finding: flag, guards: flag, traces: flag } }).values;
  } catch (error) {
    refuse(error.message);
  }
}

const flags = readFlags();

function numberOf(name, usual) {
  const value = Number(flags[name] ?? usual);
  if (Number.isInteger(value) && value >= 1 && value <= LAST_SEED) return value;
  refuse(`--${name} needs a whole number from 1 to ${LAST_SEED}, not "${flags[name]}"`);
}

const features = flags.finding ? ['stuckPods'] : flags.features?.split(',').filter(Boolean);
const known = FEATURES.map(([name]) => name);
for (const name of features ?? [])
  if (!known.includes(name)) refuse(`There is no feature "${name}". These exist: ${known.join(', ')}`);

async function simulate(from, histories, workers) {
  console.log(`Playing seeds ${from} to ${from + histories - 1}.`);
  const source = `const { parentPort } = require('node:worker_threads');
    const simulation = import(${JSON.stringify(pathToFileURL(await bundleSimulation()).href)});
    parentPort.on('message', async (batch) => parentPort.postMessage(await (await simulation).playHistories(...batch)));`;
  const total = blankTally();
  let given = 0;
  const work = async () => {
    const worker = new Worker(source, { eval: true, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 192 } });
    while (given < histories) {
      worker.postMessage([from + given, Math.min(BATCH, histories - given), features, flags.finding]);
      given += BATCH;
      const [tally] = await once(worker, 'message');
      addTo(total, tally);
      if (total.histories % 2000 === 0) console.error(`${total.histories} histories, ${total.failures.length} failed…`);
    }
    await worker.terminate();
  };
  await Promise.all(Array.from({ length: Math.min(workers, Math.ceil(histories / BATCH)) }, work));
  const { user, system } = process.cpuUsage();
  console.log(`${describeTally(total)}\nThat took ${Math.round((user + system) / 1e6)} s of CPU time.`);
  if (total.failures.length === 0) return;
  const flag = flags.finding ? ' --finding' : features ? ` --features '${features}'` : '';
  console.log(`To replay one: npm run simulate -- --seed ${total.failures[0].seed}${flag}`);
  process.exitCode = 1;
}

if (flags.seed) {
  // From the bundle, as in a run: the same seed played from the sources does not always give the same history.
  const simulation = await import(await bundleSimulation());
  const { violation, story, tally } = await simulation.playHistory(numberOf('seed', 1), features, flags.finding);
  const verdicts = `Excuses: ${JSON.stringify(tally.excuses)}. Harm: ${JSON.stringify(tally.harm)}.`;
  console.log([...story(), verdicts, violation ?? 'No guarantee was broken.'].join('\n'));
  process.exitCode = violation ? 1 : 0;
} else if (flags.traces) {
  const [from, histories] = [numberOf('from', 1), numberOf('histories', 2000)];
  const simulation = await import(await bundleSimulation());
  for (let seed = from; seed < from + histories; seed++)
    console.log(seed, digestOf((await simulation.playHistory(seed, features)).calls));
} else if (flags.guards) {
  const simulation = await import(await bundleSimulation({ switchable: true }));
  for (const guard of Object.keys(GUARDS)) {
    const failure = await firstFailureWithout(guard, simulation).catch((error) => console.log(error.message));
    console.log(`Without ${guard}: ${failure ? `seed ${failure.seed}: ${failure.violation}` : 'NOT NOTICED'}`);
    if (!failure) process.exitCode = 1;
  }
} else {
  const from = numberOf('from', randomInt(10_000_000, 2 ** 31));
  await simulate(from, numberOf('histories', 20_000), numberOf('workers', availableParallelism()));
}
