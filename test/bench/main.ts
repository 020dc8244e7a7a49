// npm run bench [-- NAME...]
import '../../sandbox/loopback.js';
import { cpus } from 'node:os';
import { badDays } from './bad-days.js';
import { drain } from './drain.js';
import { finding } from './finding.js';
import { latency } from './latency.js';
import { poolLoad, poolReaction } from './pools.js';
import { roll } from './roll.js';
import { scale } from './scale.js';
import { services } from './services.js';
import { admission, coldStart } from './start-up.js';

const usual = { coldStart, admission, latency, poolReaction, badDays, drain, roll, services, scale, finding };
// It writes and patches 50,000 pods, so it runs only when it is named.
const benchmarks = { ...usual, poolLoad };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual);
const unknown = chosen.find((name) => !Object.hasOwn(benchmarks, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}"; there are: ${Object.keys(benchmarks).join(', ')}`);
  process.exit(2);
}

console.log(
  `${cpus().length} x ${cpus()[0].model}, Node ${process.version}. Medians, with the lowest and highest run.\n`,
);
console.log('| Work | Measured | Goal |\n|---|---|---|');
for (const name of chosen) await benchmarks[name]();
process.exit();
