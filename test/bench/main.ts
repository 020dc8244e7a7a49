// npm run bench [-- latency drain scale badDays coldStart admission]
import '../../sandbox/loopback.js';
import { cpus } from 'node:os';
import { badDays } from './bad-days.js';
import { drain } from './drain.js';
import { latency } from './latency.js';
import { scale } from './scale.js';
import { admission, coldStart } from './start-up.js';

const benchmarks = { coldStart, admission, latency, drain, scale, badDays };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks);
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
